"""What the vendors' visibility masks have in common.

A narrower mask is always made of entries that the inherited ones let through, so it cannot widen them.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from planrun.backends.base import Card
from planrun.finding import Finding

_INDEX = re.compile(r"[0-9]{1,9}")


def numbered(cards: Sequence[Card]) -> list[Card]:
    """Return the cards, each with its index as its address."""
    return [replace(card, address=str(index)) for index, card in enumerate(cards)]


def addresses(cards: Sequence[Card]) -> str:
    """Return the mask that selects these cards."""
    return ",".join(card.address for card in cards)


def listed_in(mask: str | None, cards: Sequence[Card], *, outermost: bool = True) -> list[Card]:
    """Return the cards that a list of indices and UUID prefixes selects.

    As in the runtimes, a bad entry ends the list: "1,9,2" selects card 1 of four. An entry of the `outermost` mask
    becomes its card's address.
    """
    if mask is None:
        return list(cards)
    chosen: dict[int, Card] = {}
    for entry in map(str.strip, mask.split(",")):
        if _INDEX.fullmatch(entry):
            places = [int(entry)] if int(entry) < len(cards) else []
        else:
            places = [place for place, card in enumerate(cards) if _abbreviates(entry, card.uuid)]
        if len(places) != 1 or places[0] in chosen:
            break
        chosen[places[0]] = replace(cards[places[0]], address=entry) if outermost else cards[places[0]]
    return list(chosen.values())


def _abbreviates(entry: str, uuid: str) -> bool:
    return len(entry) > len("GPU-") and uuid.lower().startswith(entry.lower())


def all_hidden(vendor: str, count: int, env: Mapping[str, str], names: Sequence[str]) -> Finding:
    """Say which of the masks in `names` leave no GPU."""
    masks = " with ".join(f"{name}={env[name]!r}" for name in names if name in env)
    return Finding(
        f"{masks} hides {f'all {count} {vendor} GPUs' if count > 1 else f'the {vendor} GPU'}",
        "Unset or correct the mask. Under a scheduler, ask for a GPU. To test without one, pass --backend cpu.",
    )
