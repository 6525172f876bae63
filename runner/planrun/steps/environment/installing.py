"""Running an install in a step, with uv where it does what pip would."""

from __future__ import annotations

import re
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from planrun.engine.context import StepContext, StepView
from planrun.errors import StepFailed
from planrun.host.output import Tail
from planrun.host.process.base import describe_exit
from planrun.packages import installers
from planrun.packages.install_request import InstallRequest, build_request
from planrun.packages.installed import has_debris, installed_in
from planrun.packages.installer_output import cause_of_failure, is_backtracking
from planrun.packages.installers import Invocation, pip_command, pip_invocation, uv_invocation
from planrun.packages.pip_config import read_pip_config

_KEPT_OUTPUT_BYTES = 1 << 20
_LISTING_SECONDS = 60
_SPARE_SECONDS = 5  # of the step's time-out, which a listing must not use up
_UV_REFUSED = 1  # its exit code where the packages are at fault; 2 is for its own troubles
# Should either of these lines be reworded, a failure only takes longer.
_UV_AT_LONG_WORK = re.compile(r"^Resolved .*^ *(?:Downloading|Building) ", re.MULTILINE | re.DOTALL)
# uv's checks on a downloaded wheel that pip does not make, known by the variables that turn them off.
_UV_STRICTER = re.compile(r"UV_SKIP_WHEEL_FILENAME_CHECK|UV_INSECURE_NO_ZIP_VALIDATION")


class InstallResult(NamedTuple):
    installer: str
    code: int
    output: str
    remedy: str = ""

    def check(self) -> None:
        """Fail the step if the installer failed."""
        if self.code:
            cause = cause_of_failure(self.installer, self.output)
            message = f"{self.installer}: {cause}" if cause else f"{self.installer} {describe_exit(self.code)}"
            raise StepFailed(message, remedy=self.remedy)


def request_for(step: StepView, asked: Mapping[str, Any], venv: Path | None) -> InstallRequest:
    """Combine the keys of a `pip` step with the pip configuration that this step sees."""
    return build_request(asked, read_pip_config(step.env, step.os, venv), cwd=step.cwd, locate=step.path)


def constrained(step: StepContext, request: InstallRequest, ranges: Mapping[str, str]) -> InstallRequest:
    """Return the request with these packages held to these ranges of versions."""
    if not ranges:
        return request
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=step.scratch(), suffix=".txt", delete=False) as file:
        file.writelines(f"{name}{versions}\n" for name, versions in ranges.items())
    return replace(request, constraints=(*request.constraints, file.name))


def choose_installer(step: StepView, request: InstallRequest, python: str, installer: str) -> tuple[Invocation, str]:
    """Return the command, and the reason if it is pip's though the plan did not ask for that."""
    reason = "" if installer == "pip" else installers.why_not_uv(request)
    invocation = pip_invocation if installer == "pip" or reason else uv_invocation
    return invocation(request, python, step.env), reason


def install(step: StepContext, request: InstallRequest, venv: Path, installer: str) -> InstallResult:
    """Run the install. Where uv fails, or may have chosen otherwise than pip, pip has the last word."""
    python = step.require_python()
    invocation, reason = choose_installer(step, request, python, installer)
    if reason:
        step.log(f"using pip: {reason}")
    before = installed_in(venv)
    result = invoke(step, invocation)
    if invocation.installer == "pip":
        return result
    if result.code:
        is_half_done = installed_in(venv) != before or has_debris(venv)
        return _after_uv_failed(step, replace(request, reinstall=request.reinstall or is_half_done), result)
    if disputed := installers.disputed_choices(venv, before, pre=request.pre):
        # pip keeps the rest, which is not downloaded again.
        step.log(f"using pip: {'; '.join(disputed.values())}")
        invoke(step, pip_command(request, python, step.env, "uninstall", "--yes", *disputed)).check()
        return invoke(step, pip_invocation(replace(request, reinstall=False), python, step.env))
    return result


def _after_uv_failed(step: StepContext, request: InstallRequest, by_uv: InstallResult) -> InstallResult:
    """Ask pip, unless it would only repeat a large download or a build."""
    if _UV_AT_LONG_WORK.search(by_uv.output) and not _UV_STRICTER.search(by_uv.output):
        return by_uv
    step.log("using pip: uv failed")
    invocation = pip_invocation(request, step.require_python(), step.env)
    if by_uv.code != _UV_REFUSED:
        return invoke(step, invocation)
    # uv has tried every version. Once pip meets a conflict too, it would download them all to find out the same.
    by_pip = invoke(step, invocation, enough=is_backtracking)
    return by_uv if by_pip.code else by_pip


def list_versions(step: StepContext, request: InstallRequest, name: str) -> list[str]:
    """Return a package's versions on the request's sources that fit the Python under test, the highest first.

    There are none if pip cannot list them in time.
    """
    arguments = ("index", "versions", "--pre", *installers.source_options(request), "--", name)
    deadline = time.monotonic() + min(_LISTING_SECONDS, step.seconds_left - _SPARE_SECONDS)
    listing = pip_command(request, step.require_python(), step.env, *arguments)
    with step.aside():
        printed = invoke(step, listing, enough=lambda _: time.monotonic() > deadline).output
    found = re.search(r"^Available versions: (.+)$", printed, re.MULTILINE)
    return found[1].replace(",", " ").split() if found else []


def invoke(step: StepContext, invocation: Invocation, enough: Callable[[str], bool] | None = None) -> InstallResult:
    """Run an installer's command. It is killed, and has failed, once `enough` is true of its stdout so far."""
    stdout, stderr = Tail(_KEPT_OUTPUT_BYTES), Tail(_KEPT_OUTPUT_BYTES)
    child = step.start(invocation.argv, env=invocation.env, stdout=stdout.write, stderr=stderr.write)
    code = step.wait_until(child, lambda: enough is not None and enough(stdout.text()))
    if code is None:
        child.kill()
        step.log(f"{invocation.installer} was stopped")
    return InstallResult(invocation.installer, 1 if code is None else code, f"{stdout.text()}\n{stderr.text()}")
