"""A user's own files of entries."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from planrun.diagnosis.catalogue import Catalogue
from planrun.diagnosis.hint_file import KEYS
from planrun.errors import PlanError
from tests.diagnosis.support import hint_ids
from tests.support import ROOT

LICENCE = """\
- id: licence
  match: "no licence for * on"
  cause: Der Lizenzserver läuft nicht.
  remedy: Start it.
"""
FULL = "OSError: [Errno 28] No space left on device"


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(*contents):
        paths = [tmp_path / name for name in ("a.yaml", "b.yaml")[: len(contents)]]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Catalogue(paths)

    return load


def entry(name, match, extra=""):
    return f'- {{id: {name}, match: "{match}", cause: c, remedy: r{extra and ", "}{extra}}}\n'


@pytest.mark.portable
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_a_file_from_any_editor_is_read(load, encoding):
    catalogue = load(LICENCE.replace("\n", "\r\n").encode(encoding))
    [hint] = catalogue.diagnose("fatal: no licence for solver on rig", os="linux", backend="cpu", kind="run")
    assert (hint.id, hint.cause, hint.source) == ("licence", "Der Lizenzserver läuft nicht.", "")
    assert hint.evidence == "fatal: no licence for solver on rig"


def test_own_entries_come_first(load):
    assert hint_ids(f"{FULL}\nno licence for x on y", catalogue=load(LICENCE)) == ["licence", "disk-full"]
    assert hint_ids(FULL, catalogue=load(entry("mine", "space"))) == ["mine"]


def test_a_shipped_entry_can_be_replaced_silenced_or_disabled(load):
    replaced = load(entry("disk-full", "quota"))
    assert (hint_ids(FULL, catalogue=replaced), hint_ids("over quota", catalogue=replaced)) == ([], ["disk-full"])
    assert hint_ids(f"{FULL}\nquota", catalogue=load(entry("mine", "quota", "instead_of: disk-full"))) == ["mine"]
    assert hint_ids(FULL, catalogue=load("- {id: disk-full, disabled: true}")) == []
    assert hint_ids(FULL) == ["disk-full"]


@pytest.mark.parametrize(
    ("extra", "hit", "miss"),
    [
        ("os: windows", {"os": "windows"}, {}),
        ("backend: [xpu, cuda]", {"backend": "cuda"}, {}),
        ("kind: pip", {"kind": "pip"}, {}),
        ("except_kind: pip", {}, {"kind": "pip"}),
        ("with: [rack, shelf]", {"text": "shelf\nboom"}, {}),
        ("unless: rack", {}, {"text": "rack\nboom"}),
        ("", {}, {"text": "WARNING: boom"}),
        ("", {"text": "WARNING: boom\nerror: boom"}, {"text": "Boom"}),
        ("warnings: true", {"text": "WARNING: boom"}, {"text": "WARNING"}),
    ],
)
def test_an_entry_applies_where_it_says(load, extra, hit, miss):
    common = {"text": "boom", "catalogue": load(entry("mine", "boom", extra))}
    assert (hint_ids(**common | hit), hint_ids(**common | miss)) == (["mine"], [])


def test_scalars_and_punctuation_mean_what_was_typed(load):
    catalogue = load("- {id: no, match: [3.10, '(a+)+$ [x]?'], cause: 1e3, remedy: null}")
    assert [hint_ids(text, catalogue=catalogue) for text in ("3.10", "3.1", "(a+)+$ [x]?")] == [["no"], [], ["no"]]


def test_a_reference_a_folded_line_and_a_replacement_character_are_only_text(load):
    catalogue = load("- id: a\n  match: >\n    ${{ os }}\n    \ufffd\n  cause: c\n  remedy: r\n")
    assert hint_ids("${{ os }} \ufffd", catalogue=catalogue) == ["a"]


def test_an_empty_file_and_one_named_twice_are_fine(load, tmp_path):
    assert hint_ids(FULL, catalogue=load("# nothing yet\n", LICENCE)) == ["disk-full"]
    twice = Catalogue([tmp_path / "b.yaml", tmp_path / "x" / ".." / "b.yaml"])
    assert hint_ids("no licence for x on", catalogue=twice) == ["licence"]


@pytest.mark.parametrize(
    ("content", "error"),
    [
        ("id: x", "a.yaml:1:1: a file of hints is a list of entries"),
        ("- boom", "a.yaml:1:3: an entry is a mapping"),
        (LICENCE + "  sorce: x", "a.yaml:5:3: unknown key 'sorce'; did you mean 'source'?"),
        (LICENCE + "  cause: x", "a.yaml:5:3: duplicate key 'cause'"),
        (LICENCE + "  backend: rcom", "a.yaml:5:12: 'rcom' is not allowed here; did you mean 'rocm'?"),
        (LICENCE + "  warnings: maybe", "a.yaml:5:13: expected true or false, not 'maybe'"),
        (LICENCE + "  with: []", "a.yaml:5:9: this must not be empty"),
        (
            LICENCE + "  with: [error: x]",
            "a.yaml:5:10: expected text, not a mapping; a value that holds ': ' needs quotes",
        ),
        (LICENCE + "  with: error: x", "a.yaml:5:14: unexpected ': '; quote"),
        (LICENCE + '  with: "a\\nb"', "a.yaml:5:9: a signature is one line"),
        (LICENCE + "  sample: all is well", "a.yaml:1:3: the entry 'licence' does not match its own sample"),
        (LICENCE + "  instead_of: disk-ful", "a.yaml:1:3: no entry has the id 'disk-ful'; did you mean 'disk-full'?"),
        (LICENCE * 2, "a.yaml:5:3: the id 'licence' is already used at a.yaml:1:3"),
        ("- {id: dsk-full, disabled: true}", "a.yaml:1:3: no entry has the id 'dsk-full'"),
        ("- {id: x, match: y, cause: z}", "a.yaml:1:3: the key 'remedy' is missing"),
        ("- {id: x, disabled: false}", "a.yaml:1:3: the key 'cause' is missing"),
        (LICENCE + '  source: " "', "a.yaml:5:11: this must not be empty"),
        (entry("x", "* *"), "a.yaml:1:18: this signature would match every line"),
        (entry("plan", "y"), "a.yaml:1:8: the id 'plan' is kept"),
        (LICENCE.encode("latin-1"), "a.yaml:3:10: this text is not UTF-8; save the file as UTF-8"),
        (LICENCE.rstrip().encode("utf-16")[:-1], "a.yaml:4:11: this text is not UTF-8"),
        (LICENCE + "  with: \x07", "a.yaml:5:9: the control character U+0007 is not allowed"),
        (LICENCE + '  with: "\\UFFFFFFFF"', "a.yaml:5:12: a backslash starts an escape"),
        ("- " * 5000, "a.yaml:1:131: nested deeper than the limit"),
        ("- &a [*a]", "a.yaml:1:7: no anchor '&a' ends before this"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_bad_file_is_an_error_with_its_place(load, content, error):
    with pytest.raises(PlanError) as caught:
        load(content)
    assert str(caught.value).startswith(error)


def test_all_faults_of_all_files_are_listed(load, tmp_path):
    with pytest.raises(PlanError) as caught:
        load("- boom\n- bang", "x: y")
    assert [str(problem.position) for problem in caught.value.problems] == ["a.yaml:1:3", "a.yaml:2:3", "b.yaml:1:1"]
    with pytest.raises(PlanError, match=r"missing\.yaml:1:1: cannot read the file: No such file"):
        Catalogue([tmp_path / "missing.yaml"])


@given(
    at=st.integers(0, len(LICENCE)),
    damage=st.binary(max_size=3) | st.text("-:[]{}&*!|>'\"%#?\n ", max_size=4).map(str.encode),
)
def test_damage_gives_a_plan_error_or_a_working_catalogue(load, at, damage):
    data = LICENCE.encode()
    with contextlib.suppress(PlanError):
        assert "gpu-hang" in hint_ids(
            "HW Exception by GPU node-1 GPU Hang", catalogue=load(data[:at] + damage + data[at:])
        )


def test_the_manual_s_example_works_and_it_lists_every_key(load):
    page = (ROOT / "docs/diagnosis.md").read_text(encoding="utf-8")
    catalogue = load(page.partition("```yaml\n")[2].partition("```")[0])
    log = "FlexNet error -15: x cannot connect\nHW Exception by GPU node-1 reason :GPU Hang"
    assert hint_ids(log, catalogue=catalogue) == ["licence-server-down"]
    assert [key for key in KEYS if f"`{key}`" not in page] == []
