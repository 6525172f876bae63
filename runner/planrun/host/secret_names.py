"""Recognising a secret by its name: that of a variable, an option, a header, or a key in a text."""

from __future__ import annotations

import os
import re
import string
from collections.abc import Iterator
from enum import Enum
from functools import lru_cache

_SHORTEST = 5  # a shorter value is a switch, and hiding each "1" would leave nothing to read
_SWITCHES = ("false", "enabled", "disabled")


class _Name(Enum):
    """How surely a name marks a secret, the surest first. `token`, `pass` and `key` also occur in machine learning."""

    PASSWORD = re.compile(
        r"(PASSWORDS?|PASSWD|PASSPHRASE|SECRETS?)(_|$)(?!(.*_)?(FILE|PATH|DIR|NAME|STDIN)$)"
        r"|(CREDENTIALS?|AUTHORIZATION|(API|ACCESS|PRIVATE|LICEN[CS]E)_?KEYS?|(DB|SMTP|SSH)_?PASS|_PWD|_PSW|_PAT"
        r"|(ACCESS|API|AUTH|BEARER|GH|GITHUB|GITLAB|HF|HUB|PRIVATE|REFRESH)_?TOKEN)_?\d*$"
    )
    TOKEN = re.compile(r"^(?!(.*_)?([BE]OS|PAD|UNK|MASK|SEP|CLS|STOP|START|END|PER)_TOKEN$).*TOKEN_?\d*$")
    PERHAPS = re.compile(r"TOKENS?(_|$)|SECRET|CREDENTIAL|_(KEYS?|AUTH|CREDS|SIG|SIGNATURE|PASS|PAT)(_|$)|COOKIES?$")


_NUMBER_OR_TAG = re.compile(r"[-+]?\d{1,12}(\.\d+)?(e[-+]?\d+)?[a-zA-Z%]{0,3}|<.*>|\[.*\]")  # 12.5ms, <|eot|>
_PLAIN_WORD = re.compile(r"([A-Za-z][a-z]*([A-Z][a-z]{2,})*([A-Z][a-z])?|[a-z]?[A-Z]{2,8})?\d{0,3}|\d+[a-z]{0,2}")

_NAME_BYTES = (string.ascii_letters + string.digits + "_-").encode()
_ASSIGNMENT = (
    rb"[\w-]{0,40}(?P<sign>\\*[\"']?[ \t]{0,8}[=:][ \t]{0,8}|[\"'],[ ]?|[ ]{1,8}(?!-))"
    rb"(?P<quote>\\*[\"'])?(?:(?:basic|bearer|token)[ ])?(?!(?:basic|bearer|token)[ ])"
    rb"(?![$%<{*=:(\[]|[\w.]+[(\[])"  # a variable, a placeholder or code
    rb"(?P<value>(?(quote)[^\"'\r\n\x1b]{0,2047}[^\"'\r\n\x1b\\]|[^\s\"'\x1b]{0,2047}[^\s\"'\x1b\\,;)\]}]))"
)
# One pattern for each word, since `re` finds a literal start many times faster than a choice of starts.
_WORDS = (b"token", b"secret", b"pass", b"pwd", b"psw", b"pat", b"key", b"auth", b"cred", b"cookie", b"sig")
# Each has a cue to look for first, which spares most texts the search and most commands the compiling.
_SHAPES = {
    # A URL's login. Its password may hold a slash, and its host may be a variable.
    b"@": rb"""://(?!git@)([^\s/"<>:,]{0,1024}(?::[^\s/"<>]{0,1024}|:(?!\d+[/,])[^\s"<>@]{1,256})?)@[\w\[$%{<\x1b]""",
    b"curl ": rb"""curl [^\n]{0,400}?(?:-u|--user) ["']?[^\s:]+:(?![$%*])([^\s"']+)""",
    b"login ": rb"login \S+ password (?![$%*])(\S+)",  # netrc
    b"hf_": rb"(hf_[A-Za-z\d]{34})\b",
    b"gh": rb"(gh[opsur]_[A-Za-z\d]{36})\b",
    b"github_pat_": rb"(github_pat_\w{60,})",
    b"glpat-": rb"(glpat-[\w.-]{20,})",
}


def is_secret(name: str, value: str, *, is_setting: bool = True) -> bool:
    """Return whether a value of this name is to be hidden. A variable or an option `is_setting`; prose is not.

    `HF_TOKEN=abcde` is. `MAX_TOKENS=131072`, `sort_key=length`, `POSTGRES_PASSWORD=postgres` and a key's path are not.
    """
    meaning = _meaning(name)
    if not meaning or len(value) < _SHORTEST or value.lower() in _SWITCHES or value.lower() in name.lower():
        return False
    if meaning is not _Name.PASSWORD:
        # In capitals, a name is an environment variable's wherever it stands.
        is_sure = (is_setting or name.isupper()) if meaning is _Name.TOKEN else name.endswith("_PASS")
        if _NUMBER_OR_TAG.fullmatch(value) or (not is_sure and _is_plain(value)):
            return False
    return not (os.path.isabs(value) and os.path.exists(value))


def may_name_secret(name: str) -> bool:
    return _meaning(name) is not None


def labelled_spans(data: bytes) -> Iterator[tuple[int, int]]:
    """Find the secrets that a text itself labels: `password=...`, `--token ...`, a URL's login, a prefixed token."""
    for cue, shape in _SHAPES.items():
        if cue in data:
            yield from (found.span(1) for found in re.finditer(shape, data) if found[1])
    lower = data.lower()
    for pattern in (re.compile(word + _ASSIGNMENT) for word in _WORDS if word in lower):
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
    is_expression = not found["quote"] and sign == b" = " and _meaning(name) is _Name.PERHAPS
    if is_expression or value.endswith(f".{name}"):  # SEED_KEY = 0x9E37, api_key=args.api_key
        return None
    is_setting = is_option or in_query  # where `key` and `sig` are no mere words
    return (start, end) if is_secret(f"_{name}" if is_setting else name, value, is_setting=is_setting) else None


@lru_cache(maxsize=4096)
def _meaning(name: str) -> _Name | None:
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", name).upper()
    return next((meaning for meaning in _Name if meaning.value.search(words)), None)


def _is_plain(value: str) -> bool:
    """Return whether a value reads as words and numbers, as `val_loss`, `bfloat16` and `mAP50` do."""
    words = re.split(r"[^A-Za-z\d]+", value)
    return all(len(word) <= 32 and _PLAIN_WORD.fullmatch(word) for word in words)
