"""Each way to get a plan wrong names its place and its cause."""

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import planrun

CHECK = "checks:\n  - run: x\n"
BAD = {
    CHECK + "    timout: 3": "3:5: unknown key 'timout'; did you mean 'timeout'?",
    CHECK + "    run: y": "3:5: duplicate key 'run'; the first is on line 2",
    "checks:\n\t- run: x": "2:1: a tab",
    CHECK + "\ttimeout: 3": "3:1: a tab",
    "checks:\n  - run: x\n\u00a0 - run: y": "3:1: U+00A0 looks like a space",
    "name:\u00a0x\nos: linux\n" + CHECK: "1:6: U+00A0 looks like a space",
    "```yaml\n" + CHECK + "```": "1:1: a Markdown fence",
    "check:\n  - run: x": "1:1: unknown key 'check'; did you mean 'checks'?",
    "checks:\n  - rnu: x": "2:5: unknown key 'rnu'; did you mean 'run'?",
    "checks:\n  - id: a": "2:5: the step has no kind",
    CHECK + "    python: y": "3:5: a step has one kind, but this has 'run' and 'python'",
    "checks:\n  - probe:\n    tool: x": "3:5: 'tool' belongs under 'probe'; indent it",
    "checks:\n  - probe: {args: [a]}": "2:12: the key 'tool' is missing",
    "checks:\n  - probe: {tool: a, version: newest}": "2:31: expected a version range",
    "checks:\n  - echo hi": "2:5: a step is a mapping",
    "checks:\n  run: x": "2:3: expected a list of steps",
    "checks:\n  - run:": "2:9: this must not be empty",
    "checks:\n  - run: []": "2:10: this must not be empty",
    "checks:\n  - run: ! grep x y": "2:10: YAML reads a leading '!' as a tag",
    "checks:\n  - run: echo a: b": "2:16: unexpected ': '",
    'checks:\n  - run: "C:\\Users"': "a backslash starts an escape",
    "checks:\n  - run: [echo, ${{ os }}]": "2:18: inside [] or {} a reference needs quotes",
    "checks:\n  - run: echo ${{ os": "2:10: '${{' is not closed",
    "checks:\n  - run: echo ${{ bakend }}": "2:10: unknown reference 'bakend'; did you mean 'backend'?",
    "vars: {size: 1}\nchecks:\n  - run: echo ${{ vars.sise }}": "3:10: unknown var 'sise'; did you mean 'size'?",
    "checks:\n  - run: echo ${{ matrix.n }}": "2:10: the matrix has no 'n'",
    "vars: {a: [1, 2]}\nchecks:\n  - run: echo ${{ vars.a }}": "3:10: vars.a is a list",
    'vars: {a: "${{ vars.b }}", b: "${{ vars.a }}"}\n' + CHECK: "1:11: vars.a refers to itself",
    "vars: {a: {cases: [{when: {backend: rcom}, value: 1}]}}\n" + CHECK: "backend is never 'rcom'",
    "vars: {a: {cases: [{when: {os: linux}}]}}\n" + CHECK: "1:20: the key 'value' is missing",
    "vars: {t: soon}\n" + CHECK + '    timeout: "${{ vars.t }}"': "4:14: expected a duration",
    CHECK + "    timeout: 0": "3:14: expected a duration above zero",
    CHECK + "    retries: -1": "3:14: expected at least 0",
    CHECK + "    retries: 1.5": "3:14: expected a whole number",
    CHECK + "    xfail: false": "3:12: expected a reason, or nothing if the step is to pass, not 'false'",
    CHECK + "    matrix: {n: [1], include: [{n: 2}]}": "3:22: a matrix has no `include`",
    CHECK + "    needs: [a[n=1]]": "3:14: inside [] or {} the id of a row needs quotes",
    "vars: {code: assert 0}\nchecks:\n  - python: ${{ vars.code }}": "3:5: in Python a reference is a str, never code",
    'os: linux\nchecks:\n  - run: "cat <<EOF\\n  a\\n  EOF\\nfalse"': "3:5: 'EOF' has spaces around it",
    CHECK + "    gpus: some": "3:11: expected a number, all, each, each-alone, each-shared or each-if-several",
    CHECK + "    shell: zsh": "3:12: 'zsh' is not allowed here",
    CHECK + "    env: {A B: 1}": "3:11: expected a variable's name",
    CHECK + "    id: ../up": "3:9: expected an id on one line",
    CHECK + "    when: {backend: rcom}": "3:21: backend is never 'rcom'; did you mean 'rocm'?",
    CHECK + "    when: {os: [linux, macos]}": "3:24: os is never 'macos'",
    CHECK + "    when: {backend: '!=cpu'}": "to negate, use `unless`",
    CHECK + "    when: {gpu.count: many}": "gpu.count is never 'many'",
    CHECK + "    when: {gpu.ark: x}": "3:12: unknown reference 'gpu.ark'",
    CHECK + "    when: backend == rocm": "3:11: a condition is a mapping",
    CHECK + "    when: {}": "3:11: this condition is empty",
    CHECK + "    when: {env.A: {sett: true}}": "3:20: unknown key 'sett'; did you mean 'set'?",
    CHECK + "    when: {env.A: {set: very}}": "3:25: expected true or false, not 'very'",
    CHECK + "    when: {env.A: [[a]]}": "3:20: expected a literal, a glob or a version range, not a list",
    'checks:\n  - run: echo ${{ env.A || "b" }}': "2:10: each side of '||' is a reference, or text in single quotes",
    "checks:\n  - run: echo ${{ env.A || }}": "2:10: each side of '||'",
    "checks:\n  - run: echo ${{ os || vars.nope }}": "2:10: unknown var 'nope'",
    "vars: {size: big}\nchoices: {sise: [big]}\n" + CHECK: "2:11: unknown var 'sise'; did you mean 'size'?",
    "vars: {size: big}\nchoices: {size: []}\n" + CHECK: "2:17: this must not be empty",
    "vars: {size: bgi}\nchoices: {size: [big]}\n" + CHECK: "1:14: vars.size cannot be 'bgi'; did you mean 'big'?",
    "vars: {a: {cases: [{value: 1}], else: 2}}\n" + CHECK: "1:33: unknown key 'else'",
    "vars: {a b: 1}\n" + CHECK: "1:8: expected a name of letters",
    "vars: [a]\n" + CHECK: "1:7: expected a mapping, not a list",
    CHECK + '    id: "a\\n"': "3:9: expected an id on one line",
    CHECK + '    expect: {fils: a, exit_code: "${{ env.A }}"}': "3:14: unknown key 'fils'",
    CHECK + "    needs: [nobody]": "3:12: unknown step 'nobody'",
    CHECK + "    matrix: {n: []}": "3:17: this must not be empty",
    CHECK + "    matrix: {n: [1, 1]}": "its matrix repeats a value",
    CHECK + '    matrix: {n: "${{ env.N }}"}': "'matrix' is fixed when the plan loads",
    CHECK + "    expect: {stdout: {matches: '('}}": "3:32: invalid regular expression",
    CHECK + "    expect: {stdout: {contains: ''}}": "this must not be empty",
    CHECK + "    expect: {stdout: {contains: }}": "this must not be empty",
    CHECK + "    expect: {stdout: {contain: a}}": "did you mean 'contains'?",
    CHECK + "    expect: {}\n    background: {ready: {port: 1}}": "cannot go with `background`",
    "checks:\n  - {run: [a], checked: false}": "write a string, or drop `checked`",
    "checks:\n  - {run: [a], shell: bash}": "a list is run with no shell",
    "checks:\n  - {id: a, run: x}\n  - {id: a, run: y}": "3:5: duplicate id 'a'; the first is at",
    "checks:\n  - {id: a, run: x, needs: b}\n  - {id: b, run: y, needs: a}": "a cycle in `needs`: a -> b -> a",
    "setup:\n  - {run: x, needs: b}\nchecks:\n  - {id: b, run: y}": "2:21: a cycle",
    "checks:\n  - {id: a, run: x, matrix: {n: [1]}}\n  - {run: y, needs: 'a[n=2]'}": "'a' has no such row",
    "checks:\n  - {id: a, probe: {tool: x}}\n  - run: echo ${{ steps.a.path }}": "'a' does not come before",
    "setup:\n  - {id: a, probe: {tool: x}}\nchecks:\n  - run: echo ${{ steps.a.pth }}": "did you mean 'path'?",
    "setup:\n  - {id: a, probe: {tool: x}, matrix: {n: [1, 2]}}\nchecks:\n  - run: echo ${{ steps.a.path }}": "several",
    "os: linux\nchecks:\n  - run: echo $(( ${{ os }} ))": "3:5: bash cannot take a reference in arithmetic",
    "checks:\n  - python: import ${{ os }}": "put it in `env`",
    "checks:\n  - include: nowhere.yaml": "2:14: there is no file 'nowhere.yaml'",
    "checks:\n  - include: plan.yaml": "the includes go in a circle",
    "checks:\n  - {include: 'planrun:parts/checks.yaml', with: {thorugh: 1}}": "did you mean 'thorough'?",
    "checks:\n  - *nowhere": "2:5: no anchor '&nowhere'",
    "checks: &a [*a]": "no anchor '&a' ends before this",
    "version: 2\n" + CHECK: "1:10: '2' is not allowed here",
    "name: a/b\n" + CHECK: "1:7: expected a name that a folder can have",
    CHECK + "---\n" + CHECK: "4:1: a second YAML document",
    "checks:\n  - run: a\x01b": "2:11: the control character U+0001",
    'checks:\n  - run: "a\\0b"': "cannot hold a NUL",
    "# nothing\n": "1:1: the file is empty",
    "checks: []": "the plan has no steps",
    "steps:\n  - run: x": "this is a part",
    "- run: x": "expected a mapping",
}


