"""Fallbacks, `set`, `choices`, and what `with` does to a var."""

import pytest

import planrun
from planrun.pipeline.plans import named_arch

VARS = "vars: {empty: '', a: x, no: false, none: [], list: [1, 2]}\n"


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("vars.a || 'b'", ["x"]),
        ("vars.empty||vars.a", ["x"]),
        ("vars.empty || vars.none || 'it''s || [so'", ["it's || [so"]),
        ("vars.empty || ''", [""]),
        ("vars.no || 'b'", ["false"]),
        ("vars.none || vars.list", ["1", "2"]),
        ("vars.a || env.NOT_YET_KNOWN", ["x"]),
    ],
)
def test_a_reference_falls_back_to_the_first_value_that_is_not_empty(project, expression, words):
    path = project.write("plan.yaml", VARS + 'checks: [{run: [echo, "${{ ' + expression + ' }}"]}]')
    assert planrun.load(path).steps[0].settings["run"] == ["echo", *words]


def test_fallbacks_conditions_and_choices_go_by_the_machine(project):
    project.env |= {"GIVEN": "here", "SPEED": "fsat"}
    outcome = project.run("""
        vars: {none: [], speed: "${{ env.SPEED }}"}
        choices: {speed: [fast, slow]}
        checks:
          - {id: fallback, run: "test ${{ env.ABSENT || 'a; $b' }}-${{ env.GIVEN || 'c' }} = 'a; $b-here'"}
          - {id: set, run: "true", when: {env.GIVEN: {set: true}}}
          - {id: unset, run: "true", when: {env.ABSENT: {set: no}, vars.none: {set: false}}}
          - {id: not-set, run: "true", require: {env.ABSENT: {set: true}}}
          - {id: not-unset, run: "true", when: {env.GIVEN: {set: false}}}
          - {id: choice, run: "echo ${{ vars.speed }}"}
        """)
    assert outcome.statuses == {
        **dict.fromkeys(["fallback", "set", "unset"], "passed"),
        "not-set": "failed",
        "not-unset": "skipped",
        "choice": "error",
    }
    assert "env.ABSENT is empty" in outcome.steps["not-set"]["message"]
    assert "vars.speed cannot be 'fsat'; did you mean 'fast'?" in outcome.steps["choice"]["message"]


@pytest.mark.parametrize("plan", ["linux", "windows", "multiarch"])
@pytest.mark.parametrize(
    ("name", "typed", "meant"),
    [("channel", "nigthly", "nightly"), ("installer", "pipp", "pip"), ("rocm_layout", "perfamily", "per-family")],
)
def test_a_mistyped_var_of_a_shipped_plan_is_told_once(plan, name, typed, meant):
    with pytest.raises(planrun.PlanError) as caught:
        planrun.load(plan, {name: typed})
    [problem] = caught.value.problems
    assert problem.message == f"vars.{name} cannot be '{typed}'; did you mean '{meant}'?"


def test_choices_hold_for_with_and_for_each_item_unless_the_part_is_left_out(project):
    project.write("part.yaml", "{vars: {sizes: [1]}, choices: {sizes: [1, 2]}, steps: [{run: x}]}")
    text = "vars: {use: true}\nchecks: [{include: part.yaml, when: {vars.use: true}, with: {sizes: [2, 3]}}]"
    path = project.write("plan.yaml", text)
    with pytest.raises(planrun.PlanError, match=r"plan.yaml:2:69: vars.sizes cannot be '3'; expected one of: 1, 2"):
        planrun.load(path)
    assert planrun.load(path, {"use": "no"}).steps


@pytest.mark.parametrize(
    ("given", "value"),
    [("yes", "true"), ("On", "true"), ("'${{ vars.n }}'", "true"), ("no", "false")],
)
def test_with_takes_the_truth_values_that_var_does(project, given, value):
    project.write("part.yaml", "{vars: {flag: false, text: a}, steps: [run: ['${{ vars.flag }}', '${{ vars.text }}']]}")
    text = f"vars: {{n: 1}}\nchecks: [{{include: part.yaml, with: {{flag: {given}, text: yes}}}}]"
    assert planrun.load(project.write("plan.yaml", text)).steps[0].settings["run"] == [value, "yes"]


