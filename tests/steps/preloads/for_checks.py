"""What every check imports. Dynamo and Triton are left out, since a check must cope with their coming late."""

import importlib
import sys

import torch.utils._device
import torch.utils.cpp_extension  # noqa: F401

from planrun import worker

# The worker's own modules, under the name that worker/main.py gives their package.
package = sys.modules["planrun_worker"] = type(sys)("planrun_worker")
package.__path__ = list(worker.__path__)
for task in ("extension", "function", "kernel", "sanitize"):
    importlib.import_module(f"planrun_worker.checks.{task}")
