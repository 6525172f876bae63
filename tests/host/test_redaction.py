"""A secret is hidden however it is encoded, and nothing else is."""

import html
import json
import shlex
import string
import subprocess
from urllib.parse import quote, quote_plus
from xml.sax.saxutils import quoteattr

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from planrun.host.redaction import PieceStream, Redactor


def each(form):
    return lambda text: "".join(form.format(ord(character)) for character in text)


ENCODINGS = {
    "plain": str,
    "url": quote,
    "url, strict": lambda text: quote(text, safe=""),
    "url, lax": lambda text: quote(text, safe="/:=&@!$'()*,;"),
    "url, every byte": lambda text: "".join(f"%{byte:02x}" for byte in text.encode()),
    "form": quote_plus,
    "html": html.escape,
    "html, no quotes": lambda text: html.escape(text, quote=False),
    "html, decimal": each("&#{};"),
    "html, hex": each("&#x{:X};"),
    "xml attribute": quoteattr,
    "json": json.dumps,
    "json, utf-8": lambda text: json.dumps(text, ensure_ascii=False),
    "json of PHP": lambda text: json.dumps(text).replace("/", "\\/"),
    "json of Go": lambda text: json.dumps(text).replace("&", "\\u0026").replace("<", "\\u003c"),
    "repr": repr,
    "ascii": ascii,
    "bytes": lambda text: repr(text.encode()),
    "sh": shlex.quote,
    "set -x": lambda text: "'" + text.replace("'", "'\\''") + "'",
    "printf %q": lambda text: "".join(c if c.isalnum() else f"\\{c}" for c in text),
    "powershell": lambda text: text.replace("'", "''").replace("$", "`$"),
    "cmd": lambda text: text.replace("&", "^&").replace("<", "^<"),
    "windows argv": lambda text: subprocess.list2cmdline([text]),
}
COLOURS = ["\x1b[0m", "\x1b[01;31m\x1b[K", "\x1b[38;2;255;128;0m", "\x1b(B"]
ODD = st.text(string.punctuation + " \té€😀" + "nu0A4", max_size=8)


def streamed(redactor, data, size):
    received = []
    stream = PieceStream(redactor, lambda piece: received.append(redactor.data(piece)))
    for start in range(0, len(data), size):
        stream.write(data[start : start + size])
    stream.flush()
    return b"".join(received)


@pytest.mark.slow
@settings(max_examples=500)
@given(
    odd=st.tuples(ODD, ODD),
    encodings=st.lists(st.sampled_from(sorted(ENCODINGS)), min_size=1, max_size=2),
    colours=st.lists(st.tuples(st.integers(0, 200), st.sampled_from(COLOURS)), max_size=4),
    size=st.integers(1, 100),
)
def test_a_secret_is_hidden_however_it_is_encoded_coloured_and_cut(odd, encodings, colours, size):
    shown = secret = f"ZQ{odd[0]}WV{odd[1]}JY"
    for name in encodings:
        shown = ENCODINGS[name](shown)
    characters = list(shown)
    for place, colour in colours:
        characters[place % len(characters)] += colour
    line = f"a%20b &lt; {''.join(characters)} \\u00e9 'c'\n"
    redacted = streamed(Redactor([secret]), line.encode(), size).decode()
    before, after = redacted.split("***")
    assert before.startswith("a%20b &lt; ") and after.endswith(" \\u00e9 'c'\n")
    # All that is left is the quotes around it.
    assert not set("ZQWVJY") & set(before + after) and Redactor([secret]).text(line) == redacted


@given(st.binary() | st.text("%&#;x\\u019aF'\x1b[m", max_size=40).map(str.encode))
def test_what_holds_no_secret_is_left_as_it_is(data):
    assert Redactor(["s3cret/value"]).data(data) == data


@pytest.mark.parametrize("offset", range(0, 9000, 1500))
def test_an_encoded_secret_is_hidden_in_a_line_without_end(offset):
    shown = ("x" * 997 + ENCODINGS["html, hex"]("s3cret/value")).encode()
    data = b"y" * offset + shown * 40
    assert streamed(Redactor(["s3cret/value"]), data, 4001) == b"y" * offset + (b"x" * 997 + b"***") * 40 + b"\n"


@pytest.mark.parametrize(
    ("secrets", "text", "redacted"),
    [
        (["s3cret", "s3cret/longer"], "s3cret%2Flonger s3cret", "*** ***"),
        (["s3<cret"], r"s3\&lt\;cret", "***"),
        (["41secret"], "100%41secret", "100%***"),
        (["s3cret"], "s3#x1B[31mcret", "***"),
        (["s3cret"], "s\x003\0c\0r\0e\0t\0", "***\0"),
        (["'\"'"], "a '\"' b", "a *** b"),
        (["é"], "\u9000", "***"),
        ([], "https://me:pw@\x1b[1mhost", "https://***@\x1b[1mhost"),
    ],
)
def test_edge(secrets, text, redacted):
    assert Redactor(secrets).text(text) == redacted


def test_no_log_or_report_shows_an_encoded_secret_or_one_that_activate_sets(project):
    project.write("sets.sh", "set -x\nexport LATE='leak/of it'\necho $LATE")
    project.write("fails.sh", "export LATE=leak-before-failing\necho is $LATE\nexit 3")
    project.write("hangs.sh", "export LATE=leak-before-hanging\necho is $LATE\nsleep 300")
    outcome = project.run(
        """
        secrets: [TOK, LATE]
        checks:
          - id: encoded
            python: |
              import html, os, urllib.parse
              token = os.environ["TOK"]
              print(html.escape(token), token[:3] + "\\x1b[31m" + token[3:])
              raise SystemExit("token=" + urllib.parse.quote(token))
          - {id: quoted, run: 'set -x; printf "%q\\n" "$TOK"; LC_ALL=C; printf "%q\\n" "$TOK"; false'}
          - {id: sets, activate: {script: sets.sh}}
          - {id: uses, needs: sets, run: 'echo "$LATE"; false'}
          - {id: fails, activate: {script: fails.sh}}
          - {id: hangs, activate: {script: hangs.sh}, timeout: 2}
        """,
        env={"TOK": "leak/DEF+it's<é>leak=", "GITHUB_ACTIONS": "true"},
    )
    assert outcome.red == ["encoded", "quoted", "uses", "fails", "hangs"]
    assert "*** ***\n" in outcome.log("encoded") and "token=***\n" in outcome.log("encoded")
    assert "export 'LATE=***'" in outcome.log("sets")
    assert outcome.steps["fails"]["output"] == "is ***" and "is ***" in outcome.log("hangs")
    assert outcome.steps["fails"]["message"] == "fails.sh exited with code 3"
    assert "leak" not in outcome.text + "".join(file.read_text() for file in outcome.out.rglob("*") if file.is_file())
