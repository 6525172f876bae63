"""Reading sysfs, and trying device nodes. Any file here may be missing or unreadable."""

from __future__ import annotations

import errno
import os
import re
import stat
import sys
from collections.abc import Sequence
from pathlib import Path

from planrun.finding import Finding
from planrun.text import contents_of, decode_output

ROOT = Path("/")  # tests point this at a folder that stands in for a machine
# A container or a scheduler keeps a card from a job by leaving out its node, or with a device cgroup.
_WITHHELD = (errno.ENOENT, errno.EPERM)
_USUAL_GROUPS = ("render", "video")


def at(path: str) -> Path:
    return ROOT / path


def read(path: Path) -> str:
    return decode_output(contents_of(path)).strip()


def listing(folder: Path) -> list[Path]:
    try:
        return [folder / name for name in sorted(os.listdir(folder))]
    except OSError:
        return []


def link_name(path: Path) -> str:
    try:
        return os.path.basename(os.readlink(path))
    except OSError:
        return ""


def exists(path: str) -> bool:
    return os.path.exists(at(path))


def is_wsl() -> bool:
    return exists("dev/dxg") or "microsoft" in read(at("proc/sys/kernel/osrelease")).lower()


def in_container() -> bool:
    marks = (".dockerenv", "run/.containerenv", ".singularity.d", "run/systemd/container", "run/secrets/kubernetes.io")
    return any(map(exists, marks)) or bool(re.search("docker|kubepods|lxc", read(at("proc/1/cgroup"))))


def module_version(name: str) -> str:
    """Return a kernel module's version, or the kernel's if the module came with it and has none."""
    return read(at(f"sys/module/{name}/version")) or f"kernel {read(at('proc/sys/kernel/osrelease'))}".strip()


def open_error(node: str) -> int:
    """Open a node as a GPU runtime does, and return the errno, or 0."""
    try:
        os.close(os.open(at(node), os.O_RDWR | getattr(os, "O_NONBLOCK", 0)))
    except OSError as error:
        return error.errno or errno.EIO
    return 0


def first_unopenable(nodes: Sequence[str], container_options: str) -> Finding | None:
    return next((cannot_open(node, error, container_options) for node in nodes if (error := open_error(node))), None)


def render_node_obstacle(nodes: Sequence[str], container_options: str) -> Finding | None:
    """Say why the cards' nodes cannot be used. A runtime skips a withheld card, so that counts only if all are."""
    errors = {node: open_error(node) for node in nodes}
    broken = [node for node, error in errors.items() if error not in (0, *_WITHHELD)]
    return first_unopenable(broken or (nodes if all(errors.values()) else ()), container_options)


def cannot_open(node: str, error: int, container_options: str) -> Finding:
    """Explain an errno from opening a device node."""
    if error == errno.EACCES:
        return _no_permission(node)
    if error in _WITHHELD and in_container():
        return Finding(f"this container was not given /{node}", f"Start it with {container_options}.")
    if error == errno.EPERM:
        return Finding(
            f"a device cgroup keeps /{node} from this process",
            "Ask the scheduler for a GPU (Slurm: --gpus=1), or allow the device in the service's unit.",
        )
    return Finding(
        f"/{node} does not exist" if error == errno.ENOENT else f"cannot open /{node}: {os.strerror(error)}",
        "The driver did not finish starting the GPU. `sudo dmesg` says why; a reboot or newer firmware may cure it.",
    )


def _no_permission(node: str) -> Finding:
    if sys.platform == "win32":
        raise NotImplementedError("Windows has no device nodes")
    import grp
    import pwd

    message = f"no permission to open /{node}"
    try:
        status = os.stat(at(node))
    except OSError:
        return Finding(message, f"Let this account enter /{os.path.dirname(node)}.")
    gid = status.st_gid
    try:
        group, members = grp.getgrgid(gid).gr_name, grp.getgrgid(gid).gr_mem
    except KeyError:
        group, members = str(gid), []
    try:
        user = pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        user = str(os.getuid())
    details = f"/{node} is {stat.filemode(status.st_mode)}, group {group} ({gid}); planrun runs as {user}"
    group_may = stat.S_IRGRP | stat.S_IWGRP
    if gid == 0 or status.st_mode & group_may != group_may:
        rule = f'KERNEL=="{os.path.basename(node)}", GROUP="render", MODE="0660"'
        return Finding(f"{message}: it is open to no group", f"Add the udev rule `{rule}`, then reboot.", details)
    if gid in (os.getegid(), *os.getgroups()):
        remedy = "Look for an SELinux or AppArmor denial, or an ACL on the node."
        return Finding(f"{message}, though this process is in its group, {group}", remedy, details)
    if in_container():
        return Finding(f"{message} in this container", f"Start it with `--group-add {gid}`.", details)
    if user in members:
        return Finding(
            f"{message}: {user} has joined the group {group}, but that is not yet in effect",
            "Reboot, or log in again. A CI agent must be restarted.",
            details,
        )
    groups = ",".join(dict.fromkeys((*_USUAL_GROUPS, group)))
    remedy = f"Run `sudo usermod -aG {groups} $USER`, then reboot."
    return Finding(f"{message}: {user} is not in the group {group}", remedy, details)
