"""Turns a plan's YAML into a validated, immutable graph of steps. Start at loader.py."""
