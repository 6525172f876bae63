"""Print the fields of `interpreter.Interpreter` as JSON. Any Python 3 runs this by path, so it needs no package."""

import glob
import json
import os
import platform
import sys
import sysconfig


def shipped_pip_wheel() -> str:
    bundled = os.path.join(sysconfig.get_path("stdlib"), "ensurepip", "_bundled")
    for folder in (sysconfig.get_config_var("WHEEL_PKG_DIR") or bundled, bundled):
        for wheel in glob.glob(os.path.join(glob.escape(folder), "pip-*.whl")):
            return wheel
    return ""


if __name__ == "__main__":
    description = {
        "executable": sys.executable,
        "version": platform.python_version(),
        "build": sys.base_prefix + " " + sys.version,
        "scripts": sysconfig.get_path("scripts"),
        "venv": sys.prefix if sys.prefix != sys.base_prefix else "",
        "search_path": [folder for folder in sys.path if folder != os.path.dirname(os.path.realpath(__file__))],
        "include": sysconfig.get_path("include"),
        "pip_wheel": shipped_pip_wheel(),
    }
    print("\n" + json.dumps(description))  # on a line of its own, whatever a sitecustomize has printed
