"""Finding the hosts that have lost a GPU, which only a comparison with other hosts shows."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

from planrun.results import Report

_Cards = tuple[tuple[str, str], ...]  # the name and the architecture of each, in order


def lost_cards(reports: Sequence[Report]) -> list[str]:
    """Return for each run a message about its missing cards, or "".

    A host with seven H100s is missing one if another run of the same plan has eight.
    """
    fleets: dict[str, dict[_Cards, str]] = defaultdict(dict)
    for report in reports:
        fleets[report.plan].setdefault(_cards(report), report.host.name)
    losses = {(plan, cards): _loss(cards, fleet) for plan, fleet in fleets.items() for cards in fleet}
    # A run that ended before it chose a backend is red for that.
    return [losses[report.plan, _cards(report)] if report.host.backend else "" for report in reports]


def _cards(report: Report) -> _Cards:
    return tuple(sorted((gpu.name, gpu.arch) for gpu in report.host.gpus))


def _loss(cards: _Cards, fleet: dict[_Cards, str]) -> str:
    fuller = [other for other in fleet if Counter(cards) < Counter(other)]
    if not fuller:
        return ""
    fullest = max(fuller, key=len)
    lacking = ", ".join(f"{count} x {name}" for (name, _), count in (Counter(fullest) - Counter(cards)).items())
    found = f"only {len(cards)} of {len(fullest)} GPUs found" if cards else "no GPU was found"
    return f"{found}: it lacks {lacking}, which {fleet[fullest]} has; if the hosts differ on purpose, pass --mixed"
