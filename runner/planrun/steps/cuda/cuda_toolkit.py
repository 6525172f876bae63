"""`cuda_toolkit`: find a CUDA toolkit that fits torch and the GPU, or install NVIDIA's wheels, and set its paths."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from planrun.backends.cuda import TOOLKIT
from planrun.backends.toolkit import holds_python
from planrun.devicecode.archs import runs_on
from planrun.devicecode.compilers.search import Compiler, version_in
from planrun.engine.context import StepContext, StepView
from planrun.engine.kinds import StepKind
from planrun.errors import StepError, StepFailed
from planrun.host.environment import EnvChange
from planrun.packages.installed import installed_on, torch_build_in
from planrun.plan.fields import field, record
from planrun.steps.environment import venv_state
from planrun.steps.environment.installing import install, request_for

FIRST_CUDA_WITH_NVCC_WHEELS = 13  # the `nvcc` wheel of CUDA 12 holds ptxas alone
NVCC = field("string", "The nvcc to use, and no other.", "/opt/cuda-13.0/bin/nvcc", default="")
_WHEELS = "cuda-toolkit[nvcc,cccl]"  # `nvidia-cuda-nvcc` alone would get the newest nvvm, whose PTX it refuses


class Nvcc(NamedTuple):
    """An nvcc, and the folder that torch must be given for it."""

    root: Path
    path: str
    version: str
    fault: str  # why it does not fit; empty if it does

    def __str__(self) -> str:
        return f"{self.path} {self.fault}"


def run(step: StepContext) -> str:
    search_path = venv_state.search_path(step)
    installed = installed_on(search_path)
    cuda = torch_build_in(search_path, installed.get("torch")).get("cuda", "")  # the `torch` step refuses another build
    major = cuda.partition(".")[0]
    toolkit, unfit = system_toolkit(step, major)
    if toolkit:
        _export(step, toolkit)
        return f"nvcc {toolkit.version} in {toolkit.root}"
    if major and int(major) >= FIRST_CUDA_WITH_NVCC_WHEELS and (venv := venv_state.own_venv(step)):
        _install_wheels(step, venv, installed["cuda-toolkit"].version if "cuda-toolkit" in installed else f"{cuda}.*")
    folders = [folder / "nvidia" for folder in search_path]
    roots = [folder / f"cu{major}" for folder in folders]
    toolkit, unfit_wheels = _first_fitting(step, (str(root / "bin" / "nvcc") for root in roots), major)
    passed_over = "".join(f"; {each}" for each in (*unfit, *unfit_wheels))
    if toolkit:
        _export(step, toolkit)
        _export_libraries(step, toolkit.root / "lib")
        return f"nvcc {toolkit.version} from NVIDIA's wheels{passed_over}"
    # torch asks for CUDA_HOME before it compiles a `kernel` too, though it takes only headers from there.
    headers = [*roots, *(folder / "cuda_runtime" for folder in folders), *(each.root for each in unfit)]
    root = next(filter(_has_headers, headers), step.scratch())
    step.export(EnvChange(set={"CUDA_HOME": str(root)}))
    step.outputs.update(root=str(root), nvcc="", version="")
    return f"no nvcc fits, so CUDA extensions cannot be built{passed_over}"


def system_toolkit(step: StepContext, major: str) -> tuple[Nvcc | None, list[Nvcc]]:
    """Return the machine's first toolkit of this major version that knows the GPU, and those that were passed over."""
    if not (named := step.value["nvcc"]):
        return _first_fitting(step, (each.compiler for each in TOOLKIT.installations(step.env)), major)
    toolkit, unfit = _first_fitting(step, [str(step.path(named)) if os.path.dirname(named) else named], major)
    if not toolkit:
        raise StepFailed(
            str(unfit[0]) if unfit else f"{named} was not found",
            remedy="Install the CUDA toolkit of torch's version and name its nvcc, or name none.",
        )
    return toolkit, []


def _first_fitting(step: StepContext, places: Iterable[str], major: str) -> tuple[Nvcc | None, list[Nvcc]]:
    unfit: dict[Path, Nvcc] = {}
    for nvcc in filter(None, map(step.env.which, places)):
        try:
            toolkit = _examine(step, Path(nvcc), major)
        except StepError as error:
            if step.is_interrupted:
                raise
            toolkit = Nvcc(Path(nvcc).parent.parent, nvcc, "", f"does not run: {error.message}")
        if not toolkit.fault:
            return toolkit, list(unfit.values())
        unfit.setdefault(toolkit.root.resolve(), toolkit)
    return None, list(unfit.values())


