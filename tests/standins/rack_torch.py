"""A `torch/__init__.py` for rack.py: the real CPU build, posing as that of the machine's cards, with their faults.

The arithmetic is the CPU's. Time is simulated: a product or a copy takes what the card's rates say, and nothing else
takes any. The faults of each card are in the machine's faults.json, by its place on the machine.
"""

import importlib.util
import json
import math
import os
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
        if name == "repeat" and posing.is_on_gpu(args) and args[0].nbytes * math.prod(args[1]) > MEMORY:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        result = function(*args, **kwargs)
        if name == "copy_" and kwargs.get("non_blocking"):
            self.copy(*args)
        elif name == "add" and "out" in kwargs:
            self.writes += 1
            if self.writes == fault("flips_write"):
                result[77] ^= 1 << 19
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
torch.cuda.set_per_process_memory_fraction = lambda fraction, device: None
torch.cuda.set_device = lambda device: None
torch._C._cuda_getCurrentRawStream = lambda index: 0
torch._C._set_blas_preferred_backend, torch._C._get_blas_preferred_backend = blas.choose, lambda: blas.chosen
torch.distributed.Backend.default_device_backend_map["cuda"] = "gloo"
torch.distributed.all_reduce = all_reduce
