"""`requirements.py PYPROJECT OUTPUT`: list what the portable tests need."""

import re
import sys
from pathlib import Path

import tomllib

LINUX_TESTS_ONLY = {"build", "cmake", "expecttest", "playwright", "pytest-xdist", "transformers"}

project = tomllib.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
groups = project["dependency-groups"]
everything = (*project["project"]["dependencies"], *groups["quick"], *groups["tests"][1:])  # [0] includes quick
wanted = [line for line in everything if re.split(r"[^\w-]", line)[0] not in LINUX_TESTS_ONLY]
Path(sys.argv[2]).write_text("\n".join(wanted), encoding="utf-8")
