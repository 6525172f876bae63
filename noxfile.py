# /// script
# dependencies = [
#   "filelock>=3.12",
#   "jinja2>=3.1",
#   "jsonschema>=4.18",
#   "junit-xml>=1.9",
#   "msgspec>=0.19",
#   "nox>=2025.2.9",
#   "nvidia-ml-py>=12.550",
#   "packaging>=23",
#   "psutil>=5.9",
#   "pyyaml>=6",
#   "regex>=2024.4.16",
#   "rich>=13",
#   "tree-sitter>=0.25",
#   "tree-sitter-bash>=0.25",
#   "uv>=0.8",
#   "zstandard>=0.22",
# ]
#
# [tool.nox]
# script-venv-backend = "virtualenv"  # with pip, which knows the user's index
# ///
"""`nox -l` lists the sessions. A bare `nox` runs this OS's plan."""

import sys
from pathlib import Path

import nox

sys.path.insert(0, str(Path(__file__).parent / "runner"))
from planrun.host.process import usable_cores
from planrun.nox import register_plans

nox.needs_version = ">=2025.2.9"
nox.options.default_venv_backend = "virtualenv"
nox.options.sessions = ["windows" if sys.platform == "win32" else "linux"]

PYPROJECT = nox.project.load_toml("pyproject.toml")
DEPENDENCIES = PYPROJECT["project"]["dependencies"]
GROUPS = {name: nox.project.dependency_groups(PYPROJECT, name) for name in PYPROJECT["dependency-groups"]}
TORCH = next(name for name in GROUPS["tests"] if name.startswith("torch=="))

register_plans("plans")


@nox.session(reuse_venv=True)
def quick(session: nox.Session) -> None:
    """Run the tests that need no torch, compiler or installer. Arguments after -- go to pytest."""
    session.install(*DEPENDENCIES, *GROUPS["quick"])
    run_pytest(session, "-p", "tests.quick", "-rfE", spare_workers=1)


@nox.session
def tests(session: nox.Session) -> None:
    """Run all of planrun's own tests. Arguments after -- go to pytest."""
    install_with_torch(session)
    run_pytest(session, "--durations", "30", spare_workers=2)


@nox.session
def lint(session: nox.Session) -> None:
    """Check style, types and the layering of imports."""
    session.install(*DEPENDENCIES, *GROUPS["lint"])
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    session.run("lint-imports", env={"PYTHONPATH": "runner"})


@nox.session
def bench(session: nox.Session) -> None:
    """Measure planrun beside its baselines."""
    install_with_torch(session)
    session.run("python", "-m", "benchmarks", *session.posargs, env={"PYTHONPATH": "runner"})


@nox.session(python=False)
def wine(session: nox.Session) -> None:
    """Run the Windows plan and the portable tests under Wine."""
    session.run("bash", "tests/wine/run.sh", *session.posargs)


@nox.session
def slurm(session: nox.Session) -> None:
    """Run the Slurm tests on a cluster of this machine."""
    session.install(*DEPENDENCIES, *GROUPS["quick"])
    session.run("bash", "tests/slurm/run.sh", *session.posargs, external=True)


@nox.session
def rocm_runtime(session: nox.Session) -> None:
    """Run the linux plan on the real ROCm runtime, with a simulated GPU. It needs root."""
    session.env["PIP_COMPILE"] = "no"  # most of torch is never imported
    install_cpu_torch(session)
    session.install(*DEPENDENCIES, *GROUPS["quick"], TORCH, "ninja", "numpy>=2", "setuptools")
    session.run("pytest", "tests/rocm_runtime", *session.posargs, env={"PLANRUN_TEST_ROCM_RUNTIME": "1"})


def run_pytest(session: nox.Session, *options: str, spare_workers: int) -> None:
    """Give each worker whole files, in conftest.py's order. A spare worker uses a core while another's test waits."""
    workers = str(min(usable_cores() + spare_workers, 16))
    spread = ("-n", workers, "--dist", "loadfile", "--no-loadscope-reorder")
    session.run("python", "-m", "pytest", *spread, *options, *session.posargs)


def install_with_torch(session: nox.Session) -> None:
    install_cpu_torch(session)
    if sys.platform == "linux":
        session.install("--no-deps", *GROUPS["triton"])
    session.install(*DEPENDENCIES, *GROUPS["tests"], *PYPROJECT["build-system"]["requires"])  # the tests build a wheel


def install_cpu_torch(session: nox.Session) -> None:
    if sys.platform == "linux":
        # PyPI's torch would bring 3 GB of CUDA. PyTorch's index is asked only if pip's own sources lack the CPU build.
        cpu_torch = f"{TORCH}+cpu"
        session.install("--no-deps", cpu_torch, success_codes=[0, 1])
        session.install("--no-deps", cpu_torch, "--index-url", "https://download.pytorch.org/whl/cpu")
