"""`planrun bisect` on the shipped plan, over nights such as AMD's index has."""

import re

import pytest

from tests.standins import rocm_index

pytestmark = pytest.mark.slow
BREAKS = "raise RuntimeError('HIP error: invalid device function')\n"
GOOD, FIRST_BAD = "7.14.0a20260802", "10.1.0a20260806"
NIGHTS = {
    GOOD: {},
    FIRST_BAD: {"prelude": BREAKS},
    "10.1.0a20260807": {"prelude": "raise ImportError('librocsolver.so.0: cannot open shared object file')\n"},
    "10.1.0a20260808": {"prelude": BREAKS},
    "10.1.0a20260809": {"prelude": BREAKS},
    "10.1.0a20260810": {"archs": ["gfx942"]},
}


def test_the_first_bad_night_is_found_among_missing_and_broken_ones(lab, user):
    index = rocm_index.Index(user.folder / "whl-next")
    for night, faults in NIGHTS.items():
        rocm_index.add_rocm(index, night, lab.sdk)
        rocm_index.add_torch(index, "2.14.0a0", night, **faults)
        rocm_index.add_torch(index, "2.11.0", night)
    options = ["--package", "torch", "--good", "2026-08-04", "--var", f"index={index.url}", "--install-only"]
    outcome = user.planrun("bisect", "linux", *options, "--var", f"python={lab.python}")
    assert outcome.code == 0, outcome
    assert f"first bad: torch 2.14.0a0+rocm{FIRST_BAD}\nlast good: torch 2.14.0a0+rocm{GOOD}\n" in outcome.stdout
    assert re.search(rf"package.rocm-sdk-core +{GOOD} -> {FIRST_BAD}", outcome.stdout)
    skipped = dict(re.findall(r"a(\d{8}) \(.*\n  skipped  \(.*? s\)  (.*)", outcome.stdout))
    assert skipped.keys() == {"20260810", "20260807"}
    assert "does not provide the extra 'device-gfx1100'" in skipped["20260810"]
    assert skipped["20260807"].startswith("fails in another way")
