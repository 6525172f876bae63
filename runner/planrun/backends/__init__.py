"""The table of backends. Each has a module, which holds all that sets it apart from the others."""

import re

from planrun.backends import cpu, cuda, rocm, xpu
from planrun.backends.base import Backend

_TABLE = (rocm.BACKEND, cuda.BACKEND, xpu.BACKEND, cpu.BACKEND)  # in the order that `auto` prefers them

BACKENDS = {backend.name: backend for backend in _TABLE}
TOOLKITS = {backend.archs.vendor: backend.toolkit for backend in _TABLE if backend.toolkit}
MASK_VARIABLES = tuple(dict.fromkeys(name for backend in _TABLE for name in backend.mask_variables))


def backend_of(arch: str) -> Backend:
    """Return the backend that has this architecture, or cpu if none is named."""
    return next((backend for backend in _TABLE if arch and backend.archs.parse(arch)), cpu.BACKEND)


def backend_of_build(version: str) -> Backend | None:
    """Return the backend that a version such as 0.28.0+cu130 names, if it names one."""
    label = version.partition("+")[2]
    return next((backend for backend in _TABLE if backend.wheels.label and re.match(backend.wheels.label, label)), None)


__all__ = ["BACKENDS", "MASK_VARIABLES", "TOOLKITS", "Backend", "backend_of", "backend_of_build"]
