"""`gpus`, on a machine with eight stand-in cards."""

import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from planrun.engine.gpu_pool import Demand, GpuPool
from planrun.results import Gpu
from tests.standins.machine import StandInMachine

# Takes a lock for each visible card, which fails if another step has it.
HOLD = """
        run: |
          cards=$CUDA_VISIBLE_DEVICES; echo $cards
          for card in ${cards//,/ }; do mkdir ${{ work_dir }}/$card; done; sleep 0.1
          for card in ${cards//,/ }; do rmdir ${{ work_dir }}/$card; done
"""


@pytest.fixture
def rack(project, tmp_path):
    StandInMachine(tmp_path / "machine").add_nvidia(8).attach(project)
    return project


def cards(outcome, name):
    return outcome.steps[name]["output"].split(",")


def test_cards_are_held_alone_and_each_gets_a_case(rack):
    plan = f"""
    checks:
      - id: each
        gpus: each{HOLD}
      - id: pair
        matrix: {{n: [1, 2, 3, 4, 5]}}
        gpus: 2{HOLD}
      - id: shared
        matrix: {{n: [1, 2, 3]}}
        cwd: ${{{{ work_dir }}}}
        run: echo $CUDA_VISIBLE_DEVICES; for _ in 1 2; do test ! -e $CUDA_VISIBLE_DEVICES; sleep 0.1; done
      - {{id: all, gpus: all, needs: each, run: 'echo "[$CUDA_VISIBLE_DEVICES]"; test -z "$(ls ${{{{ work_dir }}}})"'}}
      - {{id: too-many, gpus: 9, run: "true"}}
      - {{id: own-mask, gpus: 1, run: "true", env: {{CUDA_VISIBLE_DEVICES: 3}}}}
    """
    outcome = rack.run(plan, "-j", "16", backend="auto")
    assert outcome.red == ["too-many", "own-mask"], outcome
    assert outcome.steps["too-many"]["message"] == "it needs 9 GPUs, but 8 can be used"
    each = [cards(outcome, f"each[gpu={index}]") for index in range(8)]
    assert len({card for (card,) in each}) == 8
    assert outcome.steps["each[gpu=5]"]["gpus"][0].startswith("GPU 5: NVIDIA")
    assert all(len(cards(outcome, f"pair[n={n}]")) == 2 for n in range(1, 6))
    assert cards(outcome, "shared[n=2]") == each[0]
    assert (outcome.steps["all"]["output"], len(outcome.steps["all"]["gpus"])) == ("[]", 8)


def test_an_inherited_mask_is_narrowed_and_never_widened(rack):
    plan = "checks: [{id: a, gpus: each, run: echo $CUDA_VISIBLE_DEVICES}, {id: b, gpus: 3, run: 'true'}]"
    everything = rack.run(plan, backend="cuda").report["host"]["gpus"]
    outcome = rack.run(plan, backend="cuda", env={"CUDA_VISIBLE_DEVICES": "6,2"})
    assert outcome.statuses == {"a[gpu=0]": "passed", "a[gpu=1]": "passed", "b": "failed"}
    for place, card in enumerate((6, 2)):
        assert outcome.steps[f"a[gpu={place}]"]["output"] in (str(card), everything[card]["uuid"])


def test_a_server_that_holds_every_card_does_not_starve_its_clients(rack):
    plan = """
        checks:
          - {id: server, gpus: all, run: echo up; sleep 300, background: {ready: {stdout: up}}}
          - {id: data, run: "true"}
          - {id: client, needs: [server, data], run: "true"}
        """
    assert rack.run(plan, "-j", "4", backend="cuda").code == 0


def test_a_timed_check_has_the_gpu_under_test_to_itself(rack):
    rack.write(
        "site/torch.py", "import os, time; print(os.getenv('CUDA_VISIBLE_DEVICES')); time.sleep(0.3); os._exit(1)"
    )
    plan = """
        vars:
          late: {code: x, name: k, block: 1, grid: 1, args: [{name: x, shape: 1}], equals: {x: "1"}, time: {},
                 defines: {B: "${{ backend }}"}}
        x-kernel: &kernel {code: x, name: k, block: 1, grid: 1, args: [{name: x, shape: 1}], equals: {x: "1"}}
        x-step: &step {env: {PYTHONPATH: "${{ plan_dir }}/site", PYTHONUNBUFFERED: 1, PLANRUN_NO_FORK: 1}}
        checks:
          - {<<: *step, id: before, kernel: *kernel}
          - {id: beside, run: sleep 0.3}
          - {<<: *step, id: timed, kernel: {<<: *kernel, time: {}}}
          - {<<: *step, id: timed-late, kernel: {<<: *kernel, time: {}, defines: {B: "${{ backend }}"}}}
          - {<<: *step, id: timed-by-reference, kernel: "${{ vars.late }}"}
          - {<<: *step, id: after, kernel: *kernel}
          - {<<: *step, id: on-a-card, gpus: 1, kernel: {<<: *kernel, time: {}}}
    """
    outcome = rack.run(plan, "-j", "8", "--use-python", sys.executable, backend="cuda")

    def beside(name):
        spans = {
            key: (step["started"], step["started"] + step["duration"] - 0.001) for key, step in outcome.steps.items()
        }
        begin, end = spans.pop(name)
        return {other for other, span in spans.items() if span[0] < end and begin < span[1]} - {"on-a-card"}

    assert beside("before") >= {"after"}, outcome
    for name in ("timed", "timed-late", "timed-by-reference"):
        assert not beside(name)
        assert (
            outcome.steps[name]["output"].splitlines()[0] == outcome.steps["before"]["output"].splitlines()[0] != "None"
        )
    assert outcome.steps["on-a-card"]["gpus"][0].startswith("GPU 7")


