"""Task: build a model with AOTInductor in one of three ways, run what was built, and compare with eager."""

from __future__ import annotations

import importlib.util
import os
import re
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch.utils import _pytree as pytree

from ..arguments import dtype_name
from ..compiler_output import copying_output, decode, first_error
from ..device import architecture, as_torch_spells, open_device
from ..judge.mismatch import errors, find_malformed, find_mismatch
from ..judge.precision import sizes_of
from ..protocol import BackendFields, Passed, Task, TaskError, TaskFailed, TaskSkipped

_LEAST_CMAKE = (3, 27)
_COMMENT = re.compile(r"\s*(//|#(?!\s*include))")
_NEEDS_CUDA = re.compile(
    r"(find_package|enable_language)\(\s*CUDA|LANGUAGES\b.*\bCUDA\b|CUDA::|\$\{CUDA|#\s*include\s*[<\"]cuda"
)
# rtol and atol. A compiled graph fuses and reorders sums, so it differs from eager by more than one rounding.
_TOLERANCES = {"float64": 1e-7, "float32": 1e-4, "float16": 1e-2, "bfloat16": 5e-2}
_KERNEL_SUFFIXES = (".hsaco", ".fatbin", ".cubin", ".spv", ".zebin")


class Example(NamedTuple):
    """A model and its inputs, on the device."""

    module: Any
    inputs: tuple[Any, ...]
    device: torch.device

    def fresh_inputs(self) -> tuple[Any, ...]:
        """Copy the inputs, since a model may write to them."""
        return tuple(pytree.tree_map_only(torch.Tensor, torch.clone, self.inputs))


class Built(NamedTuple):
    """The products of a build, and the outputs that they computed."""

    outputs: list[Any]
    product: Path  # what a user would ship
    program: Path  # the library or executable that ran
    kernel_folder: Path


def run(task: Task) -> Passed:
    settings, scratch = task.settings, Path(task.scratch)
    # A cache from an earlier run would let a broken compiler pass.
    os.environ.update(TORCHINDUCTOR_CACHE_DIR=str(scratch / "cache"), TRITON_CACHE_DIR=str(scratch / "triton"))
    device = open_device(task)
    configs = _configs(task)
    if reason := _why_unsupported(task, configs):
        raise TaskSkipped(reason)
    archs = _ask_for_archs(task, architecture(device))
    task.stage("running the model eagerly")
    example = load_example(settings.get("model"), settings["seed"], device)
    with torch.no_grad():
        expected = tensors_in(example.module(*example.fresh_inputs()))
        if not expected:
            raise TaskError("the model returns no tensor, so there is nothing to compare")
        all_tensors = all(isinstance(value, torch.Tensor) for value in example.inputs)
        if settings["mode"] == "standalone" and (len(expected) != 1 or not all_tensors):
            raise TaskError("torch's standalone program takes only tensors, and returns exactly one")
        task.stage("compiling the model")
        build = {"package": _package, "cpp_only": _cpp_only, "standalone": _standalone}[settings["mode"]]
        with torch._inductor.config.patch(configs):
            built = build(task, example)
    error = task.metrics["max_abs_error"] = compare(built.outputs, expected, settings.get("rtol"), settings.get("atol"))
    loose = sorted(file for file in built.kernel_folder.rglob("*") if file.suffix in _KERNEL_SUFFIXES)
    return Passed(
        f"equals eager within {error:.1e}",
        outputs={"path": str(built.product)},
        data={"binaries": list(map(str, [built.program, *loose])), "archs": archs},
    )


def _configs(task: Task) -> dict[str, Any]:
    configs: dict[str, Any] = {"compile_threads": 1}  # a pool of compilers costs more to start than it saves
    if not task.backend.emulated:
        for name in ("emit_multi_arch_kernel", "embed_kernel_binary"):
            configs[f"aot_inductor.{name}"] = task.settings[name]
    if task.settings["mode"] == "cpp_only":
        configs["aot_inductor.package_cpp_only"] = True
    if task.settings["mode"] == "standalone":
        configs["test_configs.use_libtorch"] = True  # the other choice, TorchStandalone, is in no wheel
    return configs


def _why_unsupported(task: Task, configs: dict[str, Any]) -> str | None:
    """Return why this torch cannot do the build, or None. AMD backports features, so this ignores the version."""
    from torch._inductor import config

    release, mode = f"torch {torch.__version__}", task.settings["mode"]
    known = config.get_config_copy()
    if missing := [name for name in configs if name not in known]:
        return f"{release} has no {missing[0]}"
    if mode == "standalone" and not hasattr(_export_package_type(), "_compiled_and_package"):
        return f"{release} has no standalone exporter"
    multi_arch = configs.get("aot_inductor.emit_multi_arch_kernel")
    if sys.platform == "win32" and (mode != "package" or multi_arch or configs.get("aot_inductor.embed_kernel_binary")):
        return f"on Windows, {release} builds only plain packages: no CMake project, multi-arch or embedded kernels"
    if multi_arch:
        return _why_no_multi_arch(task.backend, release)
    if mode == "standalone" and task.backend.aoti["needed_by_standalone"]:
        return f"on {task.backend.name}, {release} builds a standalone program only with multi-arch kernels"
    return None