def problems_of(tmp_path, text):
    path = tmp_path / "plan.yaml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    with pytest.raises(planrun.PlanError) as error:
        planrun.load(path)
    return [str(problem) for problem in error.value.problems]


@pytest.mark.parametrize("text", BAD, ids=list(BAD.values()))
def test_a_mistake_names_its_place_and_cause(tmp_path, text):
    problems = problems_of(tmp_path, text)
    assert any(BAD[text] in problem and "plan.yaml:" in problem for problem in problems), problems


def test_all_errors_come_at_once_and_nothing_runs(project):
    outcome = project.run("""
        setup:
          - run: touch ran
        checks:
          - {run: x, timout: 1}
          - {run: x, needs: nobody}
          - {run: x, when: {backend: rcom}}
        """)
    assert outcome.code == 2
    assert [line.split(":")[1] for line in outcome.stderr.splitlines()] == ["4", "5", "6"]
    assert outcome.red_cases == ["planrun"]
    assert not (project.folder / "ran").exists()


def test_a_mistake_is_told_once_however_many_steps_it_touches(tmp_path):
    text = "checks:\n  - {id: a, rnu: x}\n  - {run: x, needs: a, matrix: {n: [1, 2, 3]}, retries: few}"
    assert len(problems_of(tmp_path, text)) == 2


