"""The stand-in wheel's `torch/__init__.py`: the real CPU build, made to take itself for a ROCm build.

Only the device is made up: its tensors are the CPU's. torch's own `_compile_kernel`, hipify and extension build run
as they are, against the stand-in SDK. STANDIN_FAULT stages faults that people have reported.
With STANDIN_SMALL_TORCH, the `torch` step alone gets a torch that imports in no time in the real one's place.
If its value is "always", every program does.
"""

import atexit
import contextlib
import ctypes
import faulthandler
import importlib.util
import json
import os
import sys
import threading
from importlib import metadata
from pathlib import Path
from types import ModuleType, SimpleNamespace

HERE = Path(__file__).parent
BUILD = json.loads((HERE / "build.json").read_text())
FAULT = os.environ.get("STANDIN_FAULT")
SMALL = os.environ.get("STANDIN_SMALL_TORCH")
IS_SMALL = SMALL == "always" or (SMALL and sys.argv[-1].endswith("torch.job.json"))


class SmallTensor(list):
    def to(self, device):
        return on_the_device(SmallTensor)(self)

    def __mul__(self, factor):
        return SmallTensor(value * factor for value in self)

    def __add__(self, term):
        return SmallTensor(value + term for value in self)

    def tolist(self):
        return list(self)


def make_small_torch():
    module = sys.modules["torch"] = ModuleType("torch")
    vars(module).update(
        __file__=__file__,
        __version__=BUILD["version"],
        version=SimpleNamespace(cuda=None, hip=None),
        device=lambda kind, index=0: SimpleNamespace(type=kind, index=index),
        arange=lambda count, dtype: SmallTensor(range(count)),
        float32=None,
        cuda=SimpleNamespace(_utils=SimpleNamespace()),
        backends=SimpleNamespace(cuda=SimpleNamespace()),
        overrides=SimpleNamespace(TorchFunctionMode=contextlib.nullcontext),
    )
    return module


