"""Plans as tox environments, for a project that sets `planrun_plans` in tox's core section."""

from __future__ import annotations

import copy
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, cast

from tox.config.loader.memory import MemoryLoader
from tox.config.types import Command
from tox.execute.local_sub_process import LocalSubProcessExecuteInstance, LocalSubProcessExecutor
from tox.plugin import impl
from tox.report import HandledError
from tox.tox_env.installer import Installer
from tox.tox_env.runner import RunToxEnv

if TYPE_CHECKING:
    from tox.config.main import Config
    from tox.config.sets import ConfigSet
    from tox.execute.api import ExecuteStatus
    from tox.execute.request import ExecuteRequest
    from tox.session.state import State
    from tox.tox_env.api import ToxEnv
    from tox.tox_env.register import ToxEnvRegister

    from planrun.pipeline.entries import PlanEntry

__all__ = ["tox_add_core_config", "tox_before_run_commands", "tox_extend_envs", "tox_register_tox_env"]

SETTING = "planrun_plans"
TEARDOWN_SECONDS = 3600.0  # tox would kill planrun half a second after Ctrl-C; each teardown step has its own time-out
_POLL_SECONDS = 0.2
_PLANRUN = [sys.executable, *["-P"] * (sys.version_info >= (3, 11)), "-m", "planrun"]
_entries: list[PlanEntry] = []
_options: list[str] = []  # for planrun: what follows `--`


@impl(optionalhook=True)  # or installing planrun would break a tox older than 4.29
def tox_extend_envs() -> Iterator[str]:
    # tox asks before it has read the project's configuration, and iterates afterwards.
    yield from (entry.name for entry in _entries)


@impl(trylast=True)  # the first runner to be registered is the default
def tox_register_tox_env(register: ToxEnvRegister) -> None:
    register.add_run_env(_PlanEnv)


@impl
def tox_add_core_config(core_conf: ConfigSet, state: State) -> None:
    _entries.clear()
    core_conf.add_config(keys=SETTING, of_type=str, default="", desc="a folder of planrun plans, each an environment")
    if not core_conf[SETTING]:
        return
    from planrun.pipeline.entries import entries

    config, folder = state.conf, core_conf["tox_root"] / core_conf[SETTING]
    _entries.extend(entries(folder, lambda name: _is_projects_own(config, name)))
    if not _entries:
        raise HandledError(f"{SETTING}: there are no plans in {folder}")
    if not core_conf["env_list"].envs and not _has_commands(config, "py"):
        # A bare `tox` would fall back to `py`, run nothing, and congratulate. If no plan fits this OS, planrun says so.
        here = [entry for entry in _entries if entry.runs_here]
        core_conf["env_list"].envs = [entry.name for entry in here or _entries]
    _options[:] = config.pos_args(core_conf["tox_root"]) or ()
    for entry in _entries:
        # Nothing of [testenv] applies: its ignore_outcome, for one, would turn a red plan green.
        config.get_env(entry.name).loaders[:] = [_settings(entry, config)]
    _pass_termination_on(is_provisioned=os.environ.get("TOX_ENV_NAME") == core_conf["provision_tox_env"])


@impl
def tox_before_run_commands(tox_env: ToxEnv) -> None:
    for entry in _entries:
        if entry.displaced_from == tox_env.name:
            logging.warning("this is the project's own environment; %s is `tox -e %s`", entry.path.name, entry.name)


def _pass_termination_on(is_provisioned: bool) -> None:
    """Turn whatever would end tox, and leave planrun holding the GPU, into Ctrl-C, which tox passes on."""
    if threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # newer releases of tox do this themselves
    if is_provisioned:  # the tox that installed `requires` and started this one passes no signal on
        threading.Thread(target=_interrupt_when_orphaned, args=[os.getppid()], daemon=True).start()


def _interrupt_when_orphaned(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_POLL_SECONDS)
    os.kill(os.getpid(), signal.SIGTERM)


def _is_projects_own(config: Config, name: str) -> bool:
    """Return whether the project gives this name a section or commands. A bare name in env_list means the plan."""
    for section in config.sections():
        if getattr(section, "is_test_env", True) and name in getattr(section, "names", [section.name]):
            return True
    # Iterating over `config` itself would use up what tox_extend_envs gives.
    return name in config._src.envs(config.core) and _has_commands(config, name)


def _has_commands(config: Config, name: str) -> bool:
    for loader in config.get_env(name).loaders:
        with suppress(KeyError):  # no such key, or only for other factors
            return bool(loader.load_raw("commands", config, name))
    return False


def _settings(entry: PlanEntry, config: Config) -> MemoryLoader:
    from planrun.pipeline.entries import INVOKED_AS

    root = config.core["tox_root"]
    return MemoryLoader(
        runner=_PlanEnv.id(),
        description=entry.description,
        labels=entry.tags,
        commands=[Command([*_PLANRUN, *entry.command(root)])],
        allowlist_externals=["*"],
        # A plan tests the machine as it is, and no list could name all that its drivers and compilers read.
        pass_env=["*"],
        set_env=f"{INVOKED_AS} = tox -e {entry.name} --",
        interrupt_timeout=TEARDOWN_SECONDS,
    )


class _NoInstaller(Installer[Any]):
    def _register_config(self) -> None:
        pass

    def installed(self) -> list[str]:
        return []

    def install(self, arguments: Any, section: str, of_type: str) -> None:
        raise HandledError("a plan installs its packages with its own `pip` steps")


class _Execution(LocalSubProcessExecuteInstance):
    """Keeps the environment and planrun's options from tox, which would print and log the secrets in them."""

    def __init__(self, request: ExecuteRequest, *others: Any) -> None:
        super().__init__(copy.copy(request), *others)
        request.env = {}

    def __enter__(self) -> ExecuteStatus:
        command, length = cast("list[str]", self.cmd), len(self.cmd)
        if self.request.cmd[: len(_PLANRUN)] == _PLANRUN:  # `tox exec` brings a command of its own
            command += _options
        try:
            return super().__enter__()
        finally:
            del command[length:]


class _PlanExecutor(LocalSubProcessExecutor):
    def build_instance(self, request: ExecuteRequest, *others: Any) -> _Execution:
        return _Execution(request, *others)


class _PlanEnv(RunToxEnv):
    """An environment with no venv, since the plan makes its own and must not find another on PATH."""

    @staticmethod
    def id() -> str:
        return "planrun"

    @property
    def executor(self) -> LocalSubProcessExecutor:
        return _PlanExecutor(self.options.is_colored)

    @property
    def installer(self) -> _NoInstaller:
        return _NoInstaller(self)

    @property
    def runs_on_platform(self) -> str:
        return sys.platform

    def _register_package_conf(self) -> bool:
        return False

    def _build_packages(self) -> list[Any]:
        return []

    _package_tox_env_type = _external_pkg_tox_env_type = ""
