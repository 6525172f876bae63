"""`let`, and how the vars of a plan reach its parts."""

import pytest

import planrun

PART = """
    vars: {size: 1}
    let: {twice: "2 * ${{ vars.size }}"}
    steps: [{run: [echo, "${{ vars.twice }}"]}]
    """


def words(project, plan, **overrides):
    project.write("part.yaml", PART)
    return [step.settings["run"][1] for step in planrun.load(project.write("plan.yaml", plan), overrides).steps]


@pytest.mark.parametrize(
    ("keys", "plain", "overridden"),
    [("", "1", "9"), (", vars: inherit", "5", "9"), (", vars: inherit, with: {size: 7}", "7", "7")],
)
def test_a_part_keeps_its_default_unless_its_include_says_otherwise(project, keys, plain, overridden):
    plan = "vars: {size: 5}\nchecks: [{include: part.yaml" + keys + "}, {run: [echo, '${{ vars.size }}']}]"
    assert words(project, plan) == [f"2 * {plain}", "5"]
    assert words(project, plan, size="9") == [f"2 * {overridden}", "9"]


def test_a_part_sees_the_nearest_var_that_it_does_not_declare(project):
    project.write("inner.yaml", "steps: [{when: {vars.on: true}, run: [echo, '${{ vars.a }}${{ vars.b }}']}]")
    project.write("outer.yaml", "{let: {b: y}, steps: [include: inner.yaml]}")
    plan = "vars: {a: x, b: '-', on: true}\nchecks: [include: outer.yaml, run: [echo, '${{ vars.b }}']]"
    assert words(project, plan) == ["xy", "-"]
    assert words(project, plan, a="z", b="+") == ["zy", "+"]


def test_inheriting_takes_only_what_the_including_file_declares(project):
    project.write("outer.yaml", "steps: [{include: part.yaml, vars: inherit}]")
    plan = "vars: {size: 5}\nchecks: [include: outer.yaml, run: [echo, '${{ vars.size }}']]"
    assert words(project, plan) == ["2 * 1", "5"]


@pytest.mark.parametrize(
    "plan",
    [
        "vars: {size: 1}\nchecks: [include: part.yaml]",
        "vars: {gpu_arch: gfx942, n: [a]}\nchecks: [{include: part.yaml, vars: inherit, matrix: {n: '${{ vars.n }}'}}]",
    ],
)
def test_a_var_that_loses_nothing_may_go_unused(project, plan):
    assert words(project, plan) == ["2 * 1"]


ERRORS = {
    "vars: {sise: 5}\nchecks: [{include: part.yaml, vars: inherit}]": "1:14: nothing uses vars.sise; .* 'size'",
    "vars: {size: 5}\nchecks: [include: part.yaml]": "1:14: nothing uses vars.size, .*part.yaml:1:14.*`vars: inherit`",
    "vars: {twice: 5}\nchecks: [include: part.yaml]": "1:15: nothing uses vars.twice, .*part.yaml:2:14; delete this",
    "vars: {size: 5}\nchecks: [{include: part.yaml, vars: inherit, with: {size: 1}}]": "1:14: .*:2:59; delete this",
    "checks: [{include: part.yaml, vars: {size: 5}}]": r"1:37: expected the word inherit \(values go under `with`\)",
    "checks: [{include: part.yaml, with: {twice: 5}}]": "1:38: part.yaml derives 'twice' by `let`.*; it offers size",
    "checks: [include: part.yaml, run: '${{ vars.twice }}']": "1:35: unknown var 'twice'",
    "vars: {a: 1}\nlet: {a: 2}\nchecks: [run: x]": "2:7: 'a' is in `vars` already",
    "let: {a: '${{ vars.b }}', b: '${{ vars.a }}'}\nchecks: [run: x]": "1:10: vars.a refers to itself",
    "let: {a: [&a '${{ vars.a }}', *a]}\nchecks: [run: [*a]]": "1:10: vars.a refers to itself",
    "let: {a: '${{ vars.b }}'}\nchecks: [run: x]": "1:10: unknown var 'b'",
    "let: {a: z}\nchoices: {a: [x, y]}\nchecks: [run: x]": "1:10: vars.a cannot be 'z'",
    "let: {a: true}\nchecks: [{run: x, when: {vars.a: ture}}]": "2:34: vars.a is true or false",
    "let: {abc: 1}\nchecks: [run: '${{ let.abc }}']": "2:15: unknown reference 'let.abc'; did you mean 'vars.abc'",
    "vars: {channel: stabel}\nsetup: [{include: 'planrun:parts/setup.yaml', vars: inherit}]": "1:17: .* be 'stabel'",
}


@pytest.mark.parametrize("plan", ERRORS)
def test_a_mistake_is_told_at_its_place(project, plan):
    with pytest.raises(planrun.PlanError, match=f"plan.yaml:{ERRORS[plan]}"):
        words(project, plan)


def test_var_cannot_set_a_derived_value(project):
    with pytest.raises(planrun.UsageError, match=r"derived by `let` at \S*part.yaml:2:14; plan.yaml offers size$"):
        words(project, "checks: [include: part.yaml]", twice="3")


def test_list_names_what_var_can_set(project):
    project.write("part.yaml", PART)
    outcome = project.planrun("list", project.write("plan.yaml", "vars: {own: 1}\nchecks: [include: part.yaml]"))
    assert outcome.stderr == "for --var, plan.yaml offers own, size\n" and len(outcome.stdout.splitlines()) == 1


def test_outside_text_stays_text_through_let_and_a_part(project):
    project.write("part.yaml", "{let: {call: 'abs(${{ vars.n }})'}, steps: [function: {call: '${{ vars.call }}'}]}")
    path = project.write("plan.yaml", "vars: {n: 1 + 1}\nchecks: [include: part.yaml]")
    assert planrun.load(path).steps[0].settings["function"]["call"] == "abs(1 + 1)"
    with pytest.raises(planrun.PlanError, match="would be run as Python"):
        planrun.load(path, {"n": "1 + 1"})


def test_a_derived_secret_is_hidden_in_the_parts_that_see_it(project):
    project.write("inner.yaml", "steps: [{id: say, run: 'echo ${{ vars.api_token }}; false'}]")
    project.write("outer.yaml", "{let: {api_token: 'hunter2-on-${{ backend }}'}, steps: [include: inner.yaml]}")
    outcome = project.run("checks: [include: outer.yaml]")
    assert outcome.red == ["say"] and "hunter2" not in outcome.log("say") + outcome.text


def test_a_part_alone_may_use_what_its_plan_supplies_but_has_no_typo(project):
    step = "{matrix: {n: '${{ vars.ns }}'}, when: {vars.on: true}, run: 'x ${{ matrix.n }} ${{ vars.%s }}'}"
    assert project.validate(f"vars: {{epochs: 1}}\nsteps: [{step % 'epochs'}]").code == 0
    assert "did you mean 'epochs'?" in project.validate(f"vars: {{epochs: 1}}\nsteps: [{step % 'epohcs'}]").text


SETUP = "channel torch gpu_arch index python installer rocm rocm_layout rocm_devices nvcc require_compiler"


@pytest.mark.parametrize(
    ("name", "own"), [("libraries", "effort seed accept"), ("linux", "gpus thorough visual_studio toolset")]
)
def test_a_shipped_plan_offers_only_what_the_docs_show(name, own):
    assert planrun.load(name).open_vars == {*SETUP.split(), *own.split()}