FLAGGED = "{vars: {flag: false}, steps: [{id: a, run: 'true', when: {vars.flag: true}}]}"


@pytest.mark.parametrize("given", ["ture", "''", "[true]", "'${{ vars.typo }}'", "{cases: [value: 2]}"])
def test_a_flag_that_is_no_truth_value_is_refused_in_with(project, given):
    project.write("part.yaml", FLAGGED)
    text = f"vars: {{typo: flase}}\nchecks: [{{include: part.yaml, with: {{flag: {given}}}}}]"
    with pytest.raises(planrun.PlanError, match=r"^\S*plan.yaml:2:\d+: the var flag takes true or false, not [^\n]*$"):
        planrun.load(project.write("plan.yaml", text))


def test_one_from_the_environment_is_refused_when_it_is_read(project):
    project.write("part.yaml", FLAGGED)
    plan = """
        checks:
          - {id: typo, include: part.yaml, with: {flag: "${{ env.TYPO }}"}}
          - {id: unset, include: part.yaml, with: {flag: "${{ env.UNSET }}"}}
          - {id: right, include: part.yaml, with: {flag: "${{ env.UNSET || 'on' }}"}}
        """
    outcome = project.run(plan, env={"TYPO": "ture"})
    assert outcome.statuses == {"typo/a": "error", "unset/a": "error", "right/a": "passed"}


def test_a_part_may_ask_for_yes_or_for_true(project):
    steps = "[{id: a, run: 'true', when: {vars.flag: yes}}, {id: b, run: 'true', when: {vars.flag: true}}]"
    project.write("part.yaml", f"vars: {{flag: false}}\nsteps: {steps}")
    assert project.run("checks: [{include: part.yaml, with: {flag: yes}}]").statuses == {"a": "passed", "b": "passed"}


SETUP = "setup: [{include: 'planrun:parts/setup.yaml', with: {gpu_arch: %s}}]\n"


@pytest.mark.parametrize(("options", "arch"), [((), "gfx1151"), (("--var", "gpu_arch=gfx942"), "gfx942")])
def test_with_names_the_architecture(project, options, arch):
    project.write("plan.yaml", SETUP % "gfx1151")
    outcome = project.planrun("run", "plan.yaml", "--dry-run", "--backend", "rocm", *options)
    assert f"torch[device-{arch}]" in outcome.stdout, outcome


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (SETUP % "gfx1151" + "vars: {gpu_arch: gfx942}", "1:64: a run has one gpu_arch, and it is gfx942 already"),
        (SETUP % "'${{ backend }}'", "1:64: gpu_arch is read before the machine is surveyed"),
        ("vars: {gpu_arch: '${{ backend }}'}\nchecks: [run: x]", "1:18: gpu_arch is read before the machine"),
    ],
)
def test_an_architecture_that_cannot_be_used_is_refused(project, text, error):
    with pytest.raises(planrun.PlanError, match=error):
        planrun.load(project.write("plan.yaml", text))


def test_a_part_that_reads_its_gpu_arch_keeps_it_to_itself(project):
    project.write("part.yaml", "{vars: {gpu_arch: ''}, steps: [run: 'cc ${{ vars.gpu_arch }}']}")
    text = "checks: [{include: part.yaml, matrix: {a: [gfx90a, gfx942]}, with: {gpu_arch: '${{ matrix.a }}'}}]"
    assert named_arch(planrun.load(project.write("plan.yaml", text)), {}, {}) == ""


def test_a_per_family_index_needs_an_architecture(project):
    project.write("plan.yaml", "checks: [{include: 'planrun:parts/rocm.yaml', with: {rocm_layout: per-family}}]")
    outcome = project.planrun("run", "plan.yaml", "--dry-run", "--backend", "cpu")
    assert "vars.family is empty" in outcome.text and "/v2//" not in outcome.text
