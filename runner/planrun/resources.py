"""Where the shipped files are, in a wheel or in a checkout."""

from __future__ import annotations

from pathlib import Path

VERSION = "0.2.0"
PACKAGE_DIR = Path(__file__).resolve().parent
WORKER_DIR = PACKAGE_DIR / "worker"


def data_dir() -> Path:
    """The folder that holds plans/, assets/ and schemas/."""
    packaged = PACKAGE_DIR / "_data"
    return packaged if packaged.is_dir() else PACKAGE_DIR.parents[1]


def shipped_plans_dir() -> Path:
    return data_dir() / "plans"


def doctor_plan() -> Path:
    return shipped_plans_dir() / "doctor.yaml"
