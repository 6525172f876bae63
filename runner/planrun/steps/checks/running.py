"""Runs a check's task: beside its sanitizers, and again in fresh processes to shrink a case that crashes."""

from __future__ import annotations

import contextlib
import json
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from planrun.backends import BACKENDS
from planrun.engine.context import StepContext, StepView
from planrun.errors import StepError, StepFailed
from planrun.steps.checks.compute_sanitizer import PROGRAM
from planrun.steps.checks.harness import worker_settings
from planrun.steps.checks.sanitize import FindCompiler, SanitizerFault, Sanitizers
from planrun.steps.worker_process import preview_worker, start_worker
from planrun.worker.search.cases import AUTOTUNE, DATA, GRADIENTS, STREAM, Case

_NOTED = "noted.json"
_MOST_RESTARTS = 16
_OTHER_DATA = (
    "A named fill stands for any values that torch gets right. If the code is meant for fewer, write the fill as an "
    "expression, such as `torch.rand(7, 33)`, or list in `vary` what to try."
)
_REMEDIES = {
    **dict.fromkeys(DATA, _OTHER_DATA),
    **dict.fromkeys(GRADIENTS, "Have the backward heed its gradient's strides, or call `.contiguous()` on it."),
    STREAM: "Launch on torch's current stream: `<<<grid, block, 0, c10::cuda::getCurrentCUDAStream()>>>`.",
}


def run_check(
    step: StepContext,
    task: str,
    settings: Mapping[str, Any],
    *,
    env: Mapping[str, str] | None = None,
    host_compiler: FindCompiler | None = None,
) -> str:
    """Run a check, sanitize it unless it opts out, and return its passing message.

    A kind that the emulator can run passes `host_compiler`. If the check fails and a sanitizer finds a fault, the fault
    is the message, since it is the likely cause.
    """
    # The checks of one run share the cache.
    shared = {"cache": str(step.work_dir / "compiled"), "noted": str(step.scratch() / _NOTED)}
    settings = {**worker_settings(settings), **shared}
    sanitizers = Sanitizers(step, task, settings, env, host_compiler)
    with sanitizers.standing_by(), start_worker(step, task, settings, env=env) as worker:
        try:
            result = worker.finish()
        except StepFailed as error:
            if not worker.has_signalled("launched"):
                raise
            failure = _shrunk(step, task, settings, env, error)
        else:
            try:
                coverage = sanitizers.run(is_interpreted=result["data"].get("interpreted", False))
            except SanitizerFault as fault:
                raise _with_its_case(step, task, fault, fault.found_by.folder if fault.found_by else None) from None
            return "; ".join(filter(None, [result["message"], coverage]))
        folder = worker.folder
        try:
            if step.seconds_left > 0:
                sanitizers.run()
        except SanitizerFault as fault:
            fault.details = f"Without the sanitizers: {failure.message}\n{fault.details}".strip()
            failure, folder = fault, (fault.found_by or worker).folder
        except (StepFailed, StepError):
            pass  # the same failure again, or the sanitizers cannot run
        raise _with_its_case(step, task, failure, folder)


def preview_check(step: StepView, task: str, *, can_emulate: bool = False) -> Iterator[str]:
    yield preview_worker(step, task)
    if not step.value.get("sanitize", True):
        return
    if BACKENDS[step.backend].compute_sanitizer:
        yield f"# launch again under each tool of {PROGRAM}"
    if can_emulate:
        yield "# launch again on the CPU, built with the host compiler's sanitizers"


def noted_in(folder: Path) -> dict[str, Any]:
    """Return what the worker of this folder saved with `Task.note`."""
    notes = folder / _NOTED
    return json.loads(notes.read_bytes()) if notes.exists() else {}


def _shrunk(
    step: StepContext, task: str, settings: Mapping[str, Any], env: Mapping[str, str] | None, failure: StepFailed
) -> StepFailed:
    """Go on shrinking where a crash, or a fault on the GPU, has ended the worker."""
    for number in range(_MOST_RESTARTS if "sizes" in settings else 0):
        noted = noted_in(step.scratch())
        if noted.get("is_shrunk") or step.seconds_left <= 0:
            break
        folder, shrinking = f"shrink-{number}", {**settings, "shrink": noted["case"]}
        with start_worker(step, task, shrinking, env=env, subfolder=folder) as worker, contextlib.suppress(StepError):
            try:
                worker.finish()
            except StepFailed as smaller:
                if worker.has_signalled("launched") and step.seconds_left > 0:
                    shutil.copyfile(worker.folder / _NOTED, step.scratch() / _NOTED)
                    failure = smaller
                    continue
        break
    return failure


def _with_its_case(step: StepContext, task: str, failure: StepFailed, folder: Path | None) -> StepFailed:
    """Add the YAML of a check that tries the failing case alone, if the search found it."""
    import yaml  # only a failure needs its writer

    fields = folder and noted_in(folder).get("case")
    if not fields or not ((case := Case(*fields)).sizes or case.variation):
        return failure
    variation = case.variation or (case.configuration is not None and AUTOTUNE)
    kept = {**step.value, "sizes": case.sizes, "vary": variation, "seed": case.seed, "repeat": None, "time": None}
    keys = sorted(kept, key=lambda key: key in ("args", "sizes", "equals", "vary"))
    check = {key: kept[key] for key in keys if kept[key] or key in ("vary", "rtol", "atol", "sanitize")}

    class Dumper(yaml.SafeDumper):
        def represent_str(self, text: str) -> Any:
            return self.represent_scalar(
                "tag:yaml.org,2002:str", text.replace("${{", "$${{"), "|" if "\n" in text else None
            )

    Dumper.add_multi_representer(str, Dumper.represent_str)
    Dumper.add_representer(str, Dumper.represent_str)
    text = yaml.dump(
        [{task.rpartition(".")[2]: check}], Dumper=Dumper, sort_keys=False, default_flow_style=None, width=120
    )
    if (title := case.title(worker_settings(step.value)["args"])) not in failure.message:
        failure.message = f"with {title}: {failure.message}"
    failure.observed = f"{failure.message}\n{failure.details}"
    failure.details = f"{failure.details}\n\n# To keep this case as a check:\n{text}".strip()
    failure.remedy = failure.remedy or _REMEDIES.get(case.variation, "")
    return failure
