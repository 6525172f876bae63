"""`planrun run --slurm` against three real nodes. The last test takes one of them down for good."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

from planrun.slurm.clients import min_job_age
from tests.support import ROOT, Project, eventually

if not os.environ.get("PLANRUN_TEST_CLUSTER"):  # conftest.py cannot leave out a file that the command line names
    pytest.skip("these tests drain nodes, so only `nox -s slurm` runs them", allow_module_level=True)

NODES = ("n1", "n2", "n3")
ON_RACK = ("--slurm", "--partition", "rack")
# Slurm shows root every partition. The capability lets the programs be read where only root can.
AS_NOBODY = "setpriv --reuid=nobody --inh-caps=+dac_override --ambient-caps=+dac_override"
QUICK = "checks: [{id: hello, run: echo hello}]"
WAITING = """
checks:
  - {id: quick, run: echo done}
  - id: wait
    needs: [quick]
    run: |
      echo "$SLURM_TASK_PID" > "$SLURMD_NODENAME.pid"
      echo "$SLURM_JOB_ID" > "$SLURMD_NODENAME.part" && mv "$SLURMD_NODENAME.part" "$SLURMD_NODENAME.job"
      until [ -e release ]; do sleep 0.2; done
teardown:
  - {id: tidy, run: touch "$SLURMD_NODENAME.tidied"}
