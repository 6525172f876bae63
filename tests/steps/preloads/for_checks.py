"""What every check imports. Dynamo and Triton are left out, since a check must cope with their coming late."""

import torch.utils.cpp_extension  # noqa: F401

import planrun.worker.checks.kernel  # noqa: F401  # `re` keeps its patterns, whatever the package is then called
