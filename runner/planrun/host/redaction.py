"""Hiding secrets in text and in streams: known ones by their value, and others by the name beside them.

The ways to encode a secret cannot be listed, since programs differ in what they escape, and nest their encodings. So
it is the text that is decoded, one kind of escape at a time, and what is found at any stage is hidden in the original.
"""

from __future__ import annotations

import base64
import html
import json
import os
import re
import threading
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from planrun.host.environment import Environment
from planrun.host.secret_names import is_secret, labelled_spans, may_name_secret
from planrun.text import ANSI_ESCAPE

Span = tuple[int, int]

_PLACEHOLDER = b"***"
_HELD_BYTES = 4096  # more than any secret with its name
_LABEL_BYTES = 160  # more than such a name
_LONGEST_ENCODING = 64  # of one byte, with a colour of its own
_SHORTEST_LINE = 4  # of a secret of several lines; a lone brace is no secret
_DEEPEST_NESTING = 4
_SHORTEST_BASE64 = 8  # a shorter run could be chance
_END_BYTES = 12  # a long token is found by either end, since a program may wrap it or cut it short
_LONG_TOKEN = re.compile(rb"[\w+/=-]{%d,}" % (2 * _END_BYTES))


class _Escape(NamedTuple):
    """One kind of escape sequence."""

    mark: bytes  # the first byte of each, for a quick look
    pattern: re.Pattern[bytes]
    meaning: Callable[[bytes], bytes] | None  # None if it stands for nothing

    def decode(self, data: bytes) -> bytes:
        meaning = self.meaning
        return self.pattern.sub((lambda found: meaning(found[0])) if meaning else b"", data)

    def spans_before(self, data: bytes, spans: list[Span]) -> list[Span]:
        """Return the places in `data` of what lies at `spans` once it is decoded."""
        # For each escape: where its meaning starts and ends, and where it does itself.
        escapes, shift = [(0, 0, 0, 0)], 0
        for found in self.pattern.finditer(data):
            size = len(self.meaning(found[0])) if self.meaning else 0
            escapes.append((found.start() - shift, found.start() - shift + size, *found.span()))
            shift += len(found[0]) - size
        starts = [escape[0] for escape in escapes]

        def source(at: int) -> Span:
            _, decoded_end, start, end = escapes[bisect_right(starts, at) - 1]
            return (start, end) if at < decoded_end else (end + at - decoded_end, end + at - decoded_end + 1)

        return [(source(start)[0], source(end - 1)[1]) for start, end in spans]


@lru_cache(maxsize=1024)
def _percent(escape: bytes) -> bytes:
    return bytes([int(escape[1:], 16)])


@lru_cache(maxsize=1024)
def _entity(escape: bytes) -> bytes:
    return _bytes(html.unescape(escape.decode().replace("\\", "")))


@lru_cache(maxsize=1024)
def _backslash(escape: bytes) -> bytes:
    code = escape.lstrip(b"\\")
    if code.isdigit():
        return bytes([int(code, 8)])
    return bytes([int(code[1:], 16)]) if code.startswith(b"x") else _bytes(chr(int(code[1:], 16)))


_ESCAPES = (
    _Escape(b"\x1b", re.compile(ANSI_ESCAPE.encode()), None),
    _Escape(b"#", re.compile(rb"#x1B\[[\d;]*[mK]"), None),  # a colour in pytest's XML
    _Escape(b"%", re.compile(rb"%[\da-fA-F]{2}"), _percent),
    _Escape(b"&", re.compile(rb"&\\*#?\w{1,32}\\*;"), _entity),  # a shell may have quoted its punctuation
    _Escape(
        b"\\",
        re.compile(rb"\\\\{0,15}(?:x[\da-fA-F]{2}|u[\da-fA-F]{4}|U00(?:0[\da-fA-F]|10)[\da-fA-F]{4}|[0-3][0-7]{2})"),
        _backslash,
    ),
)
# Shells, JSON and repr quote by adding these, so they are ignored. NUL is what UTF-16 adds.
_QUOTING = b"\\'\"`^\0"
_QUOTES = _Escape(b"", re.compile(b"[%s]+" % re.escape(_QUOTING)), None)
_ALIKE = bytes.maketrans(b"+\a\b\t\v\f", b" abtvf")  # a form's space, and what is left of "\t" with no backslash


