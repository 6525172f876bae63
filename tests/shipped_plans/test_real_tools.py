"""Debian's real hipcc and rocminfo, through the shipped probes, on a machine that has no AMD GPU."""

import os
import shutil

import pytest

from tests.shipped_plans.outcomes import the_red_line
from tests.standins.machine import StandInMachine
from tests.support import need

pytestmark = pytest.mark.slow


@pytest.mark.skipif(os.path.exists("/dev/kfd"), reason="this machine has an AMD GPU")
def test_hipcc_passes_and_rocminfo_fails(project):
    need(shutil.which("hipcc") and shutil.which("rocminfo"), "hipcc and rocminfo")
    StandInMachine(project.folder / "machine").add_amd("gfx90a").attach(project)
    outcome = project.run_with_torch(
        'setup: [{include: "planrun:parts/rocm.yaml"}]\nchecks: [{run: "true"}]', backend="rocm"
    )
    assert "The ROCm runtime finds no GPU" in the_red_line(outcome, "rocminfo")
    assert "ROCk module is NOT loaded" in outcome.log("rocminfo")
    assert outcome.steps["sdk"]["message"].startswith("system ROCm")
    # Left to itself, Debian's hipcc prefers nvcc.
    assert "clang version" in outcome.log("hipcc")
    assert f"HIP version: {outcome.report['versions']['tool.hipcc']}" in outcome.log("hipcc")