def test_without_a_gpu_each_skips_and_the_others_fail(project):
    outcome = project.run("checks: [{run: 'true', gpus: each}, {run: 'true', gpus: all}, {run: 'true', gpus: 1}]")
    assert list(outcome.statuses.values()) == ["skipped", "failed", "failed"]


def test_a_row_is_chosen_on_every_card_by_its_id_without_one(rack):
    plan = "checks: [{id: a, matrix: {n: [1, 10]}, gpus: each-shared, run: 'true'}]"
    assert list(rack.run(plan, "-k", "a[n=1]", backend="cuda").steps) == [f"a[n=1,gpu={card}]" for card in range(8)]
    assert list(rack.run(plan, "-k", "a[n=1]").steps) == ["a[n=1]"]


def test_without_a_gpu_each_shared_runs_once(project):
    assert project.run("checks: [{id: a, run: 'true', gpus: each-shared}]").statuses == {"a": "passed"}


@pytest.mark.slow
def test_the_cases_of_each_shared_meet_on_their_card(rack):
    plan = """
        checks:
          - id: meet
            matrix: {side: [{name: a, other: b}, {name: b, other: a}]}
            gpus: each-shared
            timeout: 60s
            cwd: ${{ work_dir }}
            run: |
              touch ${{ matrix.side.name }}$CUDA_VISIBLE_DEVICES; echo $CUDA_VISIBLE_DEVICES
              until test -e ${{ matrix.side.other }}$CUDA_VISIBLE_DEVICES; do sleep 0.05; done
        """
    outcome = rack.run(plan, "-j", "16", backend="cuda")
    assert outcome.code == 0, outcome
    assert [cards(outcome, f"meet[side=b,gpu={index}]") for index in range(8)] == [[str(index)] for index in range(8)]


DEMANDS = st.builds(
    Demand, st.sampled_from([None, None, 1, 2, 5, "all"]), st.none(), st.booleans(), st.booleans()
) | st.builds(Demand, st.sampled_from(["each", "each-shared"]), st.integers(0, 7), st.booleans(), st.booleans())


@given(events=st.lists(DEMANDS | st.integers(0, 20), max_size=60))
def test_no_card_is_given_twice_and_contexts_fit_in_memory(events):
    gpus = [Gpu(index, "card", "", memory_mib=4000) for index in range(8)]
    pool, running = GpuPool(gpus), []
    for number, event in enumerate(events):
        if isinstance(event, int):
            if running:
                pool.release(running.pop(event % len(running))[0])
        elif (held := pool.take(str(number), event)) is not None:
            assert len(held) == {None: 0, "all": 8, "each": 1, "each-shared": 1}.get(event.gpus, event.gpus)
            running.append((str(number), event, held))
        else:
            assert running
        for gpu in gpus:
            users = [demand for _, demand, held in running if gpu in (held or gpus[:1])]
            assert len(users) < 2 or all(demand.gpus in (None, "each-shared") and not demand.alone for demand in users)
            assert sum(demand.opens_context for demand in users) <= 2


PART = """
steps:
  - id: pick
    run: echo card $CUDA_VISIBLE_DEVICES; test $CUDA_VISIBLE_DEVICES != 5
    outputs: {card: {pattern: 'card (.+)'}}
  - {id: use, needs: pick, run: "test ${{ steps.pick.card }} = $CUDA_VISIBLE_DEVICES"}
  - {id: pair, gpus: 2, run: echo $CUDA_VISIBLE_DEVICES}
"""
INCLUDING = "{vars: {gpus: ''}, checks: [{id: p, include: part.yaml, gpus: '${{ vars.gpus }}'}]}"


def test_an_include_runs_card_by_card_so_a_bad_card_blocks_only_its_own_steps(rack):
    rack.write("part.yaml", PART)
    outcome = rack.run(INCLUDING, "--var", "gpus=each", backend="cuda")
    assert {name: status for name, status in outcome.statuses.items() if status != "passed"} == {
        "p/pick[gpu=5]": "failed",
        "p/use[gpu=5]": "blocked",
    }
    assert len(outcome.steps) == 8 + 8 + 1
    assert len(cards(outcome, "p/pair")) == 2
    assert rack.run(INCLUDING, backend="cuda").statuses == dict.fromkeys(["p/pick", "p/use", "p/pair"], "passed")