class Redactor:
    """Replaces secrets with ***, in each form in which programs show them. Any thread may add one.

    `names` are those that a plan lists, whose values are secrets whatever they look like.
    """

    def __init__(self, secrets: Iterable[str] = (), names: Iterable[str] = ()) -> None:
        self.names = frozenset(names)
        self._seen: set[tuple[str, str]] = set()
        self._last_environment: Environment | None = None
        self._numbers: dict[str, dict[str, int]] = {}
        self._forms: frozenset[bytes] = frozenset()
        self._lock = threading.Lock()
        for secret in secrets:
            self.add(secret)

    def may_hide(self, name: str) -> bool:
        return name in self.names or may_name_secret(name)

    @property
    def knows_secrets(self) -> bool:
        return bool(self._forms)

    def add(self, secret: str) -> None:
        lines = [line.strip() for line in secret.strip().splitlines()]
        lines = [line for line in lines if len(line) >= _SHORTEST_LINE] or lines
        forms = {form for line in lines for form in _decoded_forms(line) if form.strip()}
        with self._lock:
            self._forms = self._forms.union(forms, _base64_forms(secret))

    def add_variables(self, variables: Mapping[str, str]) -> None:
        """Add the secrets among an environment's variables, a plan's vars or a step's outputs."""
        if variables is self._last_environment:  # which most steps share
            return
        for name, value in variables.items() - self._seen:
            for secret in [value] if name in self.names or is_secret(name, value) else _labelled_in(value):
                self.add(secret)
            self._seen.add((name, value))
        if isinstance(variables, Environment):
            self._last_environment = variables

    def text(self, text: str) -> str:
        return text and self.data(_bytes(text)).decode("utf-8", "surrogatepass")

    def identifier(self, name: str) -> str:
        """Redact a step's id or a test's name. Those that differ only in a secret are numbered, to stay apart."""
        if (shown := self.text(name)) == name:
            return name
        with self._lock:
            alike = self._numbers.setdefault(shown, {})
            number = alike.setdefault(name, len(alike) + 1)
        return shown if number == 1 else shown.replace("***", f"***{number}", 1)

    def data(self, data: bytes) -> bytes:
        kept, position = [], 0
        for start, end in self._spans(data):
            kept.append(data[position:start])
            position = end
        return _PLACEHOLDER.join([*kept, data[position:]])

    def is_in_binary(self, data: bytes) -> bool:
        """Return whether binary data holds a known secret. Names do not count, since chance would spell some."""
        texts = data, data.translate(_ALIKE, _QUOTING)
        return any(any(_occurrences(form, text)) for form in self._forms for text in texts)

    def safe_cut(self, data: bytes) -> int:
        """Return how many bytes of a stream can be redacted without knowing what follows."""
        cut = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        held = _HELD_BYTES + _LONGEST_ENCODING * max(map(len, self._forms), default=0)
        if len(data) - cut <= 2 * held:
            return cut
        cut, window = len(data) - held, max(0, len(data) - 3 * held)
        for start, end in reversed(self._spans(data[window:])):
            if start - _LABEL_BYTES < cut - window <= end:
                cut = max(window + start - _LABEL_BYTES, 0)
        return cut or len(data) - held

    def _spans(self, data: bytes) -> list[Span]:
        forms = self._forms
        spans: list[Span] = []
        for text, escape in reversed(list(_stages(data))):
            if spans and escape:
                spans = escape.spans_before(text, spans)
            spans += (span for form in forms for span in _occurrences(form, text))
            if escape:  # the last stage has lost the quotes that end a value
                spans += labelled_spans(text)
        return _merged([_whole_characters(data, *span) for span in spans])


