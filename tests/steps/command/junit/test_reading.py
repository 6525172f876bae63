"""What a report says in its attributes and totals, and reports of great size."""

import json

import pytest

GOOD = '<testcase name="a"/>'
REPORTS = {
    "status": ('<testsuite><testcase name="a" status="failed"/></testsuite>', "failed"),
    "result": ('<testsuite><testcase name="a" result="ERROR"/></testsuite>', "failed"),
    "time-out": ('<testsuite><testcase name="a" status="timedout"><skipped/></testcase></testsuite>', "failed"),
    "failures": (f'<testsuite tests="5" failures="1">{GOOD}</testsuite>', "failed"),
    "tests": (f'<testsuite tests="5">{GOOD}</testsuite>', "failed"),
    "root": (f'<testsuites errors="1"><testsuite>{GOOD}</testsuite></testsuites>', "failed"),
    "empty-suite": (
        f'<testsuites><testsuite>{GOOD}</testsuite><testsuite tests="0" errors="1"/></testsuites>',
        "failed",
    ),
    "pytest-hides-none": (f'<testsuite name="pytest" failures="1">{GOOD}</testsuite>', "failed"),
    "passed": ('<testsuite><testcase name="a" status="passed" time="nan"/></testsuite>', "passed"),
    "nested": (f'<testsuite tests="2"><testsuite tests="1">{GOOD}</testsuite>{GOOD}</testsuite>', "passed"),
    "unlisted-skips": (f'<testsuite tests="3" skipped="2" failures="">{GOOD}</testsuite>', "passed"),
    "unlisted-skips-within": (
        f'<testsuites tests="3"><testsuite tests="3" skips="2">{GOOD}</testsuite></testsuites>',
        "passed",
    ),
    # As in Surefire's reports, which count each try of a test.
    "rerun": ('<testsuite tests="2" failures="1"><testcase name="a"><flakyFailure/></testcase></testsuite>', "passed"),
    "rerun-and-more": ('<testsuite failures="2"><testcase name="a"><flakyFailure/></testcase></testsuite>', "failed"),
    "assertions": (f'<testsuite tests="9" hostname="tbd">{GOOD}</testsuite>', "passed"),
}


def test_a_report_is_red_wherever_it_tells_of_a_failure(project):
    for name, (xml, _) in REPORTS.items():
        project.write(f"{name}.in", xml)
    steps = [{"id": name, "run": f"cp {name}.in {name}.xml", "junit": {"path": f"{name}.xml"}} for name in REPORTS]
    outcome = project.run(json.dumps({"checks": steps}))
    assert outcome.statuses == {name: status for name, (_, status) in REPORTS.items()}
    assert outcome.red_cases.count("empty-suite/suite") == 1


def test_an_expected_failure_excuses_its_reruns_and_no_test_that_is_missing(project):
    failure = '<testcase name="fp8"><failure/><rerunFailure/></testcase>'
    for tests in (3, 50):
        project.write(f"{tests}.in", f'<testsuite tests="{tests}" failures="2">{GOOD}{failure}</testsuite>')
    steps = [{"run": f"cp {n}.in {n}.xml", "junit": {"path": f"{n}.xml", "xfail": "fp8"}} for n in (3, 50)]
    whole, cut = project.run(json.dumps({"checks": steps})).report["steps"]
    assert (whole["status"], cut["status"]) == ("passed", "failed")
    assert "50.xml counts 50 tests, but lists 3" in cut["message"]


def test_a_report_with_a_namespace_is_not_passed_over_as_other_xml(project):
    project.write("in/a.xml", f"<testsuite>{GOOD}</testsuite>")
    project.write("in/b.xml", '<testsuite xmlns="urn:x"><testcase name="b"><failure/></testcase></testsuite>')
    outcome = project.run("checks: [{id: t, run: cp -r in reports, junit: {path: reports}}]")
    assert outcome.steps["t"]["message"] == "1 of 2 tests went red, first b"


def test_a_report_is_read_in_the_encoding_that_it_declares(project):
    xml = '<?xml version="1.0" encoding="%s"?><testsuite><testcase name="\u6e2c"/></testsuite>'
    saved = {"GBK": "gbk", "Shift_JIS": "sjis", "UTF-16": "utf-16", "utf-8": "utf-8-sig", "ascii": "gbk", "x-no": "gbk"}
    for declared, encoding in saved.items():
        (project.folder / f"{declared}.in").write_bytes((xml % declared).encode(encoding))
    steps = [{"id": n, "run": f"mkdir {n}; cp {n}.in {n}/r.xml", "junit": {"path": n}} for n in saved]
    outcome = project.run(json.dumps({"checks": steps}))
    assert [outcome.steps[name]["cases"][0]["name"] for name in list(saved)[:4]] == ["\u6e2c"] * 4
    for name in ("ascii", "x-no"):
        assert "cannot be read in the encoding" in outcome.steps[name]["message"]
        assert name in outcome.steps[name]["message"].partition(":")[2]


@pytest.mark.slow
def test_a_large_report_keeps_every_case_and_both_ends_of_its_text(project):
    text = "first line\n" + "hunter2hunter2 " * 1000 + "\nlast line"
    cases = "".join(f'<testcase name="t{n}"><failure>{text}</failure></testcase>' for n in range(1500))
    project.write("big.in", f"<testsuite>{cases}</testsuite>")
    plan = "secrets: [TOKEN]\nchecks: [{id: big, run: cp big.in big.xml, junit: {path: big.xml}}]"
    outcome = project.run(plan, env={"TOKEN": "hunter2hunter2"})
    details = [case["details"] for case in outcome.steps["big"]["cases"]]
    assert len(details) == len(outcome.red_cases) - 1 == 1500
    assert all(each.startswith("first line") and each.endswith("last line") for each in details)
    assert "[...]" not in details[0]
    assert sum(map(len, details)) < 5_000_000
    assert not any("hunt" in each or "ter2" in each for each in details)
