"""One real run holds all the failures."""

import sys
from dataclasses import replace

import pytest

from planrun.analysis.bisect.symptoms import symptoms_of
from planrun.report.json_file import read_report
from tests.support import Project

pytestmark = pytest.mark.slow
PLAN = """
checks:
  - {id: wrong, python: "raise RuntimeError('3 of 10 are wrong in /tmp/a at 0x1f: [1.5]')"}
  - {id: wrong-again, python: "print('hello'); raise RuntimeError('12 of 10 are wrong in /b/c at 0x2e: [nan, 2]')"}
  - {id: other-text, python: "raise RuntimeError('no such kernel')"}
  - {id: other-type, python: "raise ValueError('3 of 10 are wrong in /tmp/a at 0x1f: [1.5]')"}
  - {id: exits, python: "raise SystemExit('too slow')"}
  - {id: other-line, python: "raise SystemExit('too large')"}
  - {id: other-code, python: "print('too slow'); raise SystemExit(3)"}
  - {id: one-library, python: "raise ImportError('/a/libhipblaslt.so.1: cannot open shared object file')"}
  - {id: its-successor, python: "raise ImportError('/b/libhipblaslt.so.2: cannot open shared object file')"}
  - {id: other-library, python: "raise ImportError('/a/librocsolver.so.1: cannot open shared object file')"}
  - {id: one-assert, python: "assert not print"}
  - {id: other-assert, python: "assert not len"}
  - {id: one-of-pytest, run: ["${{ python }}", -m, pytest, test_it.py, -k, add]}
  - {id: other-of-pytest, run: ["${{ python }}", -m, pytest, test_it.py, -k, mul]}
  - id: one-test
    junit: {path: one.xml}
    python: open('one.xml', 'w').write('<testsuite><testcase name="a"><failure/></testcase></testsuite>')
  - id: other-test
    junit: {path: other.xml}
    python: open('other.xml', 'w').write('<testsuite><testcase name="b"><failure/></testcase></testsuite>')
"""


@pytest.fixture(scope="module")
def symptoms(tmp_path_factory):
    """By the step's id, as if each were the same step in another run."""
    project = Project(tmp_path_factory.mktemp("symptoms"))
    project.write("test_it.py", "def test_add(): assert 1 == 2\ndef test_mul(): assert 1 == 3")
    report = read_report(project.run(PLAN, "--use-python", sys.executable).out)
    return {step.id: symptoms_of(replace(report, steps=[replace(step, id="check")])) for step in report.red_steps}


def test_numbers_and_paths_do_not_make_another_failure(symptoms):
    assert symptoms["wrong"] == symptoms["wrong-again"] != set()
    assert symptoms["one-library"] == symptoms["its-successor"]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("wrong", "other-text"),
        ("wrong", "other-type"),
        ("exits", "other-line"),
        ("exits", "other-code"),
        ("one-library", "other-library"),
        ("one-assert", "other-assert"),
        ("one-of-pytest", "other-of-pytest"),
        ("one-test", "other-test"),
    ],
)
def test_another_exception_exit_or_test_case_does(symptoms, one, other):
    assert symptoms[one].isdisjoint(symptoms[other])
