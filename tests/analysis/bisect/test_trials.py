"""A version is good only if it ran what fails at the bad end."""

import pytest

from planrun.analysis.bisect.trials import Trials
from planrun.results import ChildCase, Status
from tests.diagnosis.support import report, step


def suite(cases):
    """A run of one suite, whose cases are given as "m.a=passed m.b=failed"."""
    cases = [ChildCase(name, Status(status)) for name, status in (case.split("=") for case in cases.split())]
    is_red = any(case.status.is_red for case in cases)
    return report(step("suite", "failed" if is_red else "passed", cases=[*cases, ChildCase("other", Status.PASSED)]))


@pytest.mark.parametrize(
    ("bad", "good", "between", "verdicts"),
    [
        ("m.a=failed", "m.a=passed", "m.a=passed", "good good"),
        ("m.a=failed", "m.a=passed", "m=skipped", "good skipped"),
        ("m.a=failed", "m.a=passed", "m.a=xfailed", "good skipped"),
        ("m.a=failed", "m=skipped", "m.a=passed", "skipped good"),
        ("m.a=failed m.b=failed", "m.a=passed m.b=passed", "m.b=passed", "good skipped"),
        ("m.a=failed m.new=failed", "m.a=passed", "m.a=passed", "good good"),
        ("m=error", "m.a=passed", "m.a=passed", "good good"),
        ("m=error", "m.a=passed", "m=skipped", "good skipped"),
        ("m=error", "m=skipped", "m.a=passed", "skipped good"),
        ("m.a=xpassed", "m.a=xfailed", "m.a=xfailed", "good good"),
    ],
)
def test_what_a_green_run_must_have_run(bad, good, between, verdicts):
    trials = Trials("my-lib", (), 1, None, None, None)
    assert [trials._rating(suite(cases))[0].value for cases in (bad, good, between)] == ["bad", *verdicts.split()]
