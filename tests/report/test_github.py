"""Folded logs, annotations and the job summary."""

import io
from html.parser import HTMLParser

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from planrun.errors import Position, Problem
from planrun.report.console import Console
from planrun.report.github import SUMMARY_BYTES, annotation, defuse, fold, problem_annotation, summary
from planrun.results import ChildCase, Gpu, Hint, Host, Status
from tests.diagnosis.support import report, step
from tests.standins.actions_runner import commands
from tests.support import ROOT

COMMANDS = [
    "::endgroup::",
    " \t::error::x",
    "a\r::add-mask::x",
    "a\n\u00a0::stop-commands::x",
    "\x1b::error::x",
    ":\u200b:error::x",
    "text ##[error]x",
    "###[error]x",
    "#\x00#[error]x",
    "text ##vso[task.setvariable variable=a]b",
]
PIECES = ["::", ":", "#", "##", "[", "]", "vso", "error", " ", "\n", "\r", "\0", "\u200b", "%0A", "\x1b[0m", ","]
log_text = st.lists(st.sampled_from(PIECES + COMMANDS), max_size=12).map("".join)


@pytest.mark.parametrize("text", COMMANDS)
def test_a_command_is_defused_and_stays_readable(text):
    assert commands(text)
    assert not commands(defuse(text))
    assert defuse(text).replace("\\", "") == text


@pytest.mark.parametrize("text", ["std::vector<at::Tensor> x", "tests/a.py::test_b", "## Title", "a[#1]", "100%", ""])
def test_ordinary_text_is_left_alone(text):
    assert defuse(text) == text


@given(log_text, log_text)
def test_a_fold_issues_its_own_two_commands_only(title, text):
    assert [name for name, _, _ in commands(fold(title, text))] == ["group", "endgroup"]


def test_a_fold_keeps_its_title_and_text():
    assert fold("100% of\nit", "one\n  two\n") == "::group::100%25 of it\none\n  two\n::endgroup::"


@given(log_text)
def test_an_annotation_is_one_command_whatever_it_quotes(tmp_path, text):
    result = step(text, "failed", message=text, file=text, line=3, repeat=text, hints=[Hint("x", text, text)])
    for written in (annotation(result, tmp_path), problem_annotation(Problem(Position(text), text), tmp_path)):
        [(name, properties, _)] = commands(written)
        assert name == "error"
        assert set(properties) <= {"file", "line", "col", "title"}


@pytest.mark.portable
def test_an_annotation_marks_the_plan_s_line_from_a_subfolder(tmp_path, monkeypatch):
    (tmp_path / "gpu").mkdir()
    monkeypatch.chdir(tmp_path / "gpu")
    hints = [Hint("x", "It is full.", "Empty it."), Hint("plan", "", "Call Sam.")]
    for file in ("plans/a,b.yaml", str(tmp_path / "gpu/plans/a,b.yaml")):
        result = step(
            "mm[n=1,m=2]", "failed", message="50% wrong", file=file, line=7, hints=hints, repeat="planrun run"
        )
        assert commands(annotation(result, tmp_path)) == [
            (
                "error",
                {"file": "gpu/plans/a,b.yaml", "line": "7", "title": "mm[n=1,m=2]: failed"},
                "50% wrong\nWhy: It is full.\nFix: Empty it.\nFix: Call Sam.\nRepeat: planrun run",
            )
        ]
    assert commands(problem_annotation(Problem(Position("a.yaml", 2, 5), "unknown key"), tmp_path)) == [
        ("error", {"file": "gpu/a.yaml", "line": "2", "col": "5", "title": "Plan error"}, "unknown key")
    ]


@pytest.mark.parametrize(
    "file", ["../outside.yaml", "planrun:parts/rocm.yaml", ".nox/lib/site-packages/planrun/a.yaml"]
)
def test_a_file_outside_the_repository_is_named_in_the_message(tmp_path, monkeypatch, file):
    monkeypatch.chdir(tmp_path)
    result = step("a", "error", message="no", file=file, line=4)
    assert commands(annotation(result, tmp_path)) == [("error", {"title": "a: error"}, f"{file}:4: no")]


def test_a_shipped_file_is_marked_where_the_repository_is_planruns_own():
    [(_, properties, _)] = commands(annotation(step("a", "error", file="planrun:linux.yaml", line=4), ROOT))
    assert (properties["file"], properties["line"]) == ("plans/linux.yaml", "4")


def test_a_flaky_step_is_a_warning_and_a_long_message_is_cut(tmp_path):
    assert commands(annotation(step("a", attempts=2), tmp_path)) == [
        ("warning", {"title": "a: flaky"}, "passed at attempt 2")
    ]
    [(_, _, message)] = commands(annotation(step("a", "failed", message="%" * 9000), tmp_path))
    assert 1000 < len(message) <= 4096


