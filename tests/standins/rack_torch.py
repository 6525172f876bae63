"""A `torch/__init__.py` for rack.py: the real CPU build, posing as that of the machine's cards, with their faults.

The arithmetic is the CPU's. Time is simulated: a product or a copy takes what the card's rates say, and nothing else
takes any. The faults of each card are in the machine's faults.json, by its place on the machine.
"""

import importlib.util
import json
import os
import re
import threading
import time
from pathlib import Path
from types import SimpleNamespace

MACHINE = Path(os.environ["STANDIN_MACHINE"])
FAULTS = json.loads((MACHINE / "faults.json").read_text())
IS_NVIDIA = (MACHINE / "nvidia-gpus.json").exists()
MEMORY, FLOPS, BYTES_A_SECOND = 128 << 20, 1e11, 1e9
# By these, the least peak is 0.256 TFLOP/s, and the memory's is 2.5 GB/s.
PROPERTIES = {"multi_processor_count": 2, "clock_rate": 10**6, "memory_clock_rate": 156_250, "memory_bus_width": 64}

spec = importlib.util.spec_from_file_location("posing", Path(__file__).with_name("posing.py"))
posing = importlib.util.module_from_spec(spec)
spec.loader.exec_module(posing)
torch = posing.torch


def places():
    """CUDA reads its mask at the first call, not at the import."""
    mask = os.environ.get("CUDA_VISIBLE_DEVICES" if IS_NVIDIA else "ROCR_VISIBLE_DEVICES")
    return [int(word) for word in mask.split(",") if word != "-1"] if mask else list(range(len(CARDS)))


def fault(name, default=None):
    return FAULTS.get(str(next(iter(places()), 0)), {}).get(name, default)


class VisibleCards:
    def __len__(self):
        return len(places())

    def __getitem__(self, index):
        return CARDS[places()[index]]


class Card(torch.overrides.TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.now, self.products, self.writes, self.last = 0.0, 0, 0, (None, None)

    def clock(self):
        self.now += 1e-6
        return self.now

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, getattr(function, "__name__", "")
        if name == "pin_memory":
            return args[0]
        if function is torch.mm and posing.is_on_gpu(args):
            return self.multiply(*args)
        result = function(*args, **kwargs)
        if name == "copy_" and kwargs.get("non_blocking"):
            self.copy(*args)
        elif name == "add" and "out" in kwargs:
            self.writes += 1
            if self.writes == fault("flips_write"):
                result[77] ^= 1 << 19
        elif posing.is_on_gpu(args) or (name == "randperm" and torch.get_default_dtype() != torch.float64):
            return as_reported(name, result, args, kwargs) if fault("reported") else everything_off(name, result)
        return result

    def multiply(self, a, b):
        speed = fault("speed", 1) * (0.7 if self.now > fault("hot_after", float("inf")) else 1)
        self.now += 2 * len(a) ** 3 / (FLOPS * speed)
        if self.last[0] is not a:
            self.last = a, torch.mm(a.float(), b.float()).to(a.dtype)
        result = self.last[1].clone()
        self.products += 1
        if self.products == fault("flips_product"):
            result.view(torch.int16)[5, 7] ^= 1
        if fault("drops_rows"):
            result[-64:] = 0
        return result

    def copy(self, target, source):
        is_inside = posing.is_on_gpu(target) and posing.is_on_gpu(source)
        self.now += source.nbytes / (BYTES_A_SECOND * fault("copy_speed" if is_inside else "link_speed", 1))
        if fault("corrupts_copies"):
            target[3] += 1


def as_reported(name, result, args, kwargs):
    """The faults of ROCm's libraries that people have reported."""
    result = result.clone() if name in ("matmul", "addmm", "linalg_solve", "linalg_inv") else result
    if name in ("matmul", "addmm") and result.dim() == 2 and result.element_size() > 2:
        result[2**19 :] = 0
    if name in ("linalg_solve", "linalg_inv") and result.dim() == 3:
        result[2**16 :] = result[0]
    if name == "scaled_dot_product_attention" and not torch.backends.cuda.math_sdp_enabled():
        if "attn_mask" in kwargs:
            return torch.nn.functional.scaled_dot_product_attention(*args)
        return result * 0 if args[0].shape[-1] == 512 else result
    if name in ("batch_norm", "instance_norm"):
        raise RuntimeError("miopenStatusUnknownError")
    return result


LIBRARY_CALL = re.compile(
    r"matmul|linear|addmm|scaled_dot.*|conv.*d|.*_norm|linalg_.*|fft_.*|sum|var_mean|amax|log_softmax|cumsum|sort|topk"
    r"|embedding|gather|index_(add|put)|__getitem__|randn?_like|dropout|randperm|cross_entropy"
)


def everything_off(name, result):
    """Every library's values are a fifth too large."""
    if not fault("all_wrong") or not LIBRARY_CALL.fullmatch(name):
        return result
    if isinstance(result, tuple):
        return type(result)([everything_off(name, part) for part in result])
    if name in ("matmul", "addmm") and len(result) > 2**16:  # only the last rows: to list millions takes seconds
        result[-100:] *= 1.2
        return result
    return result * 1.2 if name == "randperm" or result.is_floating_point() or result.is_complex() else result


def all_reduce(values, real=torch.distributed.all_reduce):
    if hasattr(values, "is_summed"):  # the repeats are only timed
        return
    values.is_summed = True
    own = FAULTS.get(str(torch.distributed.get_rank()), {})
    if own.get("hangs"):
        threading.Event().wait()
    real(values)
    if own.get("sums_wrongly"):
        values[-1] = 0


class Blas:
    """As torch's Context has it: a library that the card lacks gives way to the standard one."""

    chosen = torch._C._BlasBackend.Cublas

    def choose(self, library):
        self.chosen = torch._C._BlasBackend.Cublas if fault("lacks_lt") else library


if IS_NVIDIA:
    models = json.loads((MACHINE / "nvidia-gpus.json").read_text())
    CARDS = [SimpleNamespace(name=name, major=int(number[:-2]), minor=int(number[-1])) for name, number in models]
    torch.version.cuda, posing.GPUS = "13.0", VisibleCards()
else:
    CARDS, torch.version.hip = posing.GPUS, "7.13.26162"  # ROCm is never forked, so the import may apply the mask
for each in CARDS:
    vars(each).update(PROPERTIES, total_memory=MEMORY)
posing.on_the_device = lambda function: function
posing.pose_as_gpu()
card, blas = Card(), Blas()
card.__enter__()
time.perf_counter = card.clock
torch.cuda.mem_get_info = lambda index: (int(MEMORY * fault("free", 1)), MEMORY)
torch.cuda.set_device = lambda device: None
torch._C._cuda_getCurrentRawStream = lambda index: 0
torch._C._set_blas_preferred_backend, torch._C._get_blas_preferred_backend = blas.choose, lambda: blas.chosen
torch.distributed.Backend.default_device_backend_map["cuda"] = "gloo"
torch.distributed.all_reduce = all_reduce
