"""Starting a process so that nothing it starts can outlive it."""

import os
import sys

from planrun.host.process.base import Launcher


def new_launcher() -> Launcher:
    """Return the launcher for this system."""
    if sys.platform == "win32":
        from planrun.host.process.windows import JobLauncher

        return JobLauncher()
    from planrun.host.process.posix import SupervisedLauncher

    return SupervisedLauncher()


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