"""


def slurm(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def node_state(node):
    return slurm("sinfo", "-h", "-p", "rack", "-n", node, "-o", "%T")


@pytest.fixture(autouse=True)
def nothing_is_left_in_the_queue():
    yield
    left = slurm("squeue", "-h", "-t", "pending,running", "-o", "%i")
    slurm("scancel", "--me")
    for node in NODES:
        if node_state(node).startswith("drain"):
            slurm("scontrol", "update", f"NodeName={node}", "State=resume")
    assert not left


def start_waiting(project, *arguments, **popen):
    project.write("plan.yaml", WAITING)
    return project.start("run", "plan.yaml", "--backend", "cpu", "--out", "out", *(arguments or ON_RACK), **popen)


def job_on(project, node):
    marker = project.folder / f"{node}.job"
    eventually(marker.exists)
    return marker.read_text().strip()


def faults(outcome):
    return {name.partition("/")[0]: step["message"] for name, step in outcome.steps.items() if name.endswith("(run)")}


def test_all_green(tmp_path):
    project = Project(tmp_path / "it's 100%j $HOME")
    project.write(
        "bin/squeue", f'#!/bin/sh\necho "$*" >> "$0.calls"\nexec {shutil.which("squeue")} "$@"', executable=True
    )
    plan = """
    vars: {word: ""}
    setup:
      - {id: venv, venv: {}}
    checks:
      - id: look
        env: {WORK: "${{ work_dir }}", WORD: "${{ vars.word }}"}
        python: |
          import json, os, sys
          limit = os.popen("squeue -h -j $SLURM_JOB_ID -o %l/%k").read().strip()
          print(json.dumps({**os.environ, "prefix": sys.prefix, "limit": limit}))
    """
    env = {"PATH": f"{project.folder}/bin:{os.environ['PATH']}", "HIP_VISIBLE_DEVICES": "7", "SINFO_PARTITION": "gpu"}
    options = ("--gres", "gpu:2", "--time", "5", "--account", "lab", "--sbatch=--comment=a b", "--var", "word='; $(x)")
    profile = {"SBATCH_WAIT": "1", "SQUEUE_STATES": "pending", "SBATCH_CLUSTERS": "other", "SBATCH_EXPORT": "NONE"}
    profile.update(SBATCH_ERROR=str(tmp_path / "stderr"), LOADED_MODULE="rocm")
    outcome = project.run(plan, *ON_RACK, *options, env=env | profile)

    assert (outcome.code, outcome.red_cases) == (0, [])
    assert outcome.statuses == {f"{node}/{step}": "passed" for node in NODES for step in ("venv", "look")}
    assert outcome.stdout.splitlines()[-1] == "PASSED plan: 3 hosts passed; no GPU was tested"
    assert "[3/3]" in outcome.stdout
    seen = [json.loads(outcome.log(f"{node}/look").splitlines()[-1]) for node in NODES]
    assert len({each["WORK"] for each in seen}) == len({each["prefix"] for each in seen}) == 3
    for node, each in zip(NODES, seen, strict=True):
        assert (each["SLURMD_NODENAME"], each["SLURM_JOB_ACCOUNT"], each["limit"]) == (node, "lab", "5:00/a b")
        assert (each["ROCR_VISIBLE_DEVICES"], each.get("HIP_VISIBLE_DEVICES")) == ("0,1", None)
        assert each["WORD"] == "'; $(x)"
        assert each["LOADED_MODULE"] == "rocm"
        assert "PASSED" in (outcome.out / "runs" / node / "slurm.log").read_text()
    polls = [line for line in (project.folder / "bin/squeue.calls").read_text().splitlines() if "--name" in line]
    assert len(set(polls)) == 1  # one query, for all jobs
    assert "--me" in polls[0].split()
    assert not (tmp_path / "stderr").exists()
    assert not (outcome.out / "jobs").exists()


def test_one_node_fails_a_check_from_nox_in_a_checkout(project):
    project.write("plans/mine.yaml", 'checks: [{id: picky, run: test "$SLURMD_NODENAME" != n2}]')
    shutil.copy(ROOT / "noxfile.py", project.folder)
    for name in ("runner", "pyproject.toml"):
        (project.folder / name).symlink_to(ROOT / name)
    del project.env["PYTHONPATH"]
    project.launcher = [sys.executable, "-m", "nox", "--script-mode=none"]
    outcome = project.planrun("-s", "mine", "--", "--backend", "cpu", "--out", "out", "--slurm", "--nodelist", "n[1-3]")
    assert (outcome.code, outcome.red_cases) == (1, ["n2/picky"])
    assert outcome.statuses == {"n1/picky": "passed", "n2/picky": "failed", "n3/picky": "passed"}
    assert outcome.steps["n2/picky"]["repeat"].endswith("-k picky --slurm --partition=gpu --nodelist=n2")


def test_a_repeat_on_one_node_keeps_the_other_logs_and_no_secret_is_stored(project):
    plan = """
    vars: {hf_token: ""}
    checks:
      - {id: train, run: "scontrol write batch_script $SLURM_JOB_ID script-$SLURMD_NODENAME"}
      - {id: picky, run: 'echo looked; test "${{ vars.hf_token }}" = s3cr3t-one -a $SLURMD_NODENAME != n2'}
    """
    options = ("--slurm", "--var", "hf_token=s3cr3t-one", "--sbatch=--export=PATH,MY_PASSWORD=s3cr3t-two")
    outcome = project.run(plan, *options, "--partition", "gpu")
    assert outcome.red == ["n2/picky"], outcome
    logs = set(outcome.out.rglob("*.log"))
    stored = [project.folder / "script-n1", *(path for path in outcome.out.rglob("*") if path.is_file())]
    assert not [path for path in stored if b"s3cr3t" in path.read_bytes()] and "s3cr3t" not in outcome.text
    assert project.run(plan, *options, "--nodelist", "n2", "-k", "picky").red == ["n2/picky"]
    assert set(outcome.out.rglob("*.log")) == logs


def test_drained_and_unknown_nodes_are_red_and_the_rest_run(project):
    slurm("scontrol", "update", "NodeName=n2", "State=drain", "Reason=bad fan")
    outcome = project.run(QUICK, "--slurm", "--nodelist", "n[1-2],n9")
    assert (outcome.code, outcome.statuses["n1/hello"]) == (1, "passed")
    assert faults(outcome) == {"n2": "the node is drained (bad fan)", "n9": "Slurm has no such node"}
    assert outcome.red_cases == ["n2/(run)", "n9/(run)"]


def test_a_node_under_maintenance_is_red_at_once_unless_its_reservation_is_passed(project):
    reservation = "ReservationName=repair"
    slurm("scontrol", "create", reservation, "Nodes=n1", "Flags=maint", "Users=root", "StartTime=now", "Duration=10")
    try:
        eventually(lambda: node_state("n1") == "maint")
        on_n1 = ("--slurm", "--nodelist", "n1", "--queue-timeout", "30")
        assert faults(project.run(QUICK, *on_n1))["n1"].startswith("the node is reserved for maintenance")
        assert project.run(QUICK, *on_n1, "--sbatch=--reservation=repair").code == 0
    finally:
        slurm("scontrol", "delete", reservation)


def test_a_partition_that_is_closed_to_the_user_is_the_last_choice(project):
    as_user = f'#!/bin/sh\nexec {AS_NOBODY} {shutil.which("sinfo")} "$@"'
    project.write("bin/sinfo", as_user, executable=True)
    plan = 'checks: [{id: where, run: test "$SLURM_JOB_PARTITION" = rack}]'
    outcome = project.run(
        plan, "--slurm", "--nodelist", "n3", env={"PATH": f"{project.folder}/bin:{os.environ['PATH']}"}
    )
    assert outcome.statuses == {"n3/where": "passed"}


def test_how_long_an_ended_job_is_listed():
    assert min_job_age() == 300


def test_jobs_that_never_start(project):
    for node in NODES:
        slurm("sbatch", "-p", "rack", "-w", node, "-o", os.devnull, "-J", "busy", "--wrap", "sleep 100")
    eventually(lambda: len(slurm("squeue", "-h", "-t", "running").splitlines()) == 3)
    process = start_waiting(project, *ON_RACK, "--queue-timeout", "8")
    eventually(lambda: len(slurm("squeue", "-h", "-t", "pending").splitlines()) == 3)
    slurm("scontrol", "update", "NodeName=n2", "State=drain", "Reason=repair")
    slurm("scancel", max(slurm("squeue", "-h", "-t", "pending", "-o", "%i").split(), key=int))
    outcome = project.finish(process)
    assert len(slurm("squeue", "-h", "-n", "busy", "-t", "running").splitlines()) == 3  # others' jobs are left alone
    slurm("scancel", "--name=busy")
    said = faults(outcome)
    assert outcome.code == 1
    assert said["n1"].startswith("never started")
    assert "still queued after 8 s" in said["n1"]
    assert said["n2"] == "the node is draining (repair)"
    assert said["n3"].startswith("never started: the job was cancelled")


def test_a_job_that_sbatch_refuses(project):
    outcome = project.run(QUICK, "--slurm", "--nodelist", "n1", "--gres", "gpu:9")
    assert outcome.code == 1
    assert faults(outcome)["n1"].startswith("never started: sbatch: error:")


def test_a_node_that_cannot_reach_the_output_folder(project):
    process = start_waiting(project, "--slurm", "--nodelist", "n1", "--sbatch=--hold")
    job = eventually(lambda: slurm("squeue", "-h", "-t", "pending", "-o", "%i"))
    shutil.rmtree(project.folder / "out" / "jobs")
    project.write("out/jobs", "")  # from 23.02 on, Slurm would make a folder that is merely absent
    slurm("scontrol", "release", job)
    assert "must be able to write to the output folder" in faults(project.finish(process))["n1"]


def test_a_failed_query_is_repeated_and_a_forgotten_job_is_red(project):
    once = '#!/bin/sh\n[ -e "$0.asked" ] && exit 0\ntouch "$0.asked"; echo "Socket timed out" >&2; exit 1'
    project.write("bin/squeue", once, executable=True)
    env = {"PATH": f"{project.folder}/bin:{os.environ['PATH']}"}
    outcome = project.run(WAITING, "--slurm", "--nodelist", "n1", env=env)
    assert outcome.code == 1
    assert faults(outcome)["n1"].startswith("Slurm forgot job")


def test_several_plans_and_a_shard(project):
    for name in "ab":
        project.write(f"{name}.yaml", "checks: [{id: one, run: echo}, {id: two, run: echo}]")
    options = ("--backend", "cpu", "--out", "out", "--slurm", "--nodelist", "n1", "--shard", "2/2")
    assert project.planrun("run", "a.yaml", "b.yaml", *options).code == 0
    for name in "ab":
        merged = json.loads((project.folder / "out" / name / "report.json").read_text())
        assert [step["id"] for step in merged["steps"]] == ["n1-shard2of2/two"]
        assert "partial run (shard 2/2)" in merged["notices"]
    project.write("b.yaml", "checks: [{rnu: echo}]")
    assert project.planrun("run", "a.yaml", "b.yaml", *options).code == 2
    assert b"<error" in (project.folder / "out" / "a" / "junit.xml").read_bytes()


def test_killed_and_cancelled_in_mid_run(project):
    process = start_waiting(project)
    jobs = {node: job_on(project, node) for node in NODES}
    os.kill(int((project.folder / "n1.pid").read_text()), signal.SIGKILL)
    slurm("scancel", jobs["n2"])
    eventually(lambda: slurm("squeue", "-h", "-o", "%N") == "n3")
    project.write("release", "")
    outcome = project.finish(process)
    said = faults(outcome)
    assert (outcome.code, list(said)) == (1, ["n1", "n2"])
    assert said["n1"].startswith("the job crashed with SIGKILL")
    assert said["n2"].startswith("the job was cancelled")
    assert outcome.statuses["n2/quick"] == outcome.statuses["n3/wait"] == "passed"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_cancels_the_jobs(project, number):
    process = start_waiting(project, start_new_session=True)
    jobs = [job_on(project, node) for node in NODES]
    assert b"incomplete" in (project.folder / "out" / "junit.xml").read_bytes()
    os.killpg(process.pid, number)
    outcome = project.finish(process)
    assert outcome.code == outcome.report["exit_code"] == 130
    assert slurm("squeue", "-h", "-t", "all", "-j", ",".join(jobs), "-o", "%T").split() == ["CANCELLED"] * 3
    assert all(message.startswith("the job was cancelled") for message in faults(outcome).values())
    assert {f"{node}/(run)" for node in NODES} <= set(outcome.red_cases)
    assert all((project.folder / f"{node}.tidied").exists() for node in NODES)


@pytest.mark.parametrize(
    ("plan", "arguments", "env", "complaint"),
    [
        ("checks: [{run: x, timout: 1}]", ON_RACK, {}, "unknown key 'timout'"),
        (f"os: windows\n{QUICK}", ON_RACK, {}, "is for windows"),
        (QUICK, ("--slurm", "--partition", "rakc"), {}, "no nodes in a partition 'rakc'"),
        (QUICK, (*ON_RACK, "--rerun-failed"), {}, "--rerun-failed does not work"),
        (QUICK, ("--nodelist", "n1"), {}, "--nodelist needs --slurm"),
        (QUICK, ON_RACK, {"PATH": "/nowhere"}, "sinfo is not on PATH"),
    ],
)
def test_what_cannot_work_submits_nothing(project, plan, arguments, env, complaint):
    before = set(slurm("squeue", "-h", "-t", "all", "-o", "%i").split())
    outcome = project.run(plan, *arguments, env=env)
    assert (outcome.code, len(outcome.red_cases)) == (2, 1)
    assert complaint in outcome.stderr
    assert set(slurm("squeue", "-h", "-t", "all", "-o", "%i").split()) <= before


def test_timed_out_and_down(project):
    process = start_waiting(project, "--slurm", "--nodelist", "n2,n3", "--time", "10")
    timed, _ = job_on(project, "n2"), job_on(project, "n3")
    slurm("scontrol", "update", f"JobId={timed}", "EndTime=now+2")
    slurm("scontrol", "update", "NodeName=n3", "State=down", "Reason=power lost")
    said = faults(project.finish(process))
    assert said["n2"].startswith("the job timed out")
    assert said["n3"].startswith("the node went down")
    assert faults(project.run(QUICK, "--slurm", "--nodelist", "n3")) == {"n3": "the node is down (power lost)"}
