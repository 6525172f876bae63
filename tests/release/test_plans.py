import json

import jsonschema
import pytest
import yaml

import planrun
from tests.release.surface import STORED, schema_keys, stored

SETUP_VARS = "torch=2.12.0 index=https://mirror.example/simple gpu_arch=gfx942 python=3.12 installer=pip channel=rc"
SETUP_VARS += " rocm=7.1.0 rocm_layout=per-family rocm_devices=device-gfx1100 nvcc=nvcc"
KERNEL_CHECKS = "add-one-jit add-one-extension matmul-jit matmul-extension"
# The vars that the docs show, and the ids of checks, on which users' CI history hangs.
SHIPPED = {
    "linux": ("thorough=true", f"{KERNEL_CHECKS} tutorial-extension"),
    "windows": ("thorough=true visual_studio=2022 toolset=14.44", f"{KERNEL_CHECKS} tutorial-extension"),
    "multiarch": (
        "optional=false cdna_archs=gfx90a amd_archs=gfx942 nvidia_archs=sm_90 aoti_archs=gfx942",
        "compile-for-this-gpu compile-hipcc[output=device] compile-hiprtc compile-nvcc[output=shared] compile-spirv "
        "hipify-add-one aoti[mode=package] aoti-embedded[mode=cpp_only]",
    ),
    "health": ("burn=1s collectives=true", "state memory compute-products bandwidth-copies collective-all-reduce"),
}


@pytest.mark.parametrize("phase", ["setup", "checks", "teardown", "steps"])
def test_the_schema_keeps_every_key_choice_and_default(project, phase):
    now = schema_keys(json.loads(project.planrun("schema").stdout))
    for written, facts in stored("keys.json").items():
        key = written.replace("STEP", phase)
        assert key in now
        assert set(facts.get("enum", ())) <= set(now[key].get("enum", ())), key
        assert "default" not in facts or now[key].get("default") == facts["default"], key


def test_a_plan_with_every_key_is_still_valid(project):
    outcome = project.planrun("validate", "every-key.yaml")
    assert outcome.code == 0, outcome


@pytest.mark.parametrize("name", ["nightly.yaml", "parts/greet.yaml"])
def test_an_editor_still_accepts_a_released_plan(project, name):
    validator = jsonschema.Draft202012Validator(json.loads(project.planrun("schema").stdout))
    assert not list(validator.iter_errors(yaml.safe_load((STORED / "plans" / name).read_text())))


def test_the_language_keeps_its_meaning(project):
    outcome = project.planrun("run", "language.yaml", "--backend", "cpu", "--out", "out", "--var", "sizes=2,3")
    assert {
        name: step["outputs"]["said"] for name, step in outcome.steps.items() if "said" in step.get("outputs", ())
    } == {
        "scalars": "3.10 yes NO 1e-3 010 on",
        "facts": "linux cpu 0 c++",
        "splice": "2 3 ${{ kept }}",
        "one-word[text=odd]": "<a;  $b>",
        "size[n=2]": "22",
        "size[n=3]": "33",
        "same-row[n=2]": "22",
        "same-row[n=3]": "33",
        "named-row": "22",
        "greet/say[who=you]": "hello you!",
    }
    assert {name: status for name, status in outcome.statuses.items() if status != "passed"} == {
        **dict.fromkeys(["when", "unless", "optional"], "skipped"),
        **dict.fromkeys(["require", "first-fault"], "failed"),
        "after-failed": "blocked",
    }
    assert {"setup-set_env-1", "run-19", "after-skipped", "in-range", "bye"} <= set(outcome.steps)
    assert outcome.steps["metric"]["metrics"] == {"last": 0.0009, "least": 0.0005}
    assert "hunter2" not in outcome.log("secret")


def test_a_hint_file_with_every_key_still_gives_its_hints(project):
    outcome = project.run("""
        hints: hints.yaml
        checks:
          - {id: match, run: "echo 'WARNING FlexNet error -15: solver cannot connect'; echo cannot connect; false"}
          - {id: with, run: echo No licence; false}
          - {id: unless, run: "echo No licence for solver, retrying; false"}
          - {id: except-kind, python: "exit('No licence for solver')"}
          - {id: replaced, run: echo No space left on device; false}
          - {id: disabled, run: "echo \\"ModuleNotFoundError: No module named 'pkg_resources'\\"; false"}
    """)
    hints = {name: {hint["id"]: hint for hint in step["hints"]} for name, step in outcome.steps.items()}
    assert [name for name in hints if "licence-server-down" in hints[name]] == ["match"]
    assert (
        hints["match"]["licence-server-down"].items()
        >= {
            "cause": "The licence server does not answer.",
            "remedy": "Restart lmgrd.",
            "source": "https://wiki.example/licences",
        }.items()
    )
    assert "symptom" not in hints["match"]
    assert hints["replaced"]["disk-full"]["remedy"] == "Clean it."
    assert "pkg-resources-removed" not in hints["disabled"]


def test_a_default_keeps_its_spelling_and_a_hints_choice_may_be_folded(project):
    project.write("own.yaml", "- id: own\n  match: True\n  cause: c\n  remedy: r\n  backend: >\n    cpu\n")
    outcome = project.run("{hints: own.yaml, vars: {amp: True}, checks: [{id: a, run: 'echo ${{ vars.amp }}; false'}]}")
    assert [hint["evidence"] for hint in outcome.steps["a"]["hints"]] == ["True"], outcome


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_plan_keeps_its_documented_vars_and_its_checks(project, name):
    settings, checks = SHIPPED[name]
    outcome = project.planrun("list", name, *(f"--var={setting}" for setting in f"{SETUP_VARS} {settings}".split()))
    assert outcome.code == 0, outcome
    assert set(checks.split()) <= set(outcome.stdout.split())


@pytest.mark.parametrize("part", ["setup", "checks", "libraries", "libraries/conv", "health", "collectives"])
def test_a_documented_part_can_be_included(project, part):
    assert planrun.load(project.write("plan.yaml", f"checks: [include: 'planrun:parts/{part}.yaml']")).steps


def test_a_glob_picks_a_shipped_check_whatever_cards_it_runs_on(project):
    outcome = project.planrun("run", "linux", "--dry-run", "--backend", "cpu", "-k", "*-jit")
    assert outcome.code == 0 and "add-one-jit" in outcome.stdout and "add-one-extension" not in outcome.stdout, outcome