def without_secrets(text: str) -> str:
    """Redact a text that belongs to no plan, by what it labels and by this process's environment."""
    redactor = Redactor()
    redactor.add_variables(os.environ)
    return redactor.text(text)


class PieceStream:
    """Passes data on in pieces that can be redacted one by one, so that a secret split across two reads is found."""

    def __init__(self, redactor: Redactor, sink: Callable[[bytes], object]) -> None:
        self._redactor = redactor
        self._sink = sink
        self._held = b""

    def write(self, data: bytes) -> None:
        data = self._held + data
        cut = self._redactor.safe_cut(data)
        self._held = data[cut:]
        if cut:
            self._sink(data[:cut])

    def flush(self, line_end: bytes = b"\n") -> None:
        if self._held:
            self._sink(self._held + line_end)
            self._held = b""


def _stages(data: bytes) -> Iterator[tuple[bytes, _Escape | None]]:
    """Yield the data as it is decoded further and further, each time with the escape that leads to the next."""
    for _ in range(_DEEPEST_NESTING):
        before = data
        for escape in _ESCAPES:
            if escape.mark in data and (decoded := escape.decode(data)) != data:
                yield data, escape
                data = decoded
        if data is before:
            break
    yield data, _QUOTES
    if (bare := data.translate(_ALIKE, _QUOTING)) != data:
        yield bare, None


def _decoded_forms(secret: str) -> Iterator[bytes]:
    """Yield what the secret looks like at each stage. Beyond ASCII, an escape need not decode to UTF-8."""
    for form in _bytes(secret), json.dumps(secret)[1:-1].encode(), secret.encode("ascii", "backslashreplace"):
        for text, _ in _stages(form):
            yield text
            yield text.translate(_ALIKE, _QUOTING)


def _base64_forms(secret: str) -> Iterator[bytes]:
    """Yield the letters of Base64 that the secret alone decides, for each place at which it can start."""
    for offset in range(3):
        data = bytes(offset) + _bytes(secret)
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            if len(form := encode(data)[(offset * 4 + 2) // 3 : len(data) * 4 // 3]) >= _SHORTEST_BASE64:
                yield form


def _labelled_in(value: str) -> Iterator[str]:
    """Yield the secrets within a value, such as the password in an index's URL."""
    data = _bytes(value)
    for start, end in labelled_spans(data):
        secret = data[start:end].decode("utf-8", "replace")
        if data[:start].endswith(b"://"):
            user, _, secret = unquote(secret).partition(":")
            if _LONG_TOKEN.fullmatch(_bytes(user)):
                yield user
        if is_secret("password", secret):
            yield secret


def _occurrences(form: bytes, data: bytes) -> Iterator[Span]:
    if not _LONG_TOKEN.fullmatch(form):
        yield from ((start, start + len(form)) for start in _places(form, data))
        return
    for start in _places(form[:_END_BYTES], data):
        yield start, start + _shared_length(form, data[start : start + len(form)])
    for start in _places(form[-_END_BYTES:], data):
        end = start + _END_BYTES
        yield end - _shared_length(form[::-1], data[max(0, end - len(form)) : end][::-1]), end


def _shared_length(form: bytes, data: bytes) -> int:
    return next((at for at, byte in enumerate(data) if byte != form[at]), len(data))


def _places(text: bytes, data: bytes) -> Iterator[int]:
    start = -1
    while (start := data.find(text, start + 1)) >= 0:
        yield start


def _whole_characters(data: bytes, start: int, end: int) -> Span:
    """Widen a span over UTF-8's continuation bytes."""
    while start and data[start] >> 6 == 0b10:
        start -= 1
    while end < len(data) and data[end] >> 6 == 0b10:
        end += 1
    return start, end


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")