def _examine(step: StepContext, found: Path, major: str) -> Nvcc:
    root = _root_of(step, found)
    nvcc = step.env.which(str(root / "bin" / "nvcc")) or str(found)
    version = version_in(Compiler("nvcc", nvcc), step.run([nvcc, "--version"], check=False).stdout)
    fault = ""
    if not version:
        fault = "does not tell its version"
    elif major and version.partition(".")[0] != major:
        fault = f"is of CUDA {version}, not {major}"
    else:
        listing = step.run([nvcc, "--list-gpu-code"], check=False, quiet=True).stdout
        codes = re.findall(r"sm_\w+", listing)  # an old nvcc lists none
        unknown = [arch for arch in step.machine.archs if arch and not any(runs_on(code, arch) for code in codes)]
        if codes and unknown:
            fault = f"is of CUDA {version}, which does not know {unknown[0]}"
    return Nvcc(root, nvcc, version, fault)


def _root_of(step: StepContext, nvcc: Path) -> Path:
    """Find the toolkit's folder. torch takes nvcc's grandparent, which is wrong for a link or a wrapper script."""

    def programs() -> Iterator[Path]:
        yield nvcc.parent
        yield nvcc.resolve().parent
        settings = step.run([nvcc, "--dryrun", "-c", "none.cu"], cwd=step.scratch(), check=False).stderr
        yield from map(Path, re.findall(r"(?m)^#\$ _HERE_=([^\r\n]+)", settings))

    roots = (folder.parent for folder in programs() if step.env.which(str(folder.parent / "bin" / "nvcc")))
    return next(filter(_has_headers, roots), nvcc.parent.parent)


def _has_headers(root: Path) -> bool:
    return os.path.isfile(root / "include" / "cuda_runtime.h")


def _install_wheels(step: StepContext, venv: Path, version: str) -> None:
    """Install the compiler of torch's own release, since CCCL refuses any other."""
    request = request_for(step, {"packages": [f"{_WHEELS}=={version}"]}, venv)
    with venv_state.changing(step):
        install(step, request, venv, step.value["installer"]).check()


def _export(step: StepContext, toolkit: Nvcc) -> None:
    programs = toolkit.root / "bin"
    first = [] if holds_python(programs) else [str(programs)]
    homes = dict.fromkeys(TOOLKIT.variables, str(toolkit.root))
    step.export(EnvChange(set=homes, prepend={"PATH": first}))
    step.outputs.update(root=str(toolkit.root), nvcc=toolkit.path, version=toolkit.version)


def _export_libraries(step: StepContext, libraries: Path) -> None:
    """Let linkers find the wheels' libraries. There is libcudart.so.13 but no libcudart.so, and no lib64."""
    if step.os == "windows":
        return
    links = step.scratch() / "lib"
    links.mkdir()
    for name, library in {path.name.partition(".so.")[0]: path for path in libraries.glob("lib*.so.*")}.items():
        (links / f"{name}.so").symlink_to(library)
    folders = [str(links), str(libraries)]
    step.export(EnvChange(prepend={"LIBRARY_PATH": folders, "CMAKE_LIBRARY_PATH": folders}))


def preview(step: StepView) -> Iterator[str]:
    yield "# look for an nvcc that fits torch and the GPU"
    if not step.use_python and not step.value["nvcc"]:
        yield f"# if there is none, and torch is of CUDA {FIRST_CUDA_WITH_NVCC_WHEELS} or later, install {_WHEELS}"


KIND = StepKind(
    "cuda_toolkit",
    record(
        "Find a CUDA toolkit of torch's major version that knows the GPU, and set `CUDA_HOME` for later steps. If the "
        "machine has none, install NVIDIA's compiler wheels into the venv. If there are none of those either, the "
        "output `nvcc` is empty, and `kernel` steps still work.",
        {},
        {
            "nvcc": NVCC,
            "installer": field("string", "As in `pip`.", "pip", enum=["auto", "uv", "pip", ""], default="auto"),
        },
    ),
    run,
    preview=preview,
    outputs=("root", "nvcc", "version"),
    prepares=True,
)
