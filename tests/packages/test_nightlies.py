from datetime import date

import pytest
from packaging.specifiers import SpecifierSet

from planrun.packages.nightlies import Nightly, newest_night, night_of

JUNE, AUGUST, LATER = "7.14.0a20260612", "10.1.0a20260811", "10.1.0a20260812"
# As an installer orders them. The newest torch was last built in June, and the last SDK has no torch yet.
LISTED = {
    "torch": [f"2.12.0+rocm{JUNE}", f"2.11.0+rocm{JUNE}", f"2.11.0+rocm{AUGUST}", "2.10.0+rocm7.13.0"],
    "rocm": [LATER, AUGUST, JUNE, "7.13.0"],
}


@pytest.mark.parametrize(
    ("version", "night"),
    [
        ("2.12.0.dev20260218+rocm7.1", date(2026, 2, 18)),
        ("2.14.0a0+rocm7.10.0a20251124", date(2025, 11, 24)),
        ("7.0.0rc20250903", date(2025, 9, 3)),
        ("10.1.0a20260811+bkc.20260814", date(2026, 8, 11)),
        ("2.13.0+rocm7.13.0", None),
        ("7.13.0rc2", None),
        ("2.32.0.20240712", None),
        ("20231228", None),
        ("1.0.dev20269999", None),
    ],
)
def test_the_night_of_a_version(version, night):
    assert night_of(version) == night


def newest(release, **asked):
    group = {
        "torch": Nightly(f"{release}+rocm{JUNE}", LISTED["torch"], SpecifierSet(asked.get("torch", ""))),
        "rocm": Nightly(JUNE, LISTED["rocm"], SpecifierSet(asked.get("rocm", "")), follows=True),
    }
    night = newest_night(group)
    return night and night.ranges


@pytest.mark.parametrize("asked", [{}, {"torch": "==2.11.0"}, {"rocm": ">=6"}, {"rocm": f"<{LATER}"}])
def test_the_newest_night_is_that_of_the_package_which_pins_the_other(asked):
    assert newest("2.11.0", **asked) == {"torch": f"===2.11.0+rocm{AUGUST}"}


@pytest.mark.parametrize("asked", [{"torch": ">=2.12"}, {"torch": "==2.12.0"}, {"rocm": f"=={JUNE}"}, {"rocm": "<10"}])
def test_a_bound_on_one_package_holds_all_to_its_night(asked):
    assert newest("2.12.0", **asked) is None


@pytest.mark.parametrize(
    ("installed", "later", "pre", "moves"),
    [
        ("2.13.0.dev20260612+cu130", "2.12.0.dev20260811+cu130", False, True),
        ("2.13.0.dev20260612+cu130", "2.12.0.dev20260811+cpu", True, False),
        (f"2.13.0+rocm{JUNE}", f"2.12.0a0+rocm{AUGUST}", False, False),
        (f"2.13.0+rocm{JUNE}", f"2.12.0a0+rocm{AUGUST}", True, True),
        (f"2.13.0+rocm{JUNE}", "not.1a20260811", True, False),
    ],
)
def test_a_later_night_counts_if_it_is_of_the_same_sort(installed, later, pre, moves):
    assert bool(newest_night({"torch": Nightly(installed, [later], SpecifierSet(), pre)})) == moves


def test_a_nights_range_admits_all_its_lines_and_no_other_night():
    listed = [f"{torch}+rocm{rocm}" for torch in ("2.13.0", "2.12.0", "2.11.0") for rocm in (JUNE, AUGUST)]
    listed.remove(f"2.13.0+rocm{AUGUST}")
    night = newest_night({"torch": Nightly(listed[0], listed, SpecifierSet())})
    assert list(SpecifierSet(night.ranges["torch"]).filter(listed)) == [f"2.12.0+rocm{AUGUST}", f"2.11.0+rocm{AUGUST}"]
