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
from planrun.nox import register_plans

nox.needs_version = ">=2025.2.9"
nox.options.default_venv_backend = "virtualenv"
nox.options.sessions = ["windows" if sys.platform == "win32" else "linux"]

PYPROJECT = nox.project.load_toml("pyproject.toml")
DEPENDENCIES = PYPROJECT["project"]["dependencies"]
GROUPS = PYPROJECT["dependency-groups"]
TORCH = next(name for name in GROUPS["tests"] if name.startswith("torch=="))

register_plans("plans")


@nox.session
def tests(session: nox.Session) -> None:
    """Run planrun's own tests. Arguments after -- go to pytest."""
    install_with_torch(session)
    session.run("pytest", "-n", "auto", "--dist", "loadfile", "--durations", "30", *session.posargs)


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
    session.install(*DEPENDENCIES, "hypothesis", "lxml", "pytest", "pytest-timeout")
    session.run("bash", "tests/slurm/run.sh", *session.posargs, external=True)


@nox.session
def rocm_runtime(session: nox.Session) -> None:
    """Run the linux plan on the real ROCm runtime, with a simulated GPU. It needs root."""
    session.env["PIP_COMPILE"] = "no"  # most of torch is never imported
    install_cpu_torch(session)
    session.install(*DEPENDENCIES, TORCH, "hypothesis", "ninja", "numpy>=2", "pytest", "pytest-timeout", "setuptools")
    session.run("pytest", "tests/rocm_runtime", *session.posargs, env={"PLANRUN_TEST_ROCM_RUNTIME": "1"})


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
