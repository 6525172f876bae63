"""What a page holds, read without a browser."""

import lxml.html
import pytest
from hypothesis import given
from hypothesis import strategies as st

from planrun.report.html.run_page import render_run
from planrun.results import ChildCase, Hint, Status
from tests.analysis.merge.samples import report, step
from tests.report.html.pages import hostile_report


def parsed(run, folder):
    return lxml.html.fromstring(render_run(run, folder).encode())


def log_of(page, step_id):
    return page.get_element_by_id(f"step-{step_id}").find_class("log")[0].text_content()


@pytest.mark.parametrize(
    ("run", "verdict", "problem"),
    [
        (report("n1", "a"), "Passed", None),
        (report("n1", "a", complete=False), "Incomplete", "still going, or it was killed"),
        (report("n1", step("a", "skipped")), "No check passed", "no check passed"),
        (report("n1", "a", exit_code=130, problem="interrupted"), "Interrupted", "interrupted"),
        (report("n1", backend="", exit_code=2, problem="p.yaml:3:5: unknown key"), "Not run", "p.yaml:3:5"),
        (report("n1", step("a", "xpassed")), "Failed", None),
    ],
)
def test_only_a_complete_and_good_run_is_green(run, verdict, problem, tmp_path):
    page = parsed(run, tmp_path)
    assert page.get_element_by_id("verdict").text == verdict
    assert page.find(".//header").get("class") == ("passed" if verdict == "Passed" else "failed")
    shown = page.get_element_by_id("problem", None)
    assert problem in shown.text if problem else shown is None


def test_huge_logs_are_cut_in_the_middle_and_red_steps_are_served_first(tmp_path):
    (tmp_path / "big.log").write_text("FIRST\n" + "0123456789\n" * 700_000 + "LAST\n")
    steps = [step(f"quiet{number}", log="big.log", output="its end") for number in range(300)]
    run = report("n1", *steps, step("red", "failed", log="big.log"))
    assert len(render_run(run, tmp_path)) < 5_000_000
    page = parsed(run, tmp_path)
    red = log_of(page, "red")
    assert red.startswith("FIRST")
    assert red.endswith("LAST")
    assert "bytes left out" in red
    assert len(red) > 200_000
    assert log_of(page, "quiet299") == "its end"


def test_long_texts_of_many_red_steps_are_bounded_too(tmp_path):
    text = "x" * 50_000
    cases = [ChildCase(f"case{number}", Status.PASSED) for number in range(5000)] + [ChildCase("bad", Status.FAILED)]
    steps = [step(f"s{number}", "failed", text, details=text, output=text, command=text) for number in range(1000)]
    page = render_run(report("n1", *steps, step("suite", "failed", cases=cases)), tmp_path)
    assert len(page) < 7_000_000
    assert "<code>bad</code>" in page
    assert "junit.xml has all" in page


def test_a_log_reads_as_it_did_in_a_terminal(tmp_path):
    (tmp_path / "a.log").write_bytes(b"\x1b[1mbold\x1b[0m\r\n10%\r50%\r100%\n\xff \x00 " + "\u202egnp.exe".encode())
    page = parsed(report("n1", step("a", log="a.log"), step("b", log="gone.log", output="kept")), tmp_path)
    assert log_of(page, "a") == "bold\n100%\n\ufffd \\x00 \\u202egnp.exe"
    assert log_of(page, "b") == "kept"


def test_backticks_in_advice_become_code(tmp_path):
    page = render_run(report("n1", step("a", "failed", hints=[Hint("id", "", "Run `a <b>`, not `c.")])), tmp_path)
    assert "Run <code>a &lt;b&gt;</code>, not `c." in page


@given(
    st.text(st.sampled_from("<>&\"'/=\\ \n\0\x1b\ud800\u202eab") | st.characters(exclude_characters="`"), max_size=12)
)
def test_no_text_changes_the_structure_of_the_page(tmp_path, text):
    def structure(text):
        return [(element.tag, sorted(element.attrib)) for element in parsed(hostile_report(text), tmp_path).iter()]

    assert [entry for entry in structure(f"a{text}z") if entry[0] != "mark"] == [
        entry for entry in structure("az") if entry[0] != "mark"
    ]


@pytest.mark.slow
@pytest.mark.parametrize("command", ["validate", "list"])
def test_a_command_that_writes_no_page_does_not_import_jinja(project, command):
    outcome = project.planrun(command, "linux", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert outcome.code == 0
    assert "planrun.cli" in outcome.stderr
    assert "jinja2" not in outcome.stderr
