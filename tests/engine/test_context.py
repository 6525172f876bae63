"""What a kind can do with its step: wait, and hold a key against other steps."""

import threading
import time

import pytest

from planrun.errors import StepError, StepFailed
from tests.engine.contexts import runtime_in, step_of


@pytest.fixture
def runtime(tmp_path):
    return runtime_in(tmp_path)


def test_a_wait_ends_with_its_value_its_time_out_or_an_interrupt(runtime):
    answers = iter([None, "", "ready"])
    assert step_of(runtime).wait_for(lambda: next(answers)) == "ready"
    with pytest.raises(StepFailed, match=r"^timed out after 0.05 s, while waiting for the port$"):
        step_of(runtime, 0.05).wait_for(lambda: None, "waiting for the port")
    runtime.interrupts.count = 1
    with pytest.raises(StepError, match=r"^interrupted$"):
        step_of(runtime).wait_for(lambda: None)


@pytest.mark.parametrize(
    ("held", "wanted", "slots", "waits"),
    [
        ("venv a", "venv a", 1, True),
        ("venv a", "venv ab", 1, False),
        ("venv a", "venv a", 2, False),
        ("out/*", "out/a/*", 1, True),
        ("out/a/*", "out/*", 1, True),
        ("out/a/*", "out/b/*", 1, False),
    ],
)
def test_which_keys_exclude_each_other(runtime, held, wanted, slots, waits):
    runtime.interrupts.count = 1  # which ends a wait at once
    with step_of(runtime).exclusive(held):
        try:
            with step_of(runtime).exclusive(wanted, slots):
                waited = False
        except StepError:
            waited = True
    assert waited == waits


def test_the_wait_for_a_key_costs_none_of_the_time_out(runtime):
    holding = threading.Event()

    def hold():
        with step_of(runtime).exclusive("key"):
            holding.set()
            time.sleep(0.3)

    threading.Thread(target=hold).start()
    holding.wait()
    step = step_of(runtime, 60)
    deadline = time.monotonic() + step.seconds_left
    with step.exclusive("key"):
        assert time.monotonic() + step.seconds_left > deadline + 0.01
