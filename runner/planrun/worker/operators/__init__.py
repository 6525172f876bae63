"""Runs the table of operators that torch tests itself by, and crosschecks each call."""
