"""Where the shipped files are, in a wheel or in a checkout."""

from __future__ import annotations

from pathlib import Path

VERSION = "0.2.0"
PACKAGE_DIR = Path(__file__).resolve().parent
WORKER_DIR = PACKAGE_DIR / "worker"
SHIPPED = "planrun:"  # stands for the folder of the shipped plans, in `include` and in messages


def data_dir() -> Path:
    """Return the folder that holds plans/, assets/ and schemas/."""
    packaged = PACKAGE_DIR / "_data"
    return packaged if packaged.is_dir() else PACKAGE_DIR.parents[1]


def shipped_plans_dir() -> Path:
    return data_dir() / "plans"


def plan_path(written: str, folder: Path = Path()) -> Path:
    """Return the file that "planrun:parts/setup.yaml" names. Any other path is taken as relative to `folder`."""
    return (shipped_plans_dir() if written.startswith(SHIPPED) else folder) / written.removeprefix(SHIPPED)


DOCTOR_PLAN = shipped_plans_dir() / "doctor.yaml"
CROSSCHECK_PLAN = shipped_plans_dir() / "crosscheck.yaml"
