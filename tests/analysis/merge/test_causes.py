"""Causes, and what sets the failing hosts apart."""

import pytest

from planrun.analysis.merge.causes import analyse
from planrun.analysis.merge.merged import merge_reports
from planrun.results import Gpu, Hint
from tests.analysis.merge.samples import KFD, report, step


def analysis(*reports):
    return analyse(merge_reports(reports))


def differences(failing, passing):
    """Each argument holds the versions of some hosts."""
    red = [report(f"bad{n}", step("x", "failed", "wrong"), versions=each) for n, each in enumerate(failing)]
    green = [report(f"good{n}", "x", versions=each) for n, each in enumerate(passing)]
    (cause,) = analysis(*red, *green).causes
    return list(map(str, cause.contrasts))


def test_failures_are_grouped_by_diagnosis_or_else_by_symptom():
    advice = [Hint("plan", "", "ask us")]
    causes = analysis(
        report("a", step("solo", "failed", "no image for gfx90a", hints=advice)),
        report("b", step("solo", "failed", "no image for gfx942", hints=advice)),
        report("c", step("mm[n=1]", "failed", "off by 0.25 at 0x7f01")),
        report("d", step("mm[n=2]", "failed", "off by 3e-2 at 0x7fff")),
        *(report(host, step(host, "failed", f"in {host}'s words", hints=[KFD])) for host in "efg"),
    ).causes
    assert [list(cause.runs) for cause in causes] == [["e", "f", "g"], ["c", "d"], ["a"], ["b"]]


def test_a_bare_exit_code_is_not_one_cause():
    last_words = {"n10": "n10: disk 97% full", "n2": "busy\nn2: disk 99% full\n", "n3": "no route to the mirror"}
    reports = (
        report(host, step("x", "failed", "exited with code 1", output=text, bare_exit=True))
        for host, text in last_words.items()
    )
    assert [list(cause.runs) for cause in analysis(*reports).causes] == [["n2", "n10"], ["n3"]]


def test_a_version_that_only_the_failing_hosts_have():
    old, new = ({"driver.amdgpu": version, "package.torch": "2.13"} for version in ("6.8", "6.10"))
    assert differences([old] * 2, [new] * 5) == ["driver.amdgpu is 6.8 (2), and 6.10 (5) where it passed"]
    assert differences([old] * 2, [new] * 9 + [old]) == [
        "driver.amdgpu is 6.8 (2), and 6.10 (9), 6.8 (1) where it passed"
    ]
    assert differences([old] * 2, [new, old] * 3) == []
    assert differences([old], []) == []


def test_a_package_that_is_lacking_or_extra():
    bare, full = {"package.torch": "2.13"}, {"package.torch": "2.13", "package.triton": "3.5"}
    assert differences([bare], [full]) == ["package.triton is not installed (1), and 3.5 (1) where it passed"]
    assert differences([full], [bare]) == ["package.triton is 3.5 (1), and not installed (1) where it passed"]
    assert differences([{}], [full]) == []


def test_what_differs_on_every_host_explains_nothing():
    stamps = [{"tool.built": str(number)} for number in range(10)]
    assert differences(stamps[:2], stamps[2:]) == []


def test_peers_are_those_that_passed_the_same_step():
    (cause,) = analysis(
        report("a", step("x", "failed"), gpu="Radeon 8060S"),
        report("b", "x"),
        report("c", step("x", "skipped"), "y", gpu="Radeon 8060S"),
    ).causes
    assert list(map(str, cause.contrasts)) == ["gpu.model is Radeon 8060S (1), and Instinct MI300X (1) where it passed"]


@pytest.mark.parametrize(
    ("values", "far"),
    [
        ([100, 101, 99, 50], [50]),
        ([100, 100, 100, 95], []),
        ([40, 70, 100, 130, 160], []),
        ([100, 10], []),
        ([0, 0, 0, 7], [7]),
        ([100, 100, 100, float("nan"), 300, 50], [300, 50]),
    ],
)
def test_a_metric_far_from_its_peers(values, far):
    reports = [report(f"n{number}", step("x", metrics={"gbps": value})) for number, value in enumerate(values)]
    slower_model = report("other", step("x", metrics={"gbps": 1}), gpu="Radeon 8060S")
    assert [outlier.value for outlier in analysis(*reports, slower_model).outliers] == far


def test_the_cards_of_all_hosts_are_peers_so_two_hosts_show_a_slow_card():
    def host(name, rates):
        cases = [step(f"x[gpu={card}]", metrics={"gbps": rate}, gpus=["a card"]) for card, rate in enumerate(rates)]
        run = report(name, *cases)
        run.host.gpus = [Gpu(card, "Instinct MI300X", "gfx942") for card in range(len(rates))]
        return run

    [outlier] = analysis(host("n1", [100, 101, 99, 100]), host("n2", [100, 100, 60, 102])).outliers
    assert (outlier.run.name, outlier.step, outlier.value) == ("n2", "x[gpu=2]", 60)
