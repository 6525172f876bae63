"""Telling a secret by the name that it goes by: a variable's, an option's, a header's, or a key's in a text."""

from __future__ import annotations

import os
import re
import string
from collections.abc import Iterator
from functools import lru_cache

_SHORTEST = 5  # a shorter value is a switch, and hiding each "1" would leave nothing to read
_ALWAYS = re.compile(
    r"(PASSWORDS?|PASSWD|PASSPHRASE|SECRETS?)(_|$)(?!(.*_)?(FILE|PATH|DIR|NAME|STDIN)$)"
    r"|(TOKEN|CREDENTIALS?|AUTHORIZATION|(API|ACCESS|PRIVATE|LICEN[CS]E)_?KEYS?|(_|SSH)(PASS|PWD|PSW|PAT))_?\d*$"
)
# These also have harmless meanings, as in `sort_key`, so the value decides.
_PERHAPS = re.compile(
    r"TOKENS?(_|$)|SECRET|CREDENTIAL|_(KEYS?|AUTH|CREDS|SIG|SIGNATURE|PASS|PAT)(_|$)|(^|_)COOKIES?$|APIKEY"
)
_OF_A_MODEL = re.compile(
    r"(^|_)(MAX|MIN|NUM|PER|FIRST|NEXT|LAST|[BE]OS|PAD|UNK|MASK|SEP|CLS|STOP|FORWARD|BACKWARD|[FB]WD)_(TOKEN|PASS)$"
)
_PLAIN_WORD = re.compile(r"(?:[A-Za-z][a-z]*(?:[A-Z][a-z]{2,})*)?\d{0,3}|\d+[a-z]{0,2}")
_SWITCHES = ("false", "enabled", "disabled")

_NAME_BYTES = (string.ascii_letters + string.digits + "_-").encode()
_ASSIGNMENT = (
    rb"[\w-]{0,40}(?P<sign>\\*[\"']?[ \t]{0,8}[=:][ \t]{0,8}|[\"'],[ ]?|[ ]{1,8}(?!-))"
    rb"(?P<quote>\\*[\"'])?(?:(?:basic|bearer|token)[ ])?(?!(?:basic|bearer|token)[ ])"
    rb"(?![$%<{*=:(\[]|[\w.]+[(\[])"  # a variable, a placeholder or code
    rb"(?P<value>(?(quote)[^\"'\r\n\x1b]{0,2047}[^\"'\r\n\x1b\\]|[^\s\"'\x1b]{0,2047}[^\s\"'\x1b\\,;)\]}]))"
)
_WORDS = (b"token", b"secret", b"pass", b"pwd", b"psw", b"pat(?!h)", b"key", b"auth", b"cred", b"cookie", b"sig")
# One pattern for each word, since `re` finds a literal start many times faster than a choice of starts.
_ASSIGNMENTS = [re.compile(word + _ASSIGNMENT) for word in _WORDS]
_ANY_LABEL = re.compile(b"|".join([*_WORDS, b"@", b"hf_", b"gh._"]))  # one search rules out most ids and messages
_SHORT_TEXT = 200
_USER_INFO = re.compile(rb"""://(?!git@)([^\s/"<>]{1,2048})@[\w\[$%{<\x1b]""")  # the host may be a variable
_PREFIXED_TOKENS = [
    re.compile(pattern)
    for pattern in (
        rb"hf_[A-Za-z\d]{34}\b",
        rb"gh[opsur]_[A-Za-z\d]{36}\b",
        rb"github_pat_\w{60,}",
        rb"glpat-[\w.-]{20,}",
    )
]


def is_secret(name: str, value: str) -> bool:
    """Tell whether a value that goes by this name is to be hidden.

    `HF_TOKEN=abcde` is. `MAX_TOKENS=131072`, `sort_key=length` and the path of a key's file are not.
    """
    always, perhaps = _meaning(name)
    if not (always or perhaps) or len(value) < _SHORTEST or value.lower() in _SWITCHES:
        return False
    return (always or not _is_plain(value)) and not (os.path.isabs(value) and os.path.exists(value))


def may_name_secret(name: str) -> bool:
    return any(_meaning(name))


def labelled_spans(data: bytes) -> Iterator[tuple[int, int]]:
    """Find the secrets that a text itself labels: `password=...`, `--token ...`, a URL's login, a prefixed token."""
    lower = data.lower()
    if len(data) < _SHORT_TEXT and not _ANY_LABEL.search(lower):
        return
    if b"@" in data:
        yield from (found.span(1) for found in _USER_INFO.finditer(data))
    for pattern in _PREFIXED_TOKENS:
        yield from (found.span() for found in pattern.finditer(data))
    for pattern in _ASSIGNMENTS:
        at = 0
        while found := pattern.search(lower, at):
            span = _assigned_secret(data, found)
            at = span[1] if span else found.start("value")
            if span:
                yield span


def _assigned_secret(data: bytes, found: re.Match[bytes]) -> tuple[int, int] | None:
    head = data[max(0, found.start() - 64) : found.start("sign")]
    before = head.rstrip(_NAME_BYTES)
    name, sign = head[len(before) :].decode(), found["sign"]
    is_option, in_query = name.startswith("--"), before.endswith((b"?", b"&", b"&amp;"))
    if not (is_option or b"=" in sign or b":" in sign):
        return None
    start, end = found.span("value")
    if in_query:
        end = start + len(data[start:end].partition(b"&")[0])
    value = data[start:end].decode("latin-1")
    if name.lower() == "token" and b":" in sign and _is_plain(value):  # "unexpected token: identifier"
        return None
    # In prose `key` and `sig` are mere words.
    return (start, end) if is_secret(f"_{name}" if is_option or in_query else name, value) else None


@lru_cache(maxsize=4096)
def _meaning(name: str) -> tuple[bool, bool]:
    """Return whether a name always means a secret, and whether it may."""
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", name).upper()
    return bool(_ALWAYS.search(words) and not _OF_A_MODEL.search(words)), bool(_PERHAPS.search(words))


def _is_plain(value: str) -> bool:
    """Tell whether a value reads as words and numbers, as `val_loss`, `bfloat16` and `12.5ms` do."""
    return all(len(word) <= 32 and _PLAIN_WORD.fullmatch(word) for word in re.split(r"[\W_]+", value))
