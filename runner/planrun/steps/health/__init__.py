"""Kinds that test whether a card is sound: `health` and `siblings`."""
