"""The settings that `pip install` would read from its files and from PIP_* variables."""

from __future__ import annotations

import configparser
import locale
import os
from collections.abc import Mapping
from pathlib import Path

from planrun.errors import StepError

_ALIASES = {"default-timeout": "timeout", "pypi-url": "index-url", "no-dependencies": "no-deps", "local-log": "log"}
_NOT_SETTINGS = ("config-file", "help", "version")
_SECTIONS = ("global", "install")  # each overrides the one before, whichever file holds it; variables override both


def read_pip_config(env: Mapping[str, str], os_name: str, venv: Path | None = None) -> dict[str, str]:
    """Return pip's settings by their long options' names. An empty value is no setting."""
    sections: dict[str, dict[str, str]] = {name: {} for name in _SECTIONS}
    for path in _config_files(env, os_name, venv):
        parser = _parse(path)
        for section in _SECTIONS:
            if parser.has_section(section):
                sections[section].update((_setting(name), value) for name, value in parser.items(section))
    variables = {_setting(name.removeprefix("PIP_")): value for name, value in env.items() if name.startswith("PIP_")}
    layers = (pair for section in (*sections.values(), variables) for pair in section.items())
    return {name: value for name, value in layers if value and name not in _NOT_SETTINGS}


def is_on(value: str) -> bool:
    return value.strip().lower() in ("y", "yes", "t", "true", "on", "1")


def _setting(written: str) -> str:
    name = written.lower().replace("_", "-").removeprefix("--")
    return _ALIASES.get(name, name)


def _config_files(env: Mapping[str, str], os_name: str, venv: Path | None) -> list[Path]:
    """List the files that pip reads, from the weakest to the strongest."""
    chosen = env.get("PIP_CONFIG_FILE", "")
    if chosen == os.devnull:
        return []
    if os_name == "windows":
        name, home = "pip.ini", Path(env.get("USERPROFILE") or os.path.expanduser("~"))
        system = [Path(env.get("PROGRAMDATA") or r"C:\ProgramData", "pip")]
        user = [home / "pip", Path(env.get("APPDATA") or home / "AppData" / "Roaming", "pip")]
    else:
        name, home = "pip.conf", Path(env.get("HOME") or os.path.expanduser("~"))
        shared = (env.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")
        system = [*(Path(folder, "pip") for folder in shared), Path("/etc")]
        user = [home / ".pip", Path(env.get("XDG_CONFIG_HOME") or home / ".config", "pip")]
    site = [venv] if venv else []
    if chosen and os.path.exists(chosen):
        return [*(folder / name for folder in (*system, *site)), Path(chosen)]
    return [folder / name for folder in (*system, *user, *site)]


def _parse(path: Path) -> configparser.RawConfigParser:
    parser = configparser.RawConfigParser()
    try:
        parser.read(path, encoding=locale.getpreferredencoding(False))  # as pip reads it
    except (configparser.Error, UnicodeDecodeError) as error:
        raise StepError(f"pip's configuration file {path} cannot be read", details=str(error)) from None
    return parser
