"""`health`: one test of whether a card is sound. It holds the card alone, and changes none of its settings."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from planrun.engine.context import StepContext, StepView
from planrun.engine.kinds import StepKind
from planrun.errors import StepError, StepFailed
from planrun.plan.fields import field, record
from planrun.steps.health.collective import run_collective
from planrun.steps.health.state import check_state
from planrun.steps.worker_process import memory_settings, preview_worker, run_worker, start_worker

_DTYPES = ("bfloat16", "float16", "float32", "float64")
# The metrics of each test that `min` can bound.
_METRICS = {
    "state": ("link_width",),
    "memory": ("tested_gib",),
    "compute": (*(f"{dtype}_tflops" for dtype in _DTYPES), "sustained_tflops"),
    "bandwidth": ("copy_gbps", "to_device_gbps", "to_host_gbps"),
    "peer": ("peer_gbps",),
    "collective": ("bus_gbps",),
}


SCHEMA = record(
    "Tests whether a card is sound, and holds it alone meanwhile.",
    {"test": "compute", "min": {"bfloat16_tflops": 600}},
    {
        "test": field(
            "string",
            "What to test. `peer` and `collective` take all of the step's GPUs.",
            "memory",
            enum=list(_METRICS),
        ),
        "burn": field(
            "string",
            "For `compute`: how long to repeat one product, on top of `timeout`. From 10s on, a rate that sags fails.",
            "10m",
            format="duration",
        ),
        "min": record(
            "The least that passes, for the test's metrics. 0 sets no bound.",
            {"copy_gbps": 2500},
            {
                name: field("number", f"For `{test}`.", 16, minimum=0)
                for test, names in _METRICS.items()
                for name in names
            },
        ),
    },
    required=["test"],
)


def check(value: Mapping[str, Any], options: Mapping[str, Any], os: str | None) -> Iterator[str]:
    test = value["test"]
    if "burn" in value and test != "compute":
        yield f"`burn` is for the test compute, not {test}"
    for name in value.get("min", {}):
        if name not in _METRICS[test]:
            yield f"the test {test} has no metric {name}; it has {', '.join(_METRICS[test])}"


def run(step: StepContext) -> str:
    message = _run_test(step, step.value["test"])
    for name, least in step.value.get("min", {}).items():
        if least and name not in step.metrics:
            raise StepError(f"{name} has the bound {least:g}, but cannot be measured here: {message}")
        if least and step.metrics[name] < least:
            raise StepFailed(f"{name} is {step.metrics[name]:.4g}, below the least that passes, {least:g}")
    return message


def _run_test(step: StepContext, test: str) -> str:
    if test == "state":
        return check_state(step)
    if test == "collective":
        return run_collective(step)
    burn = step.value.get("burn", 0)
    step.extend_timeout(burn)
    settings = {"burn": burn, **memory_settings(step)}
    if test != "bandwidth":
        return str(run_worker(step, f"health.{test}", settings)["message"])
    with start_worker(step, "health.bandwidth", settings) as worker:
        worker.await_signal("ready")
        with step.exclusive("copies to the host"):  # the cards share the host's memory and PCIe switches
            worker.signal("turn")
            return str(worker.finish()["message"])


def preview(step: StepView) -> Iterator[str]:
    test = step.value["test"]
    if test == "state":
        yield "# ask the driver about the card, before and during this load"
    yield preview_worker(step, f"health.{test}")


KIND = StepKind(
    "health", SCHEMA, run, check=check, preview=preview, outputs=(), read_only=True, uses_gpu=True, alone_with=("test",)
)
