"""`expect` and `outputs`: what a command must have done, and what to keep of it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from planrun.engine.context import StepContext
from planrun.engine.freshness import Freshness
from planrun.engine.globs import describe_dangling, paths_matching
from planrun.errors import StepEnded, StepError, StepFailed
from planrun.host.process.base import Child, describe_exit
from planrun.plan.fields import TEXT, field, mapping_of, one_or_more, record, regex_field
from planrun.plan.schema import VAR_NAMES
from planrun.steps.command.metrics import METRIC, Metric
from planrun.steps.command.patterns import holds_for_any_text
from planrun.steps.command.watch import OutputSearch, ValueSearch, Watch
from planrun.steps.multiarch.device_code import DEVICE_CODE, verify_device_code

# An empty text or pattern would be found in any output.
REGEX = {**TEXT, "format": "regex"}
_STREAMS = ("stdout", "stderr")
_STREAM_KEYS = {
    "contains": one_or_more("Texts that must all appear.", ["done"], TEXT, minItems=1),
    "not_contains": one_or_more("Texts that must not appear.", ["Traceback"], TEXT, minItems=1),
    "matches": one_or_more(
        "Regular expressions that must all be found; ^ and $ match at lines.", [r"^\d+ passed"], REGEX, minItems=1
    ),
}
_PATTERN = regex_field(
    "A regular expression, searched in stdout and failing that in stderr. The value is its first group, or else its "
    "first `{number}`.",
    r"port (\d+)",
)
_FILE = {
    **record(
        "A file, a folder or a glob.",
        {"path": "data/train.bin", "fresh": False},
        {
            "path": field("string", "Relative to the working folder.", "data/train.bin", minLength=1),
            "fresh": field("boolean", "`false` takes a file that was there before the run. Default: true.", False),
        },
        required=["path"],
        minLength=1,
    ),
    "type": ["object", "string"],
}

EXPECT = record(
    "What must hold when the command has ended.",
    {"stdout": {"contains": "done"}},
    {
        "exit_code": one_or_more("The exit codes that pass. Default: 0.", [0, 3], {"type": "integer"}, minItems=1),
        **{name: record(f"What {name} must hold.", {"not_contains": "error"}, _STREAM_KEYS) for name in _STREAMS},
        "files": one_or_more(
            "Files or globs that this run must have written, relative to the working folder.",
            ["model.pt"],
            _FILE,
            minItems=1,
        ),
        "metrics": mapping_of("Numbers to record and bound, by name.", {"gbps": METRIC["examples"][0]}, METRIC),
        "device_code": DEVICE_CODE,
    },
)
OUTPUTS = mapping_of(
    "Texts for later steps, as `${{ steps.ID.NAME }}`. The last match counts; none fails the step.",
    {"port": {"pattern": r"port (\d+)"}},
    record("Where to find the text.", {"pattern": r"port (\d+)"}, {"pattern": _PATTERN}, required=["pattern"]),
    propertyNames=VAR_NAMES,
)


class Expectations:
    """Judges one command. Give it `stdout.write` and `stderr.write` as its sinks, then call `wait` and `verify`."""

    def __init__(self, step: StepContext) -> None:
        self.stdout, self.stderr = watches = Watch(step, "stdout"), Watch(step, "stderr")
        self._step = step
        self._expect: Mapping[str, Any] = step.options.get("expect", {})
        self._texts = [
            (stream, rule, text, getattr(self, stream).add(OutputSearch(text, literal=rule != "matches")))
            for stream in _STREAMS
            for rule, texts in self._expect.get(stream, {}).items()
            for text in texts
        ]
        for stream, rule, text, _ in self._texts:
            if rule == "matches" and holds_for_any_text(text):
                raise StepError(
                    f"`{stream}.matches: '{text}'` would hold for any output",
                    remedy="Write what must appear, with `+` for `*`. For what must not, use `not_contains`.",
                )
        files = [{"path": file} if isinstance(file, str) else file for file in self._expect.get("files", ())]
        self._files = [
            (file["path"], Freshness(step, file["path"]) if file.get("fresh", True) else None) for file in files
        ]
        code = self._expect.get("device_code")
        self._device_code = (code, Freshness(step, code["path"])) if code else None
        self._metrics = [Metric(name, wanted, watches) for name, wanted in self._expect.get("metrics", {}).items()]
        self._outputs = {
            name: [watch.add(ValueSearch(wanted["pattern"], keep="last")) for watch in watches]
            for name, wanted in step.options.get("outputs", {}).items()
        }

    def wait(self, child: Child, meanwhile: Callable[[], None] = lambda: None) -> int:
        """Wait for the exit code. If it was a search that used up the step's time, say so."""
        try:
            return self._step.wait(child, meanwhile)
        except StepEnded:
            self._raise_ending()
            raise

    def exit_fault(self, code: int) -> str | None:
        allowed = self._expect.get("exit_code", [0])
        if code in allowed:
            return None
        return describe_exit(code) + (f", not {' or '.join(map(str, allowed))}" if allowed != [0] else "")

    def verify(self, first_fault: str | None, *, bare_exit: bool = False) -> None:
        """Record metrics and outputs, and fail the step with all that does not hold."""
        self.stdout.close()
        self.stderr.close()
        self._raise_ending()
        of_metrics = filter(None, (metric.judge(self._step) for metric in self._metrics))
        faults = [*self._text_faults(), *of_metrics, *self._output_faults(), *self._file_faults()]
        if first_fault:  # the others would only be its consequences
            failure = StepFailed(first_fault, observed=first_fault)
            failure.bare_exit = bare_exit
            raise failure
        if faults:
            raise StepFailed(faults[0], details="\n".join(faults[1:]), observed="")
        if self._device_code:
            verify_device_code(self._step, *self._device_code)

    def summary(self) -> str:
        return ", ".join(f"{name} = {value:g}" for name, value in self._step.metrics.items())

    def _raise_ending(self) -> None:
        if ending := self.stdout.ending or self.stderr.ending:
            raise ending from None

    def _text_faults(self) -> Iterator[str]:
        for stream, rule, text, search in self._texts:
            if rule == "not_contains" and search.value is not None:
                yield f"{stream} contains '{text}': {search.line}"
            elif rule != "not_contains" and search.value is None:
                why = f": it is not empty, but starts with {search.line}" if search.line else ""
                yield f"{stream} does not {'match' if rule == 'matches' else 'contain'} '{text}'{why}"

    def _output_faults(self) -> Iterator[str]:
        for name, searches in self._outputs.items():
            if (text := next((search.value for search in searches if search.value is not None), None)) is None:
                pattern = self._step.options["outputs"][name]["pattern"]
                yield f"no value for the output {name}: the output does not match '{pattern}'"
            else:
                self._step.outputs[name] = text

    def _file_faults(self) -> Iterator[str]:
        for pattern, freshness in self._files:
            paths = paths_matching(pattern, self._step)
            if not paths:
                yield f"there is no file {pattern} in {self._step.cwd}"
            elif not any(map(os.path.exists, paths)):
                yield f"there is no file {pattern}: {describe_dangling(paths[0])}"
            elif freshness and not freshness.any_written(paths):
                way_out = f"{{path: '{pattern}', fresh: false}}"
                yield f"{pattern} is left from before this run; if it is meant to be, write `{way_out}`"