@pytest.mark.parametrize(("plan", "check"), [("linux", "matmul-extension"), ("windows", "add-one-jit")])
def test_the_shipped_checks_run_on_every_card_and_keep_their_ids_on_one(rack, plan, check):
    def cases(*options, **env):
        shown = rack.planrun("run", plan, "--backend", "cuda", "--dry-run", *options, env=env).stdout
        return [word for word in shown.split() if word.partition("[")[0] == check]

    assert cases() == [f"{check}[gpu={card}]" for card in range(8)]
    assert cases(CUDA_VISIBLE_DEVICES="3") == cases("--var", "gpus=") == [check]


def test_on_one_card_a_part_that_would_run_on_each_keeps_its_ids_and_finds_its_outputs(rack):
    rack.write("part.yaml", PART + '  - {id: alone, gpus: each, needs: pick, run: "echo ${{ steps.pick.card }}"}')
    outcome = rack.run(INCLUDING, "--var", "gpus=each-if-several", backend="cuda", env={"CUDA_VISIBLE_DEVICES": "3"})
    assert outcome.statuses == {**dict.fromkeys(["p/pick", "p/use", "p/alone[gpu=0]"], "passed"), "p/pair": "failed"}
    assert outcome.report["notices"] == []


def test_a_run_that_left_cards_out_says_so_everywhere(rack):
    plan = """
        checks:
          - {id: first, run: 'true'}
          - {id: pair, gpus: 2, run: 'true'}
          - {id: never, gpus: all, when: {os: windows}, run: 'true'}
          - {id: each, gpus: each-shared, run: 'true'}
        """
    outcome = rack.run(plan, "-k", "first", "-k", "pair", "-k", "never", backend="cuda")
    written = [(outcome.out / name).read_text() for name in ("report.json", "junit.xml", "report.html")]
    assert (outcome.code, ["3 of 8 GPUs" in text for text in (outcome.text, *written)]) == (0, [True] * 4)
    assert rack.run(plan, backend="cuda").report["notices"] == []
    hidden = rack.run(plan, "-k", "first", "-k", "each", backend="auto", env={"CUDA_VISIBLE_DEVICES": ""})
    assert (hidden.red, "no GPU was tested" in hidden.text) == (["each"], True)


def test_among_unlike_cards_a_case_has_its_own_architecture(project, tmp_path):
    StandInMachine(tmp_path / "machine").add_amd("gfx1036", "gfx1100", "gfx942").attach(project)
    echo = "run: 'echo ${{ gpu.arch }} ${{ gpu.extras }}'"
    outcome = project.run(f"checks: [{{id: a, gpus: each-if-several, {echo}}}]", backend="auto")
    assert {name: step["output"] for name, step in outcome.steps.items()} == {
        "a[gpu=1]": "gfx1100 device-gfx1100,device-gfx942",
        "a[gpu=2]": "gfx942 device-gfx1100,device-gfx942",
    }
    assert project.run(f"checks: [{{id: a, {echo}}}]", backend="auto").steps["a"]["output"] == "gfx1100 device-gfx1100"


def test_a_shard_cannot_be_narrowed_to_a_card(rack):
    plan = "checks: [{id: good, run: 'true'}, {id: a, gpus: each, run: 'false'}]"
    outcome = rack.run(plan, "-k", "good", "-k", "a[gpu=1]", "--shard", "1/1", backend="cuda")
    assert (outcome.code, outcome.steps) == (2, {})
    assert "-k a[gpu=1] matches no check" in outcome.stderr


def test_naming_a_card_that_is_not_there_is_refused(rack):
    outcome = rack.run("checks: [{id: a, gpus: each, run: 'true'}]", "-k", "a[gpu=1]", "-k", "a[gpu=9]", backend="cuda")
    assert (outcome.code, outcome.steps) == (2, {})
    assert "this machine has no such GPU" in outcome.stderr


def test_each_alone_holds_every_card_and_runs_once_on_cpu(rack):
    plan = f"""
    checks:
      - id: hold
        matrix: {{n: [1, 2]}}
        gpus: each-alone{HOLD}"""
    outcome = rack.run(plan, "-j", "16", backend="cuda")
    assert (outcome.code, len(outcome.steps)) == (0, 16), outcome
    assert rack.run("checks: [{id: a, gpus: each-alone, run: 'true'}]").statuses == {"a": "passed"}


def test_a_mask_in_the_plans_env_stands_and_is_not_overruled_by_gpus(rack):
    checks = "[{id: plain, run: test $CUDA_VISIBLE_DEVICES = 5}, {id: held, gpus: 1, run: 'true'}]"
    outcome = rack.run(f"env: {{CUDA_VISIBLE_DEVICES: 5}}\nchecks: {checks}", backend="cuda")
    assert outcome.statuses == {"plain": "passed", "held": "error"}
    assert "the plan sets CUDA_VISIBLE_DEVICES" in outcome.steps["held"]["message"]
