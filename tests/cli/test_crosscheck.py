"""The command line of `planrun crosscheck`."""

import json
import sys

import pytest

OPTIONS = ("--out", "out", "--backend", "cpu", "--use-python", sys.executable)


@pytest.mark.portable
def test_the_command_gets_its_words_as_they_are_in_the_current_folder(project):
    project.write("show.py", "import json, sys; print(json.dumps(sys.argv[1:]))")
    words = ["a,b", "${{ vars.x }}", "--out", "--", "", " é \"' ", "$HOME"]
    outcome = project.planrun("crosscheck", *OPTIONS, "--", "python", "show.py", *words)
    assert json.dumps(words) in outcome.log("program")
    assert (outcome.code, outcome.red) == (1, ["program"])  # since nothing was checked


@pytest.mark.parametrize("words", [[], ["--"], ["python", "train.py"], ["python", "--", "train.py"]])
def test_a_command_must_follow_two_dashes(project, words):
    outcome = project.planrun("crosscheck", *OPTIONS, *words)
    assert outcome.code == 2
    assert "then -- and a command, as in `planrun crosscheck -- python train.py`" in outcome.stderr
    assert outcome.red_cases


def test_a_bad_option_is_named(project):
    outcome = project.planrun("crosscheck", *OPTIONS, "--step", "--", "python")
    assert outcome.code == 2
    assert "planrun crosscheck: unrecognized arguments: --step" in outcome.stderr


def test_a_server_cannot_be_crosschecked(project):
    outcome = project.validate("checks: [{id: a, run: serve, crosscheck: true, background: {ready: {port: 1}}}]")
    assert "`crosscheck` judges a command that has ended" in outcome.text


@pytest.mark.slow
@pytest.mark.portable
def test_a_wrong_operator_is_named_on_either_system(project):
    program = """
        import torch
        torch.ones(3).exp()
        torch.matrix_exp(torch.randn(3, 3).half())  # torch really gives NaN
    """
    project.write("my folder/é.py", program)
    outcome = project.planrun("crosscheck", *OPTIONS, "--", "python", "my folder/é.py")
    assert outcome.red_cases == ["program", "program/linalg_matrix_exp"]
    assert "é.py:3, at its 1st call" in outcome.stdout
    assert (outcome.out / "artifacts/linalg_matrix_exp.py").exists()
