"""`enter_venv.py PYTHON SCRIPT ARGUMENT...`: run a worker as the venv's PYTHON would.

This runs in a fork that has imported the real torch. The venv's stand-in then makes that pose as a GPU's build.
"""

import ctypes
import importlib.util
import os
import runpy
import site
import sys
from pathlib import Path


def dlopen(name, *mode, load=ctypes._dlopen):
    """Search this step's LD_LIBRARY_PATH. The loader knows only the one that the server started with."""
    folders = filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep))
    paths = (os.path.join(folder, name) for folder in folders if name)
    return load(next(filter(os.path.isfile, paths), name), *mode)


ctypes._dlopen = dlopen
_, sys.executable, *sys.argv = sys.argv
sys.path[:] = [entry for entry in sys.path if entry.startswith(sys.base_prefix) and "-packages" not in entry]
sys.prefix = sys.exec_prefix = str(Path(sys.executable).parents[1])
site_packages = Path(site.getsitepackages([sys.prefix])[0])
site.addsitedir(str(site_packages))
spec = importlib.util.spec_from_file_location("stand_in", site_packages / "torch" / "__init__.py")
spec.loader.exec_module(importlib.util.module_from_spec(spec))
runpy.run_path(sys.argv[0], run_name="__main__")
