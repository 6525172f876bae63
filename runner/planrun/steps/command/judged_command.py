"""Running a user's command and judging it: what `run` and `python` share."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from planrun.engine.context import StepContext
from planrun.errors import StepFailed
from planrun.host.process.base import could_not_start, crash_name
from planrun.host.shells import Launch
from planrun.plan.fields import field
from planrun.steps.command.background import BACKGROUND, Server
from planrun.steps.command.expect import EXPECT, OUTPUTS, Expectations
from planrun.steps.command.junit.suite import JUNIT, ChildReport
from planrun.steps.environment.chosen_torch import guarding_torch

CROSSCHECK = field("boolean", "Check torch's operators in the command against float64 on the CPU.", True)
OPTIONS = {"expect": EXPECT, "outputs": OUTPUTS, "junit": JUNIT, "background": BACKGROUND, "crosscheck": CROSSCHECK}


def run_and_judge(step: StepContext, launch: Launch, shown_as: str = "") -> str:
    with guarding_torch(step):
        if not step.options.get("crosscheck"):
            return _run_and_judge(step, launch, shown_as)
        from planrun.steps.crosscheck.watching import crosschecked  # other commands do not pay for it

        return crosschecked(step, partial(_run_and_judge, step, launch, shown_as))


def _run_and_judge(
    step: StepContext, launch: Launch, shown_as: str, meanwhile: Callable[[], None] = lambda: None
) -> str:
    expected = Expectations(step)
    report = ChildReport(step) if "junit" in step.options else None
    server = Server(step, (expected.stdout, expected.stderr)) if "background" in step.options else None
    child = step.start(
        launch.argv,
        env=launch.env,
        stdout=report.progress.stream(expected.stdout.write) if report else expected.stdout.write,
        stderr=report.progress.stream(expected.stderr.write) if report else expected.stderr.write,
        command_line=launch.command_line,
        shown_as=shown_as,
        may_detach=server is not None,
    )
    if server:
        server.await_ready(child)
        try:
            expected.verify(None)
        except BaseException:
            child.kill()
            raise
        step.serve(child, partial(server.fault, child))
        return "served until it was no longer needed"
    try:
        code = expected.wait(child, meanwhile)
    except StepFailed as timeout:
        if report:
            raise StepFailed(report.cut_short(timeout.message)) from None
        raise
    recorded = launch.failure(code)
    is_hidden = recorded is not None and recorded.kind != "remark"  # so the shell's own exit code says nothing
    is_broken = recorded is not None and recorded.kind == "broken"
    code = recorded.code if recorded else code
    fault = expected.exit_fault(code)
    remark = launch.remark(code, step.logged()) if fault else ""
    if recorded and is_hidden:
        fault = f"{recorded.message} (exit code {code})"
    elif fault and (recorded or remark):
        fault = f"{fault}: {recorded.message if recorded else remark}"
    if code == 0 and launch.proof and not launch.proof.exists():
        fault = "the shell exited with code 0 without having run the script to its end"
    if report:
        folded = report.fold_in(code, fault)
        fault = fault if is_hidden else folded  # no expected failure explains it
    tests_went_red = any(case.status.is_red for case in step.cases)
    try:
        expected.verify(fault, bare_exit=not (tests_went_red or crash_name(code) or is_broken))
    except StepFailed as failure:
        failure.ran = not (could_not_start(code) or is_broken) and (report is None or report.ran)
        raise
    return report.summary() if report else expected.summary()
