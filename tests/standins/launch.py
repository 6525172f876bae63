"""`python launch.py ROOT ARGUMENTS`: planrun, reading sysfs and /dev under ROOT. See machine.py."""

import ctypes
import json
import os
import runpy
import sys
from pathlib import Path

PR_CAPBSET_DROP, CAP_DAC_OVERRIDE, CAP_DAC_READ_SEARCH = 24, 1, 2


def lose_the_right_to_open_anything():
    """Root ignores file modes, so it starts again without that power."""
    if os.geteuid() == 0 and not os.environ.get("STANDIN_UNPRIVILEGED"):
        for capability in (CAP_DAC_OVERRIDE, CAP_DAC_READ_SEARCH):
            ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, capability, 0, 0, 0)
        os.execve(sys.executable, [sys.executable, *sys.argv], {**os.environ, "STANDIN_UNPRIVILEGED": "1"})


def replacement(root):
    """Return the module, the name and the value by which planrun sees this machine."""
    if sys.platform == "win32":
        from planrun.backends import pci, setupapi

        adapters = [pci.PciGpu(*adapter) for adapter in json.loads((root / "adapters.json").read_text())]
        return setupapi, "display_adapters", lambda: adapters
    from planrun.backends import sysfs

    return sysfs, "ROOT", root


def main():
    root = Path(sys.argv[1])
    if (root / "unprivileged").exists():
        lose_the_right_to_open_anything()
    setattr(*replacement(root))
    del sys.argv[1]
    runpy.run_module("planrun", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    sys.path.remove(os.path.dirname(os.path.abspath(__file__)))
    main()
