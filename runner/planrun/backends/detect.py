"""Choosing the backend and the GPUs to test, by asking the hardware and never torch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from enum import IntEnum, auto
from typing import Any

from planrun.backends import BACKENDS
from planrun.backends.base import Backend, Card, Survey
from planrun.errors import UsageError
from planrun.host.environment import EnvChange, Environment
from planrun.results import Gpu

_NO_CARD = "-1"  # the mask entry that selects no card


@dataclass(frozen=True)
class Detection:
    """The backend that was chosen, and what it found. This is the engine's `Placement`."""

    backend: Backend
    gpus: list[Gpu]  # those to test; the first is the GPU under test
    arch: str
    survey: Survey = field(repr=False)
    env: Environment = field(repr=False)
    emulated_arch: str = ""  # what the user named, on a backend that has no GPU
    cards: Mapping[int, Card] = field(default_factory=dict, repr=False)  # by Gpu.index

    def mask(self, gpus: Sequence[Gpu]) -> EnvChange:
        """Return the change that leaves just these GPUs visible. It only narrows the inherited masks."""
        cards = [self.cards[gpu.index] for gpu in gpus]
        if not cards or cards == list(self.survey.cards):
            return EnvChange()
        return self.backend.narrow(cards, self.env)

    def identify(self, gpus: Sequence[Gpu]) -> list[dict[str, Any]]:
        """Return each GPU's card as plain data, with the names of the machine's other models of its architecture."""

        def other_names(card: Card) -> list[str]:
            return sorted({other.name for other in self.survey.cards if other.arch == card.arch} - {card.name})

        return [{**asdict(card), "other_names": other_names(card)} for card in (self.cards[gpu.index] for gpu in gpus)]

    @property
    def unlisted(self) -> list[Gpu]:
        """The GPUs to test that the runtime does not list."""
        return [gpu for gpu in self.gpus if self.cards[gpu.index].address == _NO_CARD]

    def relisted(self, listed: Sequence[Card]) -> Detection:
        """Find the GPUs to test in the installed runtime's own list, which may be shorter or in another order."""
        free, cards = list(listed), {}
        has_lost_some = len(listed) < len(self.survey.cards)
        for gpu in self.gpus:
            known = self.cards[gpu.index]
            likely = [card for card in free if _may_be_same(known, card, has_lost_some)]
            likely.sort(key=lambda card: (card.arch != gpu.arch, card.name != known.name, card.integrated))
            if likely:
                free.remove(likely[0])
            cards[gpu.index] = likely[0] if likely else replace(known, address=_NO_CARD)
        return replace(self, cards=cards, survey=replace(self.survey, cards=listed))


def _may_be_same(known: Card, listed: Card, has_lost_some: bool) -> bool:
    if known.pci and listed.pci:
        return known.pci == listed.pci
    if known.arch:
        return known.arch == listed.arch or (known.name, known.integrated) == (listed.name, listed.integrated)
    # An integrated GPU must not stand in for a card that has dropped out of the list.
    return known.name == listed.name or not (listed.integrated and has_lost_some)


def detect(name: str, env: Environment, arch: str = "") -> Detection:
    """Survey the backend of this name, or choose one for `auto`. `arch` is what the user says that the GPU is."""
    arch_backend, arch = _parse_arch(arch)
    if name == "auto":
        backend, found = _most_likely(env, arch_backend)
    else:
        backend, found = BACKENDS[name], BACKENDS[name].survey(env)
    if backend.emulated:
        return Detection(backend, gpus=[], arch="", survey=found, env=env, emulated_arch=arch)
    if arch and arch_backend is not backend:
        raise UsageError(
            f"gpu_arch {arch} does not fit the backend {backend.name}, whose are like {backend.archs.example}"
        )
    gpus = gpus_to_test(found, arch)
    if gpus and not arch:
        arch = gpus[0].arch
    return Detection(backend, gpus=gpus, arch=arch, survey=found, env=env, cards=dict(enumerate(found.cards)))


def gpus_to_test(found: Survey, arch: str = "") -> list[Gpu]:
    """Narrow the cards to the named architecture, then to discrete ones, then to recent ones, unless none is left."""
    gpus = [
        Gpu(index, card.name, card.arch or arch, card.memory_mib, card.integrated, card.uuid)
        for index, card in enumerate(found.cards)
    ]
    named = [gpu for gpu in gpus if arch and gpu.arch == arch] or gpus
    discrete = [gpu for gpu in named if not gpu.integrated] or named
    return [gpu for gpu in discrete if not found.cards[gpu.index].obsolete] or discrete


def _most_likely(env: Environment, preferred: Backend | None) -> tuple[Backend, Survey]:
    """Choose the backend for `auto`: `preferred` if its hardware is here, and else the one of the best rank."""
    real = [backend for backend in BACKENDS.values() if not backend.emulated]
    present = []
    for backend in sorted(real, key=lambda backend: backend is not preferred):
        found = backend.survey(env)
        if not found.present:
            continue
        if backend is preferred or _rank(found) is _Rank.WORKING_DISCRETE:
            return backend, found
        present.append((backend, found))
    return min(present, key=lambda pair: _rank(pair[1]), default=(BACKENDS["cpu"], Survey()))


class _Rank(IntEnum):
    """What `auto` prefers, best first."""

    WORKING_DISCRETE = auto()
    BROKEN_DISCRETE = auto()  # so that it fails, and no lesser GPU passes in its place
    UNKNOWN_KIND = auto()
    INTEGRATED = auto()


def _rank(found: Survey) -> _Rank:
    if found.only_integrated:
        return _Rank.INTEGRATED
    if all(card.integrated for card in found.cards):
        return _Rank.BROKEN_DISCRETE
    return _Rank.UNKNOWN_KIND if found.unconfirmed else _Rank.WORKING_DISCRETE


def _parse_arch(written: str) -> tuple[Backend | None, str]:
    """Return the backend that an architecture belongs to, and the architecture's plain name."""
    if not (text := written.strip().lower()):
        return None, ""
    for backend in BACKENDS.values():
        if arch := backend.archs.parse(text):
            return backend, arch
    examples = ", ".join(backend.archs.example for backend in BACKENDS.values() if backend.archs.example)
    raise UsageError(f"gpu_arch {written!r} is not one GPU architecture, such as {examples}")
