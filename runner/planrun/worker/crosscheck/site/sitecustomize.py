"""Python runs this as it starts, since its folder is on PYTHONPATH. It has torch watched from its import on."""

import importlib
import importlib.machinery
import importlib.util
import os
import sys

_HERE = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _HERE]

try:
    # The environment may have a sitecustomize of its own, which this one hides.
    if (_own := importlib.machinery.PathFinder.find_spec("sitecustomize")) and _own.loader:
        sys.modules["sitecustomize"] = importlib.util.module_from_spec(_own)
        _own.loader.exec_module(sys.modules["sitecustomize"])
finally:
    _package = sys.modules["planrun_crosscheck"] = type(sys)("planrun_crosscheck")
    _package.__path__ = [os.path.dirname(os.path.dirname(_HERE))]
    importlib.import_module("planrun_crosscheck.crosscheck.imports").after_import(
        "torch", lambda _: importlib.import_module("planrun_crosscheck.crosscheck.program").watch()
    )