def import_real_torch():
    sys.path.append(BUILD["real_site"])
    if "torch._C" in sys.modules:  # in a fork of steps/preloads/for_racks.py
        return sys.modules["torch"]
    spec = importlib.util.spec_from_file_location("torch", Path(BUILD["real_site"], "torch", "__init__.py"))
    module = sys.modules["torch"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def visible_gpus():
    if BUILD.get("real_runtime"):
        return importlib.import_module("tests.rocm_runtime.device").RuntimeGpus()
    gpus = json.loads(Path(os.environ["STANDIN_MACHINE"], "amd-gpus.json").read_text())
    buses = Path(os.environ["STANDIN_MACHINE"], "amd-buses.json")
    places = json.loads(buses.read_text()) if buses.exists() else [0] * len(gpus)
    gpus = [
        SimpleNamespace(gcnArchName=f"{arch}:xnack-", name=name, pci_domain_id=0, pci_bus_id=bus, pci_device_id=0)
        for (arch, name), bus in zip(gpus, places, strict=True)
    ]
    for mask in ["HIP_VISIBLE_DEVICES"] if os.name == "nt" else ["ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"]:
        if mask in os.environ:
            gpus = [gpus[int(index)] for index in os.environ[mask].split(",") if 0 <= int(index) < len(gpus)]
    return gpus


def built_for():
    prefix = "amd-torch-device-"
    return BUILD["archs"] or [each.name[len(prefix) :] for each in metadata.distributions() if prefix in each.name]


def abort(message):
    print(message, file=sys.stderr, flush=True)
    os.abort()


def on_the_device(function):
    # One GPU without code is enough, whichever is used.
    if any(gpu.gcnArchName.partition(":")[0] not in ARCHS for gpu in GPUS):
        raise RuntimeError("HIP error: device kernel image is invalid")
    if FAULT == "memory fault":
        abort(
            "Memory access fault by GPU node-1 (Agent handle: 0x55d0c0de) on address 0x7f3a00000000. "
            "Reason: Page not present or supervisor privilege."
        )
    return function


def is_available():
    if FAULT == "crash in is_available":
        faulthandler._sigsegv()
    return bool(GPUS)


def device_properties(index=0):
    if FAULT == "names another target":
        return SimpleNamespace(**{**vars(GPUS[index]), "gcnArchName": "gfx906"})
    return GPUS[index]


def is_gpu(value):
    return isinstance(value, (str, torch.device)) and str(value).startswith(("cuda", "xpu"))


def storages(value):
    if isinstance(value, (tuple, list)):
        return [storage for item in value for storage in storages(item)]
    return [value.untyped_storage()] if isinstance(value, torch.Tensor) and value.layout == torch.strided else []


def is_on_gpu(value):
    """Memory is the GPU's if it was sent there, or computed from what was."""
    return any(hasattr(storage, "on_gpu") for storage in storages(value))


def left_on_gpu(result):
    for storage in storages(result):
        storage.on_gpu = True
    return result


def compute(function, args, kwargs):
    result = function(*args, **kwargs)
    if not is_on_gpu(args) or (result is args[0] and function is not torch.Tensor.cpu):
        return result
    if function is torch.Tensor.cpu:
        return result.clone()
    if FAULT == "wrong BLAS" and function in (torch.mm, torch.matmul, torch.Tensor.matmul):
        result[64:] = 0  # the last tile, which is not a whole one
    return left_on_gpu(result)


def pose_as_gpu(device="cuda"):
    class CpuAsGpu(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            kwargs = kwargs or {}
            if function == torch.Tensor.is_cpu.__get__:
                return not is_on_gpu(args)
            if function == torch.Tensor.is_cuda.__get__:
                return True
            # The reference that is really meant for the CPU is in float64.
            if FAULT == "no BLAS kernels" and function is torch.mm and args[0].dtype == torch.float32:
                abort(
                    "rocBLAS error: Cannot read /venv/rocblas/library/TensileLibrary.dat: "
                    f"No such file or directory for GPU arch : {ARCHS[0]}"
                )
            if function is torch.device or not any(map(is_gpu, (*args, *kwargs.values()))):
                return compute(function, args, kwargs)
            args = ["cpu" if is_gpu(value) else value for value in args]
            kwargs = {name: "cpu" if is_gpu(value) else value for name, value in kwargs.items()}
            return left_on_gpu(on_the_device(function)(*args, **kwargs).clone())

    vars(getattr(torch, device)).update(
        is_available=is_available,
        _is_compiled=lambda: True,
        device_count=lambda: len(GPUS),
        current_device=lambda: 0,
        get_device_name=lambda index=0: GPUS[index].name,
        get_device_properties=device_properties,
        get_arch_list=lambda: ARCHS,
        synchronize=lambda device=None: None,
        current_stream=lambda: Stream(),
    )
    torch.backends.cuda.is_built = lambda: device == "cuda"
    # So that an extension's C++ takes the tensors for the GPU's too.
    os.environ["CPPFLAGS"] = f"-include {HERE / 'cpu_as_gpu.h'}"
    CpuAsGpu().__enter__()


class Stream:
    _as_parameter_ = None

    def __enter__(self):
        pass

    def __exit__(self, *error):
        pass


ARCHS, GPUS = built_for(), visible_gpus()
if sys.platform == "linux":
    ctypes.CDLL("libatomic.so.1")  # AMD's libraries link it, and their wheels do not bring it
torch = make_small_torch() if IS_SMALL else import_real_torch()
if BUILD["rocm"]:
    torch.__version__ = type(torch.__version__)(BUILD["version"])
    torch.version.hip, torch.version.rocm = "7.13.26162", BUILD["rocm"]
    pose_as_gpu()
if FAULT == "hang on exit":
    atexit.register(threading.Event().wait)
