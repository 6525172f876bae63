"""Secrets outside a step's output: in errors, ids, conditions and --dry-run."""

import pytest

LONG = "leak" * 40
PART = """
    vars: {token: ""}
    steps:
      - {id: gated, run: "true", when: {vars.token: other}}
      - {id: uses, run: "false ${{ vars.token }}"}
    """
PLAN = """
    secrets: [token, keys, LATE, HANDED_ON]
    vars: {keys: [leak-one, leak-two]}
    checks:
      - {id: first, run: "false"}
      - {include: part.yaml, needs: first}
      - {id: late, include: part.yaml, with: {token: "leak-on-${{ backend }}"}}
      - {run: [echo, "${{ vars.keys }}"], env: {LATE: "${{ env.SOURCE }}"}}
      - {set_env: {set: {HANDED_ON: "${{ env.SOURCE }}-too"}}}
      - {run: "false https://me:leak@$HOST/", matrix: {index: ["https://me:leak@example.invalid"]}}
    """


def all_written(outcome):
    files = [file for file in outcome.out.rglob("*") if file.is_file()]
    return outcome.text + "".join(f"{file.name}\n{file.read_text()}" for file in files)


@pytest.mark.parametrize("command", [["run", "--out", "out", "-j1"], ["run", "--dry-run"], ["list"]])
def test_no_command_shows_a_secret(project, command):
    project.write("part.yaml", PART)
    project.write("plan.yaml", PLAN)
    backend = ["--backend", "cpu"] * (command[0] == "run")
    outcome = project.planrun(*command, "plan.yaml", *backend, "--var", "token=leak-given", env={"SOURCE": "leak-env"})
    assert "[index=https://***@example.invalid]" in outcome.stdout, outcome
    assert "leak" not in all_written(outcome)


@pytest.mark.parametrize(
    ("command", "text"),
    [
        ("list", "env: {HF_TOKEN: leak-81b}\nchecks: [{run: x, tags: leak-81b}]"),
        ("list", "checks: [{run: x, tags: leak-81b, env: {HF_TOKEN: leak-81b}}]"),
        ("list", "checks: [{include: part.yaml, tags: leak-81b, env: {HF_TOKEN: leak-81b}}]"),
        ("validate", "env: {HF_TOKEN: leak-81b}\nchecks: [{run: x, timeout: leak-81b}]"),
        ("validate", "checks: [{run: x, timeout: leak-81b, env: {HF_TOKEN: leak-81b}}]"),
    ],
    ids=range(5),  # an id with the secret would tell it to the redactor, through PYTEST_CURRENT_TEST
)
def test_a_secret_that_is_typed_out_in_env_is_hidden_before_any_step_runs(project, command, text):
    project.write("part.yaml", PART)
    outcome = project.planrun(command, str(project.write("plan.yaml", text)))
    assert "***" in outcome.text
    assert "leak" not in outcome.text


def test_an_error_in_a_part_shows_no_secret(project):
    project.write(
        "part.yaml",
        """
        vars: {hf_token: leak-own-81b, api_token: ""}
        env: {HF_TOKEN: leak-env-81b}
        steps:
          - {run: x, timeout: "${{ vars.hf_token }}"}
          - {run: x, timeout: "${{ vars.api_token }}"}
          - {run: x, timeout: leak-env-81b}
          - {run: x, timeout: leak-step-81b, env: {HF_TOKEN: leak-step-81b}}
          - {run: x, timeout: leak-default-81b}
        """,
    )
    include = "{include: part.yaml, with: {api_token: leak-with-81b}}"
    project.write("plan.yaml", f"vars: {{db_password: leak-default-81b}}\nchecks: [{include}]")
    outcome = project.planrun("validate", "plan.yaml", "--var", "db_password=another")
    assert (outcome.code, outcome.stderr.count("not '***'")) == (2, 5), outcome
    assert "leak" not in outcome.text