def _why_no_multi_arch(backend: BackendFields, release: str) -> str | None:
    if (module := backend.aoti["needs_module"]) and not importlib.util.find_spec(module):
        return f"{release} has no multi-arch kernels for {backend.title}"
    if least := backend.aoti["needs_version"]:
        version = getattr(torch.version, backend.torch_build)
        if [int(part) for part in version.split(".")[: len(least)]] < list(least):
            return f"multi-arch kernels need {backend.title} {'.'.join(map(str, least))}, and {release} has {version}"
    return None


def _export_package_type() -> Any:
    from torch.export import experimental

    return getattr(experimental, "_ExportPackage", None)


def _ask_for_archs(task: Task, own_arch: str) -> list[str]:
    """Tell torch what to build for, and return the architectures that every kernel must then have."""
    if variable := task.backend.arch_variable:
        archs = list(dict.fromkeys([own_arch, *task.settings["archs"]]))
        os.environ[variable] = ";".join(map(as_torch_spells, archs))
        return archs
    portable = task.backend.aoti["portable_arch"]
    return [portable] if portable and task.settings["emit_multi_arch_kernel"] else []


def _compile_and_unpack(task: Task, example: Example) -> tuple[Path, Path]:
    package, unpacked = Path(task.scratch, "model.pt2"), Path(task.scratch, "unpacked")
    exported = torch.export.export(example.module, example.fresh_inputs())
    torch._inductor.aoti_compile_and_package(exported, package_path=str(package))
    with zipfile.ZipFile(package) as archive:
        archive.extractall(unpacked)
    # Move the cache away, so that the run can use only what is in the package.
    os.rename(os.environ["TORCHINDUCTOR_CACHE_DIR"], Path(task.scratch, "used-cache"))
    return package, unpacked


def _package(task: Task, example: Example) -> Built:
    package, unpacked = _compile_and_unpack(task, example)
    task.stage("running the package")
    outputs = torch._inductor.aoti_load_package(str(package))(*example.fresh_inputs())
    library = _the_one(unpacked, "*.pyd" if sys.platform == "win32" else "*.so")
    return Built(tensors_in(outputs), package, library, unpacked)


def _cpp_only(task: Task, example: Example) -> Built:
    _, unpacked = _compile_and_unpack(task, example)
    project = _the_one(unpacked, "CMakeLists.txt").parent
    library = _the_one(build_with_cmake(task, project), "*.so")
    task.stage("running the library")
    device = example.device.type
    runner_type = getattr(torch._C._aoti, f"AOTIModelContainerRunner{device.capitalize()}")
    where = [] if task.backend.emulated else [device, str(project)]
    runner = runner_type(str(library), 1, *where)
    return Built(runner.run(tensors_in(example.fresh_inputs())), library, library, unpacked)


def _standalone(task: Task, example: Example) -> Built:
    project = Path(task.scratch, "project")
    project.mkdir()
    package = _export_package_type()()
    package._exporter("model", example.module)._define_overload("default", lambda *inputs: None)(
        *example.fresh_inputs()
    )
    package._compiled_and_package(str(project / "model.pt2"), standalone=True, package_example_inputs=True)
    program = build_with_cmake(task, project) / "main"
    task.stage("running the standalone program")
    _call([str(program)], "the standalone program", cwd=project)
    saved = project / "output_tensor1.pt"
    if not saved.is_file():
        raise TaskFailed("the standalone program exited with code 0 but saved no result")
    return Built([tensor.detach() for tensor in torch.jit.load(str(saved)).parameters()], program, program, project)


def _the_one(folder: Path, pattern: str) -> Path:
    found = [file for file in folder.rglob(pattern) if "CMakeFiles" not in file.relative_to(folder).parts]
    if len(found) != 1:
        raise TaskFailed(f"the build should have left one {pattern} in {folder}, and left {len(found)}")
    return found[0]


def _small_model() -> tuple[Any, tuple[Any, ...]]:
    # It has weights and several kernels. None is a reduction, whose code depends on the warp size.
    layers = torch.nn.Linear(45, 33), torch.nn.GELU(), torch.nn.Linear(33, 17), torch.nn.Tanh()
    return torch.nn.Sequential(*layers), (torch.randn(67, 45),)


