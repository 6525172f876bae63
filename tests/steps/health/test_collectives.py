"""What passes between cards. The cards are stand-ins; the ranks are real processes that meet over gloo."""

import pytest

from tests.steps.checks.running import assert_ended

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("one_torch")]
PART = "checks:\n  - include: planrun:parts/collectives.yaml"


def test_sound_cards_pass(rack):
    outcome = rack.add_nvidia(2).check(PART)
    assert_ended(outcome, "peer-copies", "passed", "right in all 2 directions")
    assert_ended(outcome, "collective-all-reduce", "passed", "the sums of 2 ranks are right")


def test_a_wrong_copy_and_a_wrong_sum_are_red(rack):
    rack.add_nvidia(2).give_faults({0: {"corrupts_copies": True}, 1: {"sums_wrongly": True}})
    outcome = rack.check(PART)
    assert_ended(outcome, "peer-copies", "failed", "a copy from cuda:0 to cuda:1 changed 1 of")
    assert_ended(outcome, "collective-all-reduce", "failed", "rank 1: an all-reduce gave wrong sums in 1 of 1001")


def test_a_rank_that_hangs_meets_the_deadline(rack):
    rack.add_nvidia(2).give_faults({1: {"hangs": True}})
    outcome = rack.check(PART, "-k", "collective", "--var", "deadline=3s")
    assert_ended(outcome, "collective-all-reduce", "failed", "timed out after 3 s: rank 0 was", "; rank 1 was")
    assert "NCCL_P2P_DISABLE=1" in outcome.stdout
