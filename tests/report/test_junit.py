import json
import os

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from planrun.errors import UsageError
from planrun.report import json_file
from planrun.report.junit import CaseWriter
from planrun.results import ChildCase, Hint, Host, Report, Status, StepResult
from tests.analysis.merge.samples import junit_of
from tests.diagnosis.support import step
from tests.support import ROOT, Project, need


@pytest.fixture(scope="module")
def jenkins():
    path = need(
        os.environ.get("PLANRUN_TEST_JUNIT_SCHEMA"), "Jenkins's junit-10.xsd, named by PLANRUN_TEST_JUNIT_SCHEMA"
    )
    return etree.XMLSchema(etree.parse(path))


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("junit")).run("""
        checks:
          - {id: passed, probe: {tool: bash}}
          - id: failed
            run: head -c 3000 /dev/urandom; printf '\\0\\e[31m]]><&\\xed\\xa0\\x80'; false
            hint: reseat it
          - {id: error, run: [no-such-program]}
          - {id: blocked, run: "true", needs: failed}
          - {id: skipped, run: "true", when: {os: windows}}
          - {id: xfailed, run: "false", xfail: known}
          - {id: xpassed, run: "true", xfail: known}
          - {id: planrun, run: "test -e once || { touch once; false; }", retries: 1}
        """)


def test_every_status_has_its_element(outcome):
    verdicts = {
        case.get("name"): [child.tag for child in case if child.tag != "system-out"]
        for case in outcome.junit.iter("testcase")
    }
    assert verdicts == {
        "passed": [],
        "failed": ["failure"],
        "error": ["error"],
        "blocked": ["skipped"],
        "skipped": ["skipped"],
        "xfailed": ["skipped"],
        "xpassed": ["failure"],
        "planrun": ["flakyFailure"],
    }
    suite = outcome.junit.find("testsuite")
    assert [suite.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["8", "2", "1", "3"]


def test_a_real_run_fits_both_schemas(outcome, jenkins):
    jenkins.assertValid(etree.parse(outcome.out / "junit.xml"))
    jsonschema.validate(outcome.report, json.loads((ROOT / "schemas" / "report.schema.json").read_text()))


def test_the_failures_text_has_the_place_the_advice_and_the_log(outcome):
    text = outcome.junit.find(".//testcase[@name='failed']/failure").text
    assert all(part in text for part in ("plan.yaml:3", "reseat it", "out/logs/failed.log", "]]><&"))


def test_the_stack_is_in_the_properties_and_every_report_says_that_no_gpu_was_tested(outcome):
    properties = {each.get("name"): each.get("value") for each in outcome.junit.iter("property")}
    assert (properties["backend"], properties["gpu"]) == ("cpu", "none")
    assert properties["tool.bash"][0].isdigit()
    assert "no GPU was tested" in outcome.stdout.splitlines()[-1]
    for name in ("junit.xml", "report.json", "report.html"):
        assert "no gpu was tested" in (outcome.out / name).read_text(encoding="utf-8").lower()


TEXT = st.text(st.characters() | st.sampled_from("\0\x1b\ud800\uffff<&\"'\r\n]>"), max_size=12)
NAME = TEXT | st.sampled_from(["a", "a (2)", "a/a", "planrun"])
SECONDS = st.floats(0, 1e5)
STATUS = st.sampled_from(Status)
STEPS = st.builds(
    StepResult,
    NAME,
    STATUS,
    TEXT,
    output=TEXT,
    details=TEXT,
    duration=SECONDS,
    attempts=st.integers(1, 2),
    hints=st.lists(st.builds(Hint, TEXT, TEXT, TEXT), max_size=1),
    cases=st.lists(st.builds(ChildCase, NAME, STATUS, TEXT, TEXT, SECONDS), max_size=2),
)
REPORTS = st.builds(
    Report,
    TEXT,
    st.builds(Host, TEXT, TEXT),
    duration=SECONDS,
    complete=st.booleans(),
    exit_code=st.sampled_from([0, 1, 2, 5, 130]),
    versions=st.dictionaries(TEXT, TEXT, max_size=2),
    steps=st.lists(STEPS, max_size=5),
)


@given(report=REPORTS)
def test_any_results_give_valid_xml_with_unique_names_and_no_lost_red(jenkins, report):
    tree = etree.fromstring(junit_of(report))
    jenkins.assertValid(tree)
    names = [case.get("name") for case in tree.iter("testcase")]
    assert len(names) == len(set(names))
    red = sum(case.status.is_red for step in report.steps for case in (step, *step.cases))
    written = len(tree.xpath("//failure | //error"))
    assert written == int(tree.get("failures")) + int(tree.get("errors")) >= max(red, not report.ok)


@given(report=REPORTS)
def test_report_json_reads_back_whole(tmp_path, report):
    (tmp_path / "report.json").write_bytes(json_file.render(report))
    assert json.dumps(json_file.read_report(tmp_path).to_json()) == json.dumps(report.to_json())


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:50], "not valid JSON"),
        (lambda text: "[]", "not a planrun report"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "upgrade it"),
        (lambda text: text.replace('"complete": true', '"complete": "no"'), r"`bool`.*\$\.complete"),
        (lambda text: text.replace('"line": 3', '"line": "3"'), r"`int`.*\$\.steps\[1\]\.line"),
        (lambda text: text.replace('"shard": null', '"shard": [1]'), r"length 2.*\$\.shard"),
        (lambda text: text.replace('"steps"', '"stairs"'), "'steps' is missing"),
        (lambda text: text.replace('"status": "passed"', '"status": "fine"'), "damaged"),
        (lambda text: text.replace('"host"', '"guest"'), "missing required field `host`"),
    ],
)
def test_a_damaged_report_is_a_clear_error(outcome, tmp_path, damage, cause):
    (tmp_path / "report.json").write_text(damage((outcome.out / "report.json").read_text()))
    with pytest.raises(UsageError, match=cause):
        json_file.read_report(tmp_path)


@pytest.mark.slow
def test_many_loud_failures_stay_under_gitlabs_limit():
    steps = [StepResult(f"s{n}", Status.FAILED, "<" * 1000, output="&" * 8000) for n in range(20_000)]
    data = junit_of(Report("big", Host("h", "linux"), complete=True, steps=steps))
    assert len(data) < 30_000_000
    assert data.count(b"<failure ") == 20_000


def test_an_image_is_the_first_attachment_since_gitlab_takes_no_other():
    failed = step("plot", "failed", log="plot.log", artifacts=["data.csv", "plot.PNG"])
    [case] = CaseWriter().cases("linux", failed)
    attached = etree.fromstring(case.xml).findtext("system-out").split()
    assert attached == [f"[[ATTACHMENT|{name}]]" for name in ("plot.PNG", "plot.log", "data.csv")]
