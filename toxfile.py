"""Loads the tox plugin from this checkout. Other projects get it by installing planrun, and need no such file."""

import logging
import os
import sys
from contextlib import suppress
from pathlib import Path

from tox.config.sets import ConfigSet
from tox.plugin import impl
from tox.session.state import State
from tox.tox_env.api import ToxEnv

SOURCE = str(Path(__file__).parent / "runner")
sys.path.insert(0, SOURCE)
os.environ["PYTHONPATH"] = SOURCE
os.environ["TOX_DISABLED_EXTERNAL_PLUGINS"] = f"planrun,{os.environ.get('TOX_DISABLED_EXTERNAL_PLUGINS', '')}"
# A tox that installs `requires` starts another, and would log the environment and print the options, secrets included.
ToxEnv._log_execute = lambda *arguments: None
logging.getLogger("tox.tox_env.api").addFilter(lambda record: not record.getMessage().startswith("provision"))

with suppress(ModuleNotFoundError):  # tox is about to install `requires`, and then starts again
    import planrun.pipeline.entries
    from planrun.tox import *  # noqa: F403

    @impl
    def tox_add_core_config(core_conf: ConfigSet, state: State) -> None:
        """Leave out of a bare `tox` the plans that one asks for by name."""
        planrun.tox.tox_add_core_config(core_conf, state)
        default = core_conf["env_list"]
        default.envs = [
            name for name in default.envs if name not in ("crosscheck", "doctor", "health", "libraries", "operators")
        ]