@pytest.mark.parametrize("command", [["run", "--out", "out"], ["validate"]])
def test_a_plan_error_shows_no_secret(project, command):
    project.write(
        "plan.yaml",
        f"""
        secrets: [token, own, TOKEN]
        vars: {{token: "", own: leak-own, other: ""}}
        checks:
          - {{run: x, timeout: "${{{{ vars.token }}}}"}}
          - {{run: x, timeout: "${{{{ vars.own }}}}"}}
          - {{run: x, retries: "${{{{ vars.other }}}}"}}
          - {{run: x, timeout: "https://me:leak@example.invalid"}}
          - {{run: x, retries: "https://me:{LONG}@example.invalid"}}
        """,
    )
    given = ["--var", "token=leak-given", "--var", "other=x/leak-env"]
    outcome = project.planrun(*command, "plan.yaml", *given, env={"TOKEN": "leak-env", "GITHUB_ACTIONS": "true"})
    assert (outcome.code, len(outcome.stderr.splitlines())) == (2, 5)
    assert "leak" not in all_written(outcome)


UNLISTED = """
    vars: {hf_token: "", index: "", max_tokens: 131072}
    checks:
      - {id: argument, run: [sh, -c, "exit 1", --token, "${{ env.HF_TOKEN }}"]}
      - {id: traced, run: 'set -x; true -H "Authorization: Bearer $GITHUB_TOKEN"; false ${{ env.DB_PASSWORD }}'}
      - {id: raised, python: "import os; raise KeyError(os.environ['AWS_SECRET_ACCESS_KEY'])"}
      - {id: vars, run: "echo ${{ vars.hf_token }} ${{ vars.index }}; false"}
      - {id: own, env: {WANDB_API_KEY: leak-own}, run: "echo $WANDB_API_KEY; false"}
      - {id: row, matrix: {api_key: [leak-row]}, run: "echo ${{ matrix.api_key }}; false"}
      - {id: login, run: "printf 'le%s\\n' ak-output", outputs: {token: {pattern: '(.+)'}}}
      - {id: logged-in, needs: login, run: "echo ${{ steps.login.token }}; false"}
      - {id: harmless, run: "echo $TOKENIZERS_PARALLELISM $MAX_TOKENS ${{ vars.max_tokens }}"}
    """


@pytest.mark.parametrize("options", [["--out", "out"], ["--dry-run"]])
def test_a_secret_needs_no_listing(project, options):
    names = ("HF_TOKEN", "GITHUB_TOKEN", "DB_PASSWORD", "AWS_SECRET_ACCESS_KEY")
    env = {name: f"leak-{len(name)}" for name in names} | {"TOKENIZERS_PARALLELISM": "false", "MAX_TOKENS": "128"}
    given = ["--var", "hf_token=leak-var", "--var", "index=https://index.example/simple?token=leak-url"]
    outcome = project.planrun(
        "run", project.write("plan.yaml", UNLISTED), "--backend", "cpu", *options, *given, env=env
    )
    assert "leak" not in all_written(outcome)
    assert "https://index.example/simple?token=***" in outcome.stdout
    if "--out" in options:
        assert len(outcome.red) == 7 and "hf_token=***" in outcome.steps["vars"]["repeat"]
        assert outcome.steps["harmless"]["output"] == "false 128 131072"


def test_a_mistyped_option_shows_no_secret(project):
    outcome = project.planrun(
        "run", "plan.yaml", "--vra", "hf_token=leak-var", "--var", "leak-env", env={"MY_PAT": "leak-env"}
    )
    assert outcome.code == 2 and "***" in outcome.stderr and "leak" not in outcome.text


def test_ids_that_differ_only_in_a_secret_stay_apart(project):
    plan = "checks: [{id: a, matrix: {api_key: [leak-one, leak-two]}, run: 'test ${{ matrix.api_key }} = $GOOD'}]"
    for good, statuses in ("leak-one", ["passed", "failed"]), ("leak-two", ["failed", "passed"]):
        outcome = project.run(plan, env={"GOOD": good})
        assert outcome.statuses == dict(zip(["a[api_key=***]", "a[api_key=***2]"], statuses, strict=True))