class Page(HTMLParser):
    def __init__(self, markdown):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data


def red_report(text):
    fields = dict.fromkeys(("message", "details", "output", "repeat", "file"), text)
    cases = [ChildCase(text, Status.FAILED, text)]
    result = step(text, "failed", hints=[Hint("x", text, text, text, text)], cases=cases, **fields)
    host = Host(text, "linux", backend="cpu", gpus=[Gpu(0, text, text)])
    return report(result, plan=text, host=host, problem=text, partial=text, versions={text: text})


MARKUP = [
    "<b>",
    "</details>",
    "<!--",
    "`",
    "```",
    "\n",
    "\r",
    "|",
    "\\",
    "*",
    "_",
    "~~",
    "[a](b)",
    "![a](b)",
    "&lt;",
    "# ",
    "- ",
    "1. ",
    "    ",
    "===",
]


@given(st.lists(st.sampled_from(MARKUP), max_size=6).map("".join))
@example("\n```\n<img src=x>\n")
@example("1. ")
def test_text_in_the_summary_stays_text(markup):
    text = f"{markup}x{markup}x"
    page = Page(summary(red_report(text)))
    assert page.tags == Page(summary(red_report("x"))).tags
    assert " ".join(page.text.split()).count(" ".join(text.split())) == Page(summary(red_report("qq"))).text.count("qq")


def test_the_summary_leads_with_the_verdict_and_the_cause():
    hint = Hint("x", "The disk is full.", "Free space.", "Errno 28", "https://example.org/a_b/1")
    failed = step(
        "install", "failed", message="exit 1", file="p.yaml", line=4, hints=[hint], output="\x1b[31mlast\ud800"
    )
    run = report(failed, step("mm", "blocked"), step("probe", attempts=2), backend="cpu", partial="-k mm")
    run.versions["package.torch"] = "2.13.0"
    markdown = summary(run)
    page = Page(markdown.encode().decode())
    expected = ["linux failed", "1 passed, 1 failed, 1 blocked", "no GPU was tested", "partial run (-k mm)", "p.yaml:4"]
    expected += ["The disk is full.", "Free space.", "last", "passed (flaky)", "2.13.0"]
    places = [page.text.index(part) for part in expected]
    assert places == sorted(places)
    assert page.links == [hint.source]
    assert "\x1b" not in markdown


@pytest.mark.parametrize(
    ("fields", "verdict"),
    [({}, "✅ linux passed"), ({"complete": False}, "❌ linux did not finish"), ({"exit_code": 5}, "❌ linux failed")],
)
def test_the_summary_is_green_only_for_a_green_run(fields, verdict):
    assert summary(report(step("a"), **fields)).startswith(f"## {verdict}\n")


def test_a_huge_run_fits_and_says_what_was_left_out():
    text = "€`<" * 3000
    steps = [step(f"s{number}", "failed", message=text, output=text, details=text) for number in range(400)]
    run = report(*steps, problem=text, partial=text, versions={f"p{number}": "1" * 50 for number in range(5000)})
    markdown = summary(run)
    assert len(markdown.encode()) <= SUMMARY_BYTES < 1024 * 1024
    assert markdown.count("are in report.html") == 3
    assert markdown.count("<details>") == markdown.count("</details>")


@pytest.fixture
def on_github(tmp_path, monkeypatch):
    """A console, what it prints, and the file of the job summary."""
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary.md"))
    printed = io.StringIO()
    return Console(printed, printed), printed, tmp_path / "summary.md"


def test_many_red_plans_share_the_summarys_limit(on_github):
    console, _, file = on_github
    text = "€`<" * 3000
    red = report(*(step(f"s{number}", "failed", message=text, output=text) for number in range(60)))
    for _ in range(12):
        console.end(red, "out/")
    assert file.stat().st_size < 1024 * 1024
    assert file.read_text(encoding="utf-8").count("## ❌ linux") == 12


def test_a_summary_that_others_have_filled_is_not_spoilt(on_github):
    console, printed, file = on_github
    file.write_bytes(b"x" * (1024 * 1024 - 20))
    console.end(report(step("a")), "out/")
    assert file.stat().st_size == 1024 * 1024 - 20
    assert "the job summary is full" in printed.getvalue()


def test_no_more_annotations_are_given_than_github_keeps(on_github):
    console, printed, _ = on_github
    for count in (4, 21, 3):
        failures = (step(f"s{number}", "failed") for number in range(count))
        console.end(report(*failures, step("shaky", attempts=2)), "out/")
    errors = [line for line in printed.getvalue().splitlines() if line.startswith("::error ")]
    assert len(errors) == 10
    assert errors[-1].startswith("::error title=At least 16 more errors::")
    assert printed.getvalue().count("::warning ") == 3
