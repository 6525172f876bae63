"""The parts of `--slurm` that need no cluster. test_cluster.py has the rest."""

import argparse

import pytest

from planrun.backends import MASK_VARIABLES
from planrun.cli.slurm_options import add_slurm_options, slurm_request
from planrun.errors import UsageError
from planrun.slurm.clients import call
from planrun.slurm.jobs import Job, judge, read_wait_status
from planrun.slurm.nodes import ClusterNode
from tests.analysis.merge.samples import report, step

GREEN, RED, CUT_SHORT = report("n1", "x"), report("n1", step("x", "failed")), report("n1", "x", complete=False)


def request(line):
    parser = argparse.ArgumentParser()
    add_slurm_options(parser)
    return slurm_request(parser.parse_args(line.split()))


def test_options():
    assert request("") is None
    asked = request("--slurm --nodelist n1 --gres gpu:2 --sbatch=--exclusive --sbatch=-c8 --queue-timeout 1.5m")
    assert (asked.sbatch_options, asked.queue_seconds) == (("--exclusive", "-c8", "--gres=gpu:2"), 90)
    for option in ("--qos=debug", "-qQuick", "-H", "-vv", "--wait-all-nodes=1", "--export=NONE", "--no-kill"):
        assert request(f"--slurm --nodelist n1 --sbatch={option}").sbatch_options == (option,)


def test_an_exit_code_is_read_in_both_forms_or_not_at_all():
    assert list(map(read_wait_status, ["768", "3:0", "9", "0:9", "N/A", ""])) == [768, 768, 9, 9, None, None]


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("--gres gpu:1", "--gres needs --slurm"),
        ("--queue-timeout 5", "--queue-timeout needs --slurm"),
        ("--slurm", "needs --partition or --nodelist"),
        ("--slurm --partition p --nodelist=", "--nodelist is empty"),
        ("--slurm --partition p --queue-timeout soon", "takes a duration"),
        ("--slurm --partition p --queue-timeout 0", "takes a duration"),
        ("--slurm --partition p --sbatch job.sh", "one whole option"),
        ("--slurm --partition p --sbatch=--array=1-4", "cannot pass --array"),
        ("--slurm --partition p --sbatch=-N2", "cannot pass -N"),
        ("--slurm --partition p --sbatch=--quiet", "cannot pass --quiet"),
        ("--slurm --partition p --sbatch=--qui", "cannot pass --quiet"),
        ("--slurm --partition p --sbatch=-Q", "cannot pass -Q"),
        ("--slurm --partition p --sbatch=-HQ", "cannot pass -Q"),
    ],
)
def test_bad_options(line, complaint):
    with pytest.raises(UsageError, match=complaint):
        request(line)


@pytest.mark.parametrize(
    ("state", "wait_status", "left", "problem"),
    [
        ("COMPLETED", 0, GREEN, ""),
        ("FAILED", 1 << 8, RED, ""),
        ("COMPLETED", 0, CUT_SHORT, "job 7 completed without a whole report"),
        ("COMPLETED", 0, RED, "job 7 completed, although its report is red"),
        ("FAILED", 0, GREEN, "(job 7, FAILED)"),
        ("FAILED", 3 << 8, GREEN, "exited with code 3"),
        ("FAILED", 1 << 8, CUT_SHORT, "No module named yaml"),
        ("COMPLETED", None, GREEN, ""),
        ("FAILED", None, RED, ""),
        ("FAILED", None, GREEN, "the job ended with an unknown exit code"),
        ("TIMEOUT", None, RED, "timed out"),
        ("NODE_FAIL", 0, GREEN, "the node went down"),
        ("CANCELLED", 0, GREEN, "cancelled"),
        ("OUT_OF_MEMORY", 0, RED, "ran out of memory"),
    ],
)
def test_a_node_passes_only_with_completed_and_a_whole_green_report(tmp_path, state, wait_status, left, problem):
    (tmp_path / "slurm.log").write_text("No module named yaml\n")
    job = Job(ClusterNode("n1"), [], {}, tmp_path, tmp_path / "slurm.log", "7", state, wait_status=wait_status)
    judged = judge(job, left)
    assert judged.ok == (state == "COMPLETED" and left is GREEN)
    assert problem in judged.problem if problem else judged is left


@pytest.mark.parametrize(("export", "passed_on"), [("ALL", "ALL,"), ("NONE", ""), ("PATH", "PATH,")])
def test_a_secret_reaches_the_job_and_is_not_in_its_script(tmp_path, export, passed_on):
    secret = "hf_token=a b$'c"
    job = Job(ClusterNode("n1"), ["sh", "-c", 'echo "$1"; env', "sh", secret], {}, tmp_path, tmp_path, hidden=[secret])
    printed, *inherited = call("sh", stdin=job.script(), **job.secret_variables).splitlines()
    assert printed == secret
    assert "hf_token=a" not in job.script() + "".join(inherited)
    arguments = job.sbatch_arguments(request(f"--slurm --nodelist n1 --sbatch=--export={export}"), "name")
    assert [word for word in arguments if word.startswith("--export")][-1] == f"--export={passed_on}PLANRUN_ARGUMENT_0"


def test_no_backends_mask_reaches_a_node(monkeypatch):
    for name in MASK_VARIABLES:
        monkeypatch.setenv(name, "0")
    inherited = {line.partition("=")[0] for line in call("env").splitlines()}
    assert "ONEAPI_DEVICE_SELECTOR" in MASK_VARIABLES
    assert "PATH" in inherited
    assert inherited.isdisjoint(MASK_VARIABLES)
