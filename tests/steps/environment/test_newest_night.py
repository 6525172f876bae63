"""An install of nightlies takes the newest night. One run holds all the cases, each with packages of its own."""

import json
from pathlib import Path

import pytest

from tests.packages.quick_pip import PIP_SERVER
from tests.packages.servers import serve
from tests.packages.wheels import Index, installed, project_without_pip_config, wheel

pytestmark = pytest.mark.slow
JUNE, AUGUST, LATER = "7.14.0a20260612", "10.1.0a20260811", "10.1.0a20260812"  # +rocm7 sorts above +rocm10
# The step's keys, and the night that must be installed. In each, TORCH pins SDK, whose last night has no TORCH.
CASES = {
    "newest": ({"packages": ["TORCH", "SDK>=6"], "pre": True}, AUGUST),
    "by-pip": ({"packages": ["TORCH==2.11.0", "SDK"], "pre": True, "installer": "pip"}, AUGUST),
    "by-files": ({"requirements": "outer.txt"}, AUGUST),
    "brought-along": ({"packages": "app"}, AUGUST),
    "half-published": ({"packages": "TORCH", "pre": True}, AUGUST),
    "with-a-companion": ({"packages": ["TORCH==2.11.0", "vision"], "pre": True}, AUGUST),
    "pinned": ({"packages": f"TORCH==2.11.0+rocm{JUNE}", "pre": True}, JUNE),
    "sdk-pinned": ({"packages": ["TORCH", f"SDK=={JUNE}"], "pre": True}, JUNE),
    "constrained": ({"packages": "TORCH", "constraints": "pins.txt"}, JUNE),
    "pinned-by-a-package": ({"packages": "old-app"}, JUNE),
}


def add_stack(index, case, nights=(JUNE, AUGUST), sdks=(JUNE, AUGUST, LATER), torch="2.11.0"):
    index.add(f"sdk-{case}", *sdks)
    for night in nights:
        index.add(f"torch-{case}", f"{torch}+rocm{night}", requires=[f"sdk-{case}=={night}"])


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    project = project_without_pip_config(tmp_path_factory.mktemp("nights"))
    index = Index(project.folder / "whl")
    for case in CASES.keys() - {"half-published"}:
        add_stack(index, case)
    add_stack(index, "half-published", (JUNE, AUGUST, LATER), (JUNE, AUGUST))
    add_stack(index, "broken", sdks=[JUNE])
    add_stack(index, "with-a-companion", torch="2.12.0")
    for torch in ("2.11.0", "2.12.0"):
        for version in (f"{torch}+rocm{JUNE}", f"{torch}+rocm{AUGUST}"):
            index.add("vision", version, requires=[f"torch-with-a-companion=={version}"])
    index.add("app", "1.0", requires=["torch-brought-along"])
    index.add("old-app", "1.0", requires=[f"torch-pinned-by-a-package==2.11.0+rocm{JUNE}"])
    project.write("pins.txt", f"sdk-constrained=={JUNE}")
    project.write("outer.txt", "--pre\n-r inner.txt")
    project.write("inner.txt", "torch-by-files==2.11.0")
    with serve(project.folder) as server:

        def install(case, keys, name=""):
            keys = json.dumps({**keys, "index_url": f"{server.url}/whl"})
            keys = keys.replace("TORCH", f"torch-{case}").replace("SDK", f"sdk-{case}")
            return {"id": name or case, "pip": json.loads(keys)}

        checks = [install(case, keys) for case, (keys, _) in CASES.items()]
        checks.append({**install("pinned", {"packages": "TORCH", "pre": True}, "named-again"), "needs": "pinned"})
        checks.append(install("broken", {"packages": "TORCH", "pre": True}))
        plan = {"setup": [{"id": "venv", "venv": {}}, PIP_SERVER], "checks": checks}
        outcome = project.run(json.dumps(plan, indent=1))
    outcome.installed = installed(Path(outcome.steps["venv"]["outputs"]["path"]))
    outcome.requests = str(server.requests)
    return outcome


@pytest.mark.parametrize("case", CASES)
def test_the_night_that_is_installed(outcome, case):
    night = CASES[case][1]
    assert outcome.statuses[case] == "passed", outcome.log(case)
    assert (outcome.installed[f"torch-{case}"], outcome.installed[f"sdk-{case}"]) == (f"2.11.0+rocm{night}", night)


def test_an_older_night_does_not_stand_in_for_one_that_cannot_be_installed(outcome):
    assert outcome.red == ["broken"]
    assert "2026-08-11, and it cannot be installed" in outcome.steps["broken"]["hints"][0]["remedy"]


def test_the_stale_night_is_not_downloaded_first(outcome):
    assert f"sdk_newest-{AUGUST}" in outcome.requests
    assert f"sdk_newest-{JUNE}" not in outcome.requests


def test_nothing_warns_and_the_command_is_the_install(outcome):
    assert not outcome.report.get("warnings")
    assert " install " in outcome.steps["pinned-by-a-package"]["command"]


def test_a_reused_venv_follows_the_nights_in_a_folder(tmp_path):
    project = project_without_pip_config(tmp_path)
    plan = "setup: [venv: {}]\nchecks: [{id: pip, pip: {packages: flame, find_links: wheels}}]"
    for version in ("2.13.0.dev20260612", "2.12.0.dev20260811"):
        wheel(tmp_path / "wheels", "flame", version)
        outcome = project.run(plan, "--reuse", env={"PIP_NO_INDEX": "1"})
    assert outcome.steps["pip"]["message"] == "flame 2.12.0.dev20260811 (was 2.13.0.dev20260612)"
