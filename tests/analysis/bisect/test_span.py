from pathlib import Path

import pytest

from planrun.analysis.bisect.pinning import Offer
from planrun.analysis.bisect.span import read_end, span_between
from planrun.errors import UsageError

NIGHTS = ["7.14.0a20260610", "7.14.0a20260612", "10.1.0a20260811", "10.1.0a20260812"]
OLD_LINE, NEW_LINE = ([f"{torch}+rocm{night}" for night in NIGHTS] for torch in ("2.11.0", "2.14.0a0"))
AMD = [*OLD_LINE, *NEW_LINE, "2.11.0+rocm7.13.0", "2.14.0a0+devrocm10.1.0a20260811", "2.15.0a0+rocm10.1.0a20260812"]
PYTORCH = [f"{public}+rocm7.1" for public in ("2.12.0.dev20260218", "2.12.0.dev20260219", "2.13.0.dev20260221")]
BUMPED = [*NEW_LINE[:2], *(f"2.15.0a0+rocm{night}" for night in NIGHTS[2:])]
COMMITS = ["3.0.0+45fff310c8", "3.1.0+dedb7bdf33", "3.2.0+cf34004b8a"]
RELEASES = ["1.2", "1.9", "1.10rc1", "1.10", "1.11.dev20260101", "2.0a1", "not-a-version"]


def span(listed, good, bad=None, **asked):
    ends = (read_end(flag, written, "torch", Path("out")) for flag, written in (("--good", good), ("--bad", bad)))
    return span_between(*ends, Offer(sorted(listed, reverse=True), [], **asked))


@pytest.mark.parametrize(
    ("listed", "good", "bad", "asked", "expected"),
    [
        (RELEASES, "1.2", None, {}, ["1.2", "1.9", "1.10"]),
        (RELEASES, "v1.9.0", None, {"pre": True}, ["1.9", "1.10rc1", "1.10", "2.0a1"]),
        (RELEASES, "1.2", "1.10rc1", {}, ["1.2", "1.9", "1.10rc1"]),
        (["20250101", "20250301", "20250601"], "20250101", "20250301", {}, ["20250101", "20250301"]),
        (["1+cpu", "2+cu126", "1+cu130", "2+cu130", "3+cu130"], "1+cu130", "3", {}, ["1+cu130", "2+cu130", "3+cu130"]),
        (["1+rocm7.14", "1+rocm10.1"], "1+rocm7.14", None, {}, ["1+rocm7.14", "1+rocm10.1"]),
        (AMD, OLD_LINE[0], None, {}, OLD_LINE),
        (AMD, "2026-06-10", OLD_LINE[2], {}, OLD_LINE[:3]),
        (AMD, "2026-06-10", None, {}, [*NEW_LINE, AMD[-1]]),
        ([*OLD_LINE, *BUMPED], "2026-06-10", None, {}, BUMPED),
        ([*OLD_LINE, *BUMPED], BUMPED[0], BUMPED[-1], {}, BUMPED),
        (COMMITS, "3.0.0", None, {}, COMMITS),
        (RELEASES, "1.2", "1.11.dev20260101", {}, RELEASES[:5]),
        (["1+cpu", "2+cpu", "1+cu130", "2+cu130"], "1", "2", {"specifier": "==2+cpu"}, ["1+cpu", "2+cpu"]),
        (AMD, "20260610", "2026-08-11", {"specifier": "==2.11.0"}, OLD_LINE[:3]),
        (AMD, "2.11.0", OLD_LINE[1], {}, ["2.11.0+rocm7.13.0", *OLD_LINE[:2]]),
        (NIGHTS, NIGHTS[0], NIGHTS[-1], {}, NIGHTS),
        (PYTORCH, "2.12.0.dev20260218", None, {}, PYTORCH),
        ([*PYTORCH, "2.13.0.dev20260218+rocm7.1"], "2.12.0.dev20260218", None, {}, PYTORCH[:2]),
    ],
)
def test_the_versions_between_two_ends_are_of_one_kind_and_in_the_order_of_their_making(
    listed, good, bad, asked, expected
):
    assert span(listed, good, bad, **asked).versions == expected


def test_a_date_means_the_last_nightly_by_then_and_falls_back_on_earlier_ones():
    found = span(NEW_LINE, "2026-07-01", "2026-12-31")
    assert found.good == [NEW_LINE[1], NEW_LINE[0]]
    assert found.bad == [NEW_LINE[3], NEW_LINE[2]]


@pytest.mark.parametrize(
    ("listed", "good", "bad", "complaint"),
    [
        (RELEASES, "1.10", "1.2", "--good 1.10 is newer than --bad 1.2"),
        (AMD, OLD_LINE[2], OLD_LINE[1], "is newer than"),
        (RELEASES, "1.10", None, "--good 1.10 and the newest are both 1.10"),
        (AMD, "2026-07-01", "2026-07-02", "are both 2.14.0a0.rocm7.14.0a20260612"),
        (RELEASES, "1.3", None, "--good 1.3 is not listed .* nearest to it: 1.2 and 1.9"),
        (AMD, "2026-01-01", None, "before the oldest nightly that is still listed, 2.1"),
        (["1.0", "2.0"], "1.0", "2026-01-01", "--bad 2026-01-01: no listed version has a date"),
        (AMD, OLD_LINE[0], NEW_LINE[3], "two lines of nightlies"),
        (["3+git1a2b3c4d", "3+gitc0ffee12"], "3+git1a2b3c4d", None, "differ only by a commit"),
        (AMD, "2.14.0a0", None, "built on many nights"),
        (AMD, "2026-13-01", None, "--good 2026-13-01 is not a version, a date"),
        (AMD, "", None, "is not a version, a date"),
        (["not-a-version"], "2026-01-01", None, "pip lists no version"),
    ],
)
def test_ends_with_nothing_between_them_are_refused(listed, good, bad, complaint):
    with pytest.raises(UsageError, match=complaint):
        span(listed, good, bad)
