"""Programs on a sound torch: they run as they would have, and the verdict says what was checked."""

import importlib.util
import re
import subprocess
import sys

import pytest

from tests.support import Project, need

pytestmark = pytest.mark.slow

# A dispatch mode changes the bits of prod's gradient and of svdvals, and keeps torch.compile from compiling.
VARIED = """
import hashlib, multiprocessing, threading, torch
from torch import nn

digest = hashlib.sha256()
def keep(*tensors):
    for each in tensors:
        digest.update(each.detach().float().numpy().tobytes())

def train(model, *inputs):
    optimizer = torch.optim.AdamW(model.parameters(), foreach=True)
    for _ in range(2):
        result = model(*inputs)
        (result[0] if isinstance(result, tuple) else result).float().square().mean().backward()
        optimizer.step()
    keep(*model.parameters())

torch.manual_seed(0)
layers = nn.Conv2d(3, 32, 3, padding=1), nn.BatchNorm2d(32), nn.ReLU(inplace=True), nn.MaxPool2d(2), nn.Dropout()
train(nn.Sequential(*layers, nn.ConvTranspose2d(32, 8, 4, 2, groups=2), nn.GroupNorm(4, 8)), torch.randn(8, 3, 64, 64))
train(nn.LSTM(16, 24, 2, bidirectional=True), torch.randn(9, 4, 16))
with torch.autocast("cpu"):
    train(nn.TransformerEncoderLayer(32, 4, 64, dropout=0), torch.randn(24, 2, 32))
x = torch.randn(40, 40, requires_grad=True)
keep(*torch.autograd.grad(x.prod(1).sum(), x), torch.linalg.svdvals(x.detach()), *torch.linalg.eigh(x + x.T))
keep(*x.round().topk(5, sorted=False), *torch.native_dropout(x, 0.5, True), torch.rand(3))
keep(torch.func.vmap(torch.func.grad(lambda row: row.sin().sum()))(x))
z = torch.randn(5, dtype=torch.complex64)
z.conj().imag.add_(1)
keep(z.conj().imag * 2, z.imag)
image = torch.rand(1, 3, 120, 640)
keep(nn.functional.interpolate(image, (200, 1066), mode="bilinear"), image.mT.contiguous())
keep(nn.functional.gelu(x - 5), torch.cdist(x, x), (x / 0).nan_to_num(), torch.ones(2).logit(1e-6))
keep(*torch.autograd.grad(torch.cdist(x, x + 1, torch.inf).sum() + torch.pdist(x, torch.inf).sum(), x))
with torch.inference_mode():
    keep(x.sinh())
(thread := threading.Thread(target=lambda: keep(x.cosh()))).start()
thread.join()
print("digest", digest.hexdigest())
"""
OWN_NAN = """
import torch
x = torch.randn(600, 500)
x.masked_fill(x > 1, -torch.inf).softmax(1)
(x.half() * 1e5).sum()
x.log().mm(x.T)
"""
UNSEEN = """
import contextlib, torch, triton
from torch.utils.flop_counter import FlopCounterMode

@torch.library.custom_op("mine::twice", mutates_args=())
def twice(x: torch.Tensor) -> torch.Tensor:
    return 2 * x

@triton.jit
def kernel(pointer):
    pass

@torch.jit.script
def scripted(x):
    return torch.ops.mine.twice(x)

x = scripted(torch.ones(8, 8))
compiled = torch.compile(lambda x: x @ x)
for _ in range(3):
    compiled(twice(x))
with FlopCounterMode(display=False):
    x.exp()
with contextlib.suppress(Exception):  # there is no driver
    kernel[(1,)](x)
torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))
"""
RANKS = """
import torch, torch.distributed as dist
dist.init_process_group("gloo")
x = [torch.sinh, torch.cosh][dist.get_rank()](torch.ones(4))
dist.all_gather_into_tensor(torch.empty(8), x)
for _ in torch.utils.data.DataLoader([x], num_workers=1, collate_fn=lambda rows: rows[0].atan()):
    pass
dist.destroy_process_group()
"""
LONG = """
import resource, torch
model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.LayerNorm(64))
for step in range(10_000):
    model(torch.ones(64, 64) * step).square().mean().backward()
    if step in (999, 9_999):
        print("KiB", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""
PLAN = """
checks:
  - {id: varied, run: python varied.py, crosscheck: true}
  - {id: own-nan, run: python -m own_nan, crosscheck: true}
  - {id: unseen, run: python unseen.py, crosscheck: true}
  - {id: ranks, run: python -m torch.distributed.run --standalone --nproc-per-node 2 ranks.py, crosscheck: true}
  - {id: long, run: python long.py, crosscheck: true}
  - {id: suite, run: python -m pytest test_it.py --junitxml it.xml, junit: {path: it.xml}, crosscheck: true}
  - id: imported-by-a-thread
    crosscheck: true
    python: |
      import threading
      (thread := threading.Thread(target=__import__, args=["torch"])).start()
      thread.join()
      __import__("torch").ones(3).exp()
  - {id: inline, python: "import torch; torch.ones(3).exp()", crosscheck: true}
  - {id: fails, python: "import torch; torch.ones(3).exp() + torch.ones(4)", crosscheck: true}
  - {id: float64, python: "import torch; torch.ones(3, dtype=torch.float64).exp()", crosscheck: true}
  - {id: only-random, python: "import torch; torch.rand(3)", crosscheck: true}
  - {id: isolated, run: python -I -c pass, crosscheck: true}
  - {id: hangs, python: "import time; time.sleep(60)", crosscheck: true, timeout: 1, xfail: it is slow}
