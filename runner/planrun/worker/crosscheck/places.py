"""Says where in the user's program a call is made: its line, and its module."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import sysconfig
import threading
import weakref
from types import FrameType
from typing import NamedTuple

import torch

_CALL = torch.nn.Module._call_impl.__code__
_OURS = (os.path.dirname(os.path.dirname(__file__)), os.path.dirname(torch.__file__), sysconfig.get_path("stdlib"))
_REMEMBERED = 1 << 16  # calls of the forward pass


class _Place(NamedTuple):
    file: str
    line: int
    modules: tuple[weakref.ref[torch.nn.Module], ...]  # the innermost and the outermost, or none


class Places:
    """A call of the backward pass has no line of its own, so it gets that of the call whose gradient it computes."""

    def __init__(self) -> None:
        self._forward: list[tuple[int, _Place] | None] = [None] * _REMEMBERED
        self._latest = -1
        self._names: dict[int, tuple[weakref.ref[torch.nn.Module], str]] = {}

    def note(self) -> None:
        """Remember the current place, if autograd has made a node for this call."""
        if (number := torch._C._autograd._get_sequence_nr() - 1) != self._latest:
            self._latest = number
            if not torch._C._current_autograd_node():
                self._forward[number % _REMEMBERED] = number, _place_of(sys._getframe())

    def here(self) -> str:
        """Return "train.py:41, in layers.3.norm (LayerNorm)"."""
        place = _place_of(sys._getframe())
        if node := torch._C._current_autograd_node():
            number, known = self._forward[node._sequence_nr() % _REMEMBERED] or (-1, place)
            main = sys._current_frames().get(threading.main_thread().ident or 0)
            place = known if number == node._sequence_nr() else place if place.file else _place_of(main)
        line = f"{_shown(place.file)}:{place.line}" if place.file else "an unknown line"
        inner, outer = (each() for each in place.modules) if place.modules else (None, None)
        if inner is None or outer is None:
            return line
        name, kind = self._name(inner, outer), type(inner).__name__
        return f"{line}, in {name} ({kind})" if name else f"{line}, in {kind}"

    def _name(self, inner: torch.nn.Module, outer: torch.nn.Module) -> str:
        if id(inner) not in self._names or self._names[id(inner)][0]() is not inner:
            self._names = {id(each): (weakref.ref(each), name) for name, each in outer.named_modules()}
        return self._names.get(id(inner), (None, ""))[1]


def _place_of(frame: FrameType | None) -> _Place:
    """Find the innermost line that is the user's own, or failing that, a package's."""
    best, rank, inner, outer = None, 0, None, None
    while frame:
        if (code := frame.f_code) is _CALL:
            inner, outer = inner or frame, frame
        elif rank < 2 and (own := _rank(code.co_filename)) > rank:
            best, rank = frame, own
        frame = frame.f_back
    modules = tuple(weakref.ref(each.f_locals["self"]) for each in (inner, outer) if each)
    return _Place(best.f_code.co_filename, best.f_lineno, modules) if best else _Place("", 0, modules)


@functools.cache
def _rank(file: str) -> int:
    is_installed = "site-packages" in file or "dist-packages" in file
    if file.startswith(_OURS[: 2 if is_installed else 3]) or (
        file.startswith("<") and file not in ("<string>", "<stdin>")
    ):
        return 0
    return 1 if is_installed or "torchinductor" in file else 2


def _shown(file: str) -> str:
    with contextlib.suppress(OSError):
        return file.removeprefix(os.getcwd() + os.sep)
    return file
