"""An NVIDIA card's condition, from NVML. A child process asks, since the library can hang on a sick card."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from planrun.backends.base import Card, CardState
from planrun.backends.tools import ask
from planrun.errors import StepError
from planrun.host.environment import Environment

# The other reasons, such as being idle or at the power cap, are those of a sound card.
_BAD_CLOCK_REASONS = {
    0x8: "hardware slowdown",
    0x20: "heat, by the driver",
    0x40: "heat, by the hardware",
    0x80: "the power brake",
}
_IN_A_CONTAINER = "In a container, NVIDIA_DRIVER_CAPABILITIES must include `utility`."
_NAME_THE_CARDS = "Among unlike cards, give CUDA_VISIBLE_DEVICES UUIDs, or set CUDA_DEVICE_ORDER=PCI_BUS_ID."


def read_state(card: Card, env: Environment) -> CardState:
    own_imports = env.updated({"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))})
    answer = ask(sys.executable, ["-c", f"import {__name__} as nvml; nvml.main()", card.uuid], own_imports, [])
    if answer.timed_out:
        return CardState(trouble=f"NVML {answer.trouble}")
    if answer.trouble:
        raise StepError(f"the Python that asks NVML {answer.trouble}", details=answer.text)
    reply = json.loads(next(line for line in answer.text.splitlines() if line.startswith("{")))
    if "unread" in reply:
        remedy = f"NVML comes with NVIDIA's driver. {_IN_A_CONTAINER}" if card.uuid else _NAME_THE_CARDS
        raise StepError(f"the card's state cannot be read: NVML says: {reply['unread']}", remedy=remedy)
    return CardState(**reply)


def main() -> None:
    """Print the state of the card whose UUID is the first argument."""
    import pynvml

    try:
        reply = asdict(_ask_nvml(pynvml, sys.argv[1]))
    except pynvml.NVMLError as error:
        reply = {"trouble": f"NVML says: {error}"} if _is_fatal(pynvml, error) else {"unread": str(error)}
    print(json.dumps(reply))


def _is_fatal(pynvml: Any, error: Any) -> bool:
    return error.value in (pynvml.NVML_ERROR_GPU_IS_LOST, pynvml.NVML_ERROR_RESET_REQUIRED)


def _ask_nvml(pynvml: Any, uuid: str) -> CardState:
    def get(function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except pynvml.NVMLError as error:
            if _is_fatal(pynvml, error):
                raise
            return None

    pynvml.nvmlInit()
    card = instance = pynvml.nvmlDeviceGetHandleByUUID(uuid)
    if uuid.startswith("MIG-"):
        card = pynvml.nvmlDeviceGetDeviceHandleFromMigDeviceHandle(instance)
    since_start = pynvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED, pynvml.NVML_VOLATILE_ECC
    state = CardState(
        uncorrected_errors=get(pynvml.nvmlDeviceGetTotalEccErrors, card, *since_start),
        link_width=get(pynvml.nvmlDeviceGetCurrPcieLinkWidth, card),
        link_generation=get(pynvml.nvmlDeviceGetCurrPcieLinkGeneration, card),
        full_width=get(pynvml.nvmlDeviceGetMaxPcieLinkWidth, card),
        full_generation=get(pynvml.nvmlDeviceGetMaxPcieLinkGeneration, card),
        replays=get(pynvml.nvmlDeviceGetPcieReplayCounter, card),
    )
    if (c2c := get(pynvml.nvmlDeviceGetC2cModeInfoV, card)) and c2c.isC2cEnabled:
        state.link_width = state.link_generation = None  # a Grace feeds it over NVLink, beside a token PCIe link
    # Cards from Ampere on remap rows, and older ones retire pages.
    if rows := get(pynvml.nvmlDeviceGetRemappedRows, card):
        corrected, uncorrected, pending, failed = rows
        state.retired, state.waits_to_retire, state.failed_to_retire = corrected + uncorrected, pending > 0, failed > 0
    elif (pending := get(pynvml.nvmlDeviceGetRetiredPagesPendingStatus, card)) is not None:
        causes = range(pynvml.NVML_PAGE_RETIREMENT_CAUSE_COUNT)
        state.retired = sum(len(get(pynvml.nvmlDeviceGetRetiredPages, card, cause) or ()) for cause in causes)
        state.waits_to_retire = pending > 0
    if (reasons := get(pynvml.nvmlDeviceGetCurrentClocksEventReasons, card)) is not None:
        state.throttling = [reason for bit, reason in _BAD_CLOCK_REASONS.items() if reasons & bit]
    processes = get(pynvml.nvmlDeviceGetComputeRunningProcesses, instance)
    # Windows lists every program that has a window, and tells nobody's memory.
    if processes is not None and all(process.usedGpuMemory is not None for process in processes):
        state.processes = [process.pid for process in processes]
    return state
