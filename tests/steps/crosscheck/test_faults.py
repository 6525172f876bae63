"""A program on a torch whose kernels are wrong."""

import os
import sys

import pytest

from tests.steps.crosscheck.staging import failing_scripts, staging
from tests.support import Project

pytestmark = pytest.mark.slow

PROGRAM = """
import torch
from torch import nn

class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(96)

    def forward(self, x):
        return self.norm(x)

torch.manual_seed(0)
model = nn.ModuleDict({"layers": nn.Sequential(nn.Identity(), Block())})["layers"]
model(torch.randn(4096, 96)).square().sum().backward()
torch.randn(5000, 100).softmax(1)
torch.randn(64, 48) @ torch.randn(48, 32)
for step in range(1, 71):
    (torch.randn(100) + step).tanh()
    x = torch.randn(600, 500)
    x[200, 166] = 77 if step == 57 else 0
    x.erf()
    torch.ones_like(x).addcmul_(x, x)
    q = torch.randn(2, 2, 32, 64, requires_grad=True)
    shift = 4 * (step == 50)
    nn.functional.scaled_dot_product_attention(q + shift, q - shift, q).sum().backward()
    torch.fft.rfft(torch.randn(64) + step)
x.cumsum(-1), x.cumsum(-2)
[row.atan() for row in torch.randn(2, 33)]
print("the end")
"""
ATTENTION = "_scaled_dot_product_flash_attention_for_cpu_backward"
WRONG = {"native_layer_norm_backward", "_softmax", "mm", "tanh", "erf", "addcmul_", ATTENTION}
WRONG |= {"_fft_r2c", "cumsum", "atan"}
FAULTS = ("forward", "backward", "slightly", "late", "late-nan", "in-place", "attention")
FAULTS += ("complex", "other-dim", "misaligned")


def crosscheck(project, program, *faults, options=()):
    project.write("train.py", program)
    words = ["--out", "out", "--backend", "cpu", "--use-python", sys.executable, *options, "--", "python", "train.py"]
    path = os.pathsep.join([staging(project, *faults), project.env["PYTHONPATH"]])
    return project.planrun("crosscheck", *words, env={"PYTHONPATH": path})


@pytest.fixture(scope="module")
def project_with_faults(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("faults"))


@pytest.fixture(scope="module")
def outcome(project_with_faults):
    return crosscheck(project_with_faults, PROGRAM, *FAULTS)


def case(outcome, name):
    found = next(each for each in outcome.steps["program"]["cases"] if each["name"] == name)
    return f"{found['message']}\n{found['details']}"


def test_each_wrong_operator_is_one_red_case_and_no_other_is(outcome):
    assert outcome.code == 1
    assert sorted(outcome.red_cases) == sorted(["program", *(f"program/{name}" for name in WRONG)])
    assert "the end" in outcome.log("program")


def test_the_first_fault_leads_with_its_line_its_module_and_its_smallest_case(outcome):
    assert "FAILED program: native_layer_norm_backward: the weight's gradient is off by up to " in outcome.stdout
    assert "(float32, [4096, 96] and [4096, 1]); also wrong: _softmax, mm" in outcome.stdout
    assert "at:       train.py:10, in 1.norm (LayerNorm), at its 1st call" in outcome.stdout
    assert (
        "smallest: float32, [128, 1]; out/artifacts/native_layer_norm_backward.py needs only torch\n" in outcome.stdout
    )


def test_a_sample_has_the_last_row(outcome):
    assert "smallest: float32, [301, 1];" in case(outcome, "_softmax")


def test_a_fifth_of_a_percent_is_too_much_for_float32(outcome):
    assert "library:  BLAS or oneDNN" in case(outcome, "mm")
    assert "mkldnn.enabled = False` does not help" in case(outcome, "mm")


def test_a_signature_is_checked_again(outcome):
    assert "train.py:18, at its 64th call" in case(outcome, "tanh")


@pytest.mark.parametrize("name", ["erf", "addcmul_"])
def test_one_nan_in_one_call_is_found_and_says_that_it_needs_real_tensors(outcome, name):
    assert "the result holds NaN, where the CPU's is finite" in case(outcome, name)
    assert "at its 57th call" in case(outcome, name)
    assert f"{name}.pt, which holds real tensors" in case(outcome, name)


def test_made_up_data_replaces_the_programs_wherever_it_fails_too(outcome):
    assert {path.stem for path in (outcome.out / "artifacts").glob("*.pt")} == {"erf", "addcmul_"}


def test_attention_has_a_workaround_that_its_reproducer_obeys(outcome, project_with_faults):
    assert "the query's gradient holds NaN" in case(outcome, ATTENTION)
    assert "train.py:25, at its 50th call" in case(outcome, ATTENTION)
    assert "_set_sdp_use_overrideable(False)` works" in case(outcome, ATTENTION)
    script, path = outcome.out / f"artifacts/{ATTENTION}.py", staging(project_with_faults, "attention")
    assert not failing_scripts([script], "torch.backends.cuda.enable_flash_sdp(False)", PYTHONPATH=path)


def test_each_reproducer_fails_with_its_fault_and_passes_without(outcome, project_with_faults):
    scripts = sorted((outcome.out / "artifacts").glob("*.py"))
    assert failing_scripts(scripts, PYTHONPATH=staging(project_with_faults, *FAULTS)) == WRONG
    assert not failing_scripts(scripts)


def test_a_crash_names_the_operator(project):
    outcome = crosscheck(project, "import torch\ntorch.ones(3).exp().cosh()", "crash")
    assert outcome.code == 1
    assert outcome.steps["program"]["message"].endswith(", while it ran cosh")


def test_a_crash_of_a_reference_costs_that_operator_alone(project):
    outcome = crosscheck(project, "import torch\ntorch.ones(3).cosh().exp()", "crash-of-the-reference")
    assert outcome.steps["program"]["message"].endswith("of 3 calls; unchecked: 1 call whose reference failed (cosh)")


def test_a_torch_that_cannot_be_watched_runs_as_it_would_and_is_red(project):
    project.write("torch/__init__.py", "__version__ = '1.13.0'")
    outcome = crosscheck(project, "import torch\nprint('the end')")
    assert "the end" in outcome.log("program")
    assert "torch 1.13.0 cannot be watched (RuntimeError: it is older than 2.9)" in outcome.steps["program"]["message"]


def test_a_fault_that_a_fresh_process_lacks_stays_red_and_says_so(project):
    program = """
        import torch
        from tests.steps.crosscheck.staging import stage
        stage("slightly")
        torch.randn(64, 48) @ torch.randn(48, 32)
        1 / 0
    """
    outcome = crosscheck(project, program)
    assert outcome.red_cases == ["program", "program/mm"]
    assert "it was right each time in a fresh process" in outcome.stdout
    assert outcome.steps["program"]["message"].endswith("); the program did not end well either")