"""


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("sound"))
    programs = {"varied": VARIED, "own_nan": OWN_NAN, "unseen": UNSEEN, "ranks": RANKS, "long": LONG}
    programs["test_it"] = "def test_it():\n    import torch\n    assert torch.ones(2).exp().sum() > 5"
    for name, text in programs.items():
        project.write(f"{name}.py", text)
    return project.run_with_torch(PLAN)


def passed_cases(outcome, step):
    assert outcome.statuses[step] == "passed", outcome.steps[step]
    return {case["name"] for case in outcome.steps[step]["cases"] if case["status"] == "passed"}


def test_a_program_computes_the_same_bits_and_raises_no_alarm(outcome):
    alone = subprocess.run([sys.executable, "varied.py"], cwd=outcome.out.parent, capture_output=True, text=True)
    assert alone.stdout.startswith("digest")
    assert alone.stdout.strip() in outcome.log("varied")
    assert "Warning" not in outcome.log("varied").replace(alone.stderr, "")
    checked = {"convolution_backward", "mkldnn_rnn_layer_backward", "_foreach_addcdiv_", "_linalg_eigh", "topk"}
    assert passed_cases(outcome, "varied") >= {*checked, "native_dropout", "sinh", "cosh"}
    reasons = set(re.findall(r"\d+ calls? ([^(]+) \(", outcome.steps["varied"]["message"].partition("unchecked")[2]))
    assert reasons == {"with random draws", "with a largest difference, which rounding chooses"}


def test_a_nan_that_the_cpu_gives_too_is_the_programs_own(outcome):
    assert passed_cases(outcome, "own-nan") >= {"log", "mul", "mm", "_softmax"}
    message = outcome.steps["own-nan"]["message"]
    assert "the first infinity, the program's own, came from mul at own_nan.py:4, at its 1st call" in message
    assert "the first NaN, the program's own, came from log at own_nan.py:5, at its 1st call" in message


def test_what_went_unchecked_is_counted(outcome):
    assert "mm" in passed_cases(outcome, "unseen")  # which a compiled region leaves to torch
    message = outcome.steps["unseen"]["message"]
    assert "3 calls of compiled regions" in message
    assert "3 calls of custom operators (mine.twice)" in message
    assert "1 call of Triton kernels" in message
    assert "1 call on a tensor subclass or under a dispatch mode (exp)" in message


def test_ranks_and_their_children_are_watched(outcome):
    assert passed_cases(outcome, "ranks") >= {"sinh", "cosh", "atan"}


def test_memory_stays_bounded_over_10_000_steps(outcome):
    early, late = map(int, re.findall(r"KiB (\d+)", outcome.log("long")))
    assert outcome.steps["long"]["metrics"]["checked_calls"] > 100_000
    assert late - early < 20_000


def test_a_suite_keeps_its_own_cases(outcome):
    assert passed_cases(outcome, "suite") >= {"test_it.test_it", "exp"}


@pytest.mark.parametrize("step", ["inline", "imported-by-a-thread"])
def test_inline_code_is_watched(outcome, step):
    assert outcome.steps[step]["message"] == "2 operators right, which covers 100% of 2 calls"


def test_a_program_that_fails_is_red_for_its_own_reason(outcome):
    assert outcome.statuses["fails"] == "failed"
    assert outcome.steps["fails"]["message"].startswith("RuntimeError: The size of tensor a (3) must match")


@pytest.mark.parametrize(
    ("step", "why"),
    [
        ("float64", ": torch computed nothing on cpu that float64 could check"),
        ("only-random", "; unchecked: 1 call with random draws (rand)"),
        ("isolated", ": no process was seen to import torch"),
    ],
)
def test_to_have_checked_nothing_is_red(outcome, step, why):
    assert (outcome.statuses[step], outcome.steps[step]["message"]) == ("error", f"nothing was checked{why}")


def test_xfail_does_not_excuse_a_time_out(outcome):
    assert (outcome.statuses["hangs"], outcome.steps["hangs"]["message"]) == ("failed", "timed out after 1 s")


def test_a_pretrained_model_raises_no_alarm(project):
    need(importlib.util.find_spec("transformers"), "needs transformers")
    import huggingface_hub as hub

    try:
        folder = hub.snapshot_download(
            "sentence-transformers/all-MiniLM-L6-v2", allow_patterns=["*.json", "*.safetensors"]
        )
    except OSError as error:
        need(None, f"needs the Hugging Face hub: {error}")
    program = """
        import sys, torch, transformers
        model = transformers.AutoModel.from_pretrained(sys.argv[1])
        tokenizer = transformers.AutoTokenizer.from_pretrained(sys.argv[1])
        texts = ["Which operator is wrong on this machine?", "None, we hope. " * 30, "A black image."]
        inputs, optimizer = tokenizer(texts, padding=True, return_tensors="pt"), torch.optim.AdamW(model.parameters())
        for is_narrow in (False, True):
            with torch.autocast("cpu", enabled=is_narrow):
                model(**inputs).pooler_output.square().mean().backward()
            optimizer.step()
    """
    project.write("tune.py", program)
    words = ["--out", "out", "--backend", "cpu", "--use-python", sys.executable, "--", "python", "tune.py"]
    outcome = project.planrun("crosscheck", *words, folder)
    assert outcome.code == 0
    metrics = outcome.steps["program"]["metrics"]
    assert metrics["checked_calls"] > max(1000, 0.98 * metrics["calls"])