def load_example(file: str | None, seed: int, device: torch.device) -> Example:
    make = _import_make_model(file) if file else _small_model
    torch.manual_seed(seed)
    made = make()
    module, inputs = made if isinstance(made, tuple) and len(made) == 2 else (None, None)
    if not isinstance(module, torch.nn.Module) or not isinstance(inputs, (tuple, list)):
        raise TaskError(f"make_model() in {file} must return a torch.nn.Module and a tuple of its inputs")
    moved = pytree.tree_map_only(torch.Tensor, lambda tensor: tensor.to(device), tuple(inputs))
    return Example(module.to(device).eval(), moved, device)


def _import_make_model(file: str) -> Any:
    spec = importlib.util.spec_from_file_location("planrun_model", file)
    if spec is None or spec.loader is None:
        raise TaskError(f"{file} is not a Python file")
    sys.path.insert(0, os.path.dirname(file))
    sys.dont_write_bytecode = True  # nothing is written beside a plan
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    if not callable(getattr(module, "make_model", None)):
        raise TaskError(f"{file} defines no make_model()")
    return module.make_model


def tensors_in(nested: Any) -> list[Any]:
    return [leaf for leaf in pytree.tree_leaves(nested) if isinstance(leaf, torch.Tensor)]


def compare(built: Sequence[Any], eager: Sequence[Any], rtol: float | None, atol: float | None) -> float:
    """Fail unless the results are within the tolerance of eager's. Return the largest absolute difference."""
    if len(built) != len(eager):
        raise TaskFailed(f"the built model returns {len(built)} tensors, and eager returns {len(eager)}")
    if not any(tensor.numel() for tensor in eager):
        raise TaskFailed("the model's results are empty, so nothing was compared")
    largest = 0.0
    for index, (actual, expected) in enumerate(zip(built, eager, strict=True)):
        name, actual, expected = f"outputs[{index}]", actual.detach().cpu(), expected.detach().cpu()
        if not expected.isfinite().all():
            raise TaskFailed(f"eager's {name} is not finite, so it cannot be a reference")
        if actual.dtype != expected.dtype:
            raise TaskFailed(f"compared with eager, {name} is {dtype_name(actual)}, not {dtype_name(expected)}")
        if actual.shape == expected.shape and not expected.numel():
            continue
        usual = _TOLERANCES.get(dtype_name(expected.real), 0.0)
        allowed = (usual if atol is None else atol) + (usual if rtol is None else rtol) * sizes_of(expected)
        if found := find_malformed(name, actual, expected) or find_mismatch(name, actual, expected, allowed):
            raise TaskFailed(f"compared with eager, {found.summary}", details=found.details)
        largest = max(largest, float(errors(actual, expected).max()))
    return largest


def build_with_cmake(task: Task, project: Path) -> Path:
    """Build a CMake project that AOTInductor wrote, and return the folder that holds the products."""
    from torch.utils import cpp_extension

    if task.backend.is_hip:
        require_no_cuda(project)
    task.stage("building with CMake")
    cmake, folder = _find_cmake(), Path(task.scratch, "build")
    prefixes = filter(None, [os.path.dirname(torch.__file__), cpp_extension.ROCM_HOME])
    configure = [cmake, "-S", str(project), "-B", str(folder), f"-DCMAKE_PREFIX_PATH={';'.join(prefixes)}"]
    if shutil.which("ninja"):
        configure += ["-G", "Ninja"]
    _call(configure, "CMake's configuration", cwd=project)
    _call([cmake, "--build", str(folder), "--parallel", str(max(1, task.cores))], "the CMake build", cwd=project)
    return folder


def require_no_cuda(project: Path) -> None:
    for file in sorted([*project.rglob("CMakeLists.txt"), *project.glob("main.cpp")]):
        for line in decode(file.read_bytes()).splitlines():
            if _NEEDS_CUDA.search(line) and not _COMMENT.match(line):
                raise TaskFailed(
                    f"on ROCm, the generated {file.relative_to(project).as_posix()} needs CUDA: {line.strip()}"
                )


def _find_cmake() -> str:
    remedy = "Install it in the environment under test: `pip: {packages: [cmake>=3.27]}`."
    cmake = shutil.which("cmake", path=os.path.dirname(sys.executable)) or shutil.which("cmake")
    if not cmake:
        raise TaskError("cmake was not found on PATH", remedy=remedy)
    banner = decode(subprocess.run([cmake, "--version"], capture_output=True, check=False).stdout)
    version = re.search(r"version (\d+)\.(\d+)", banner)
    if version and tuple(map(int, version.groups())) < _LEAST_CMAKE:
        raise TaskError(f"{cmake} is {version[0]}, and AOTInductor's projects need 3.27", remedy=remedy)
    return cmake


def _call(argv: Sequence[str], what: str, cwd: Path) -> None:
    print("$", *argv, flush=True)
    with copying_output() as output:
        code = subprocess.run(argv, cwd=cwd, check=False).returncode
    if code:
        ending = f"crashed with signal {-code}" if code < 0 else f"exited with code {code}"
        error = first_error(decode(output))
        raise TaskFailed(f"{what} {ending}: {error}" if error else f"{what} {ending}")