def test_a_mistake_in_every_row_of_a_large_matrix_gets_few_suggestions(tmp_path):
    matrix = f"matrix: {{n: {list(range(300))}}}"
    text = f"checks:\n  - {{id: a, run: x, {matrix}}}\n  - {{run: x, {matrix}, needs: 'a[m=${{{{ matrix.n }}}}]'}}"
    problems = problems_of(tmp_path, text)
    assert (len(problems), sum("did you mean" in problem for problem in problems)) == (300, 50)


def test_text_in_a_legacy_encoding_is_refused_where_it_stands(tmp_path):
    assert "2:10: this text is not UTF-8" in problems_of(tmp_path, "checks:\n  - run: echo é".encode("cp1252"))[0]


BOMB = "x-0: &a0 [x, x]\n" + "".join(f"x-{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
DEEP_BY_ALIAS = "x-0: &a0 [x]\n" + "".join(f"x-{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 5000))
DOUBLING = "vars:\n  v0: xx\n" + "".join(
    f"  v{n}: ${{{{vars.v{n - 1}}}}}${{{{vars.v{n - 1}}}}}\n" for n in range(1, 30)
)
WIDE = ", ".join(f"k{n}: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]" for n in range(12))


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("#" * (17 << 20), "16 MiB"),
        ("checks: " + "[" * 100_000, "64 levels"),
        (DEEP_BY_ALIAS, "64 levels"),
        (BOMB, "2,000,000 values"),
        (DOUBLING + "checks:\n  - run: [echo, '${{ vars.v29 }}']", "1,048,576 characters"),
        (CHECK + f"    matrix: {{{WIDE}}}", "100,000 steps"),
    ],
    ids=["size", "nesting", "nesting by aliases", "aliases", "vars", "matrix"],
)
def test_limits(tmp_path, text, limit):
    assert f"limit of {limit}" in problems_of(tmp_path, text)[0]


@pytest.mark.slow
@pytest.mark.parametrize(("depth", "width", "limit"), [(20, 1, "limit of 16"), (8, 10, "5,000 includes")])
def test_limits_on_includes(tmp_path, depth, width, limit):
    for level in range(depth):
        (tmp_path / f"{level}.yaml").write_text("steps:\n" + f"  - include: {level + 1}.yaml\n" * width)
    (tmp_path / f"{depth}.yaml").write_text("steps:\n  - run: x\n")
    assert limit in problems_of(tmp_path, "checks:\n  - include: 0.yaml")[0]


KEYS = "id run python probe tool needs when unless matrix env expect stdout contains metrics include with gpus tags"
KEYS += " outputs pattern junit path xfail background ready port set_env set prepend cases value timeout backend n"
SCALARS = ["", "a", "1", "-1", "true", "null", "a[n=1]", "${{ vars.a }}", "${{ matrix.n }}", "${{ steps.a.b }}", ">=1"]
SCALARS += ["${{ env.A }}", "${{ vars.a || 'b' }}"]
TREES = st.recursive(
    st.sampled_from(SCALARS) | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=3),
    max_leaves=10,
)


@given(var=TREES, steps=st.lists(st.dictionaries(st.sampled_from(KEYS.split()), TREES, max_size=3), max_size=8))
def test_any_tree_loads_or_is_a_plan_error(tmp_path, var, steps):
    path = tmp_path / "plan.yaml"
    path.write_text(yaml.safe_dump({"vars": {"a": var}, "checks": [*steps, *({"run": "x", **step} for step in steps)]}))
    try:
        assert planrun.load(path).steps
    except planrun.PlanError as error:
        assert all(problem.position.line >= 1 and problem.message for problem in error.problems)
