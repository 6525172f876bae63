"""What takes minutes, or an accounting database, on a real cluster: stand-ins for Slurm's clients and the clock."""

from types import SimpleNamespace

import pytest

from planrun.slurm import batch, clients, nodes
from planrun.slurm.clients import SlurmError
from planrun.slurm.jobs import Job
from planrun.slurm.nodes import SlurmRequest, find_nodes

POLICY = (
    "sbatch: error: {}; sbatch: error: Batch job submission failed: "
    "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"
)


class Cluster:
    """Five nodes, on which a job takes 1000 s."""

    def __init__(self):
        self.now, self.submitted, self.said = 0.0, {}, []
        self.max_submit, self.refusal = 99, "QOSMaxSubmitJobPerUserLimit"
        self.min_job_age, self.federated = 300, False
        self.n1_state, self.n1_back_at = "idle", 0

    def sleep(self, seconds):
        self.now += seconds

    def call(self, client, *arguments, stdin=""):
        return "\n".join(getattr(self, client)(arguments))

    def scontrol(self, arguments):
        return [f"MinJobAge               = {self.min_job_age} sec"]

    def scancel(self, arguments):
        return []

    def sinfo(self, arguments):
        n1 = self.n1_state if self.now < self.n1_back_at else "idle"
        return [f"n{number}|gpu*|up|{n1 if number == 1 else 'idle'}|none" for number in range(1, 6)]

    def sbatch(self, arguments):
        if sum(self.now < start + 1000 for start in self.submitted.values()) >= self.max_submit:
            raise SlurmError(POLICY.format(self.refusal))
        start = max(self.now, self.n1_back_at if "--nodelist=n1" in arguments else 0)
        self.submitted[len(self.submitted) + 1] = start
        return [str(len(self.submitted))]

    def squeue(self, arguments):
        for job, start in self.submitted.items():
            if self.now < start:
                yield f"{job}|PENDING|0:0||ReqNodeNotAvail, UnavailableNodes:n1"
            elif self.now < start + 1000:
                yield f"{job}|RUNNING|0:0|n{job}|None"
            elif self.now < start + 1000 + self.min_job_age:
                yield f"{job}|COMPLETED|0:0|n{job}|None"
            if self.federated:
                yield f"{job}|REVOKED|0:0||None"

    def run(self, folder):
        request = SlurmRequest("gpu", "", (), queue_seconds=900)
        jobs = [Job(node, ["true"], {}, folder, folder / "log") for node in find_nodes(request)]
        batch.Batch(jobs, request, SimpleNamespace(count=0), self.said.append).run()
        return [job.problem or job.state for job in jobs]


@pytest.fixture
def cluster(monkeypatch):
    cluster = Cluster()
    for module in (batch, clients, nodes):
        monkeypatch.setattr(module, "call", cluster.call)
    monkeypatch.setattr(batch, "time", SimpleNamespace(monotonic=lambda: cluster.now, sleep=cluster.sleep))
    return cluster


@pytest.mark.parametrize("limit", ["QOSMaxSubmitJobPerUserLimit", "AssocMaxSubmitJobLimit", "AssocGrpSubmitJobsLimit"])
def test_jobs_past_the_submit_limit_wait_for_others_to_end(cluster, tmp_path, limit):
    cluster.max_submit, cluster.refusal = 2, limit
    assert cluster.run(tmp_path) == ["COMPLETED"] * 5
    assert sum(limit in line for line in cluster.said) == 1


def test_a_queue_that_never_has_room_ends_at_the_queue_timeout(cluster, tmp_path):
    cluster.max_submit = 0
    assert set(cluster.run(tmp_path)) == {
        f"never started: the queue had no room for 900 s: {POLICY.format(cluster.refusal)}"
    }
    assert 900 < cluster.now < 1000


def test_another_limit_is_final(cluster, tmp_path):
    cluster.max_submit, cluster.refusal = 0, "QOSMaxWallDurationPerJobLimit"
    assert set(cluster.run(tmp_path)) == {f"never started: {POLICY.format(cluster.refusal)}"}
    assert cluster.now == 0


def test_an_end_is_seen_where_slurm_forgets_it_in_two_seconds(cluster, tmp_path):
    cluster.min_job_age = 2
    assert cluster.run(tmp_path) == ["COMPLETED"] * 5


def test_a_revoked_sibling_does_not_hide_the_job(cluster, tmp_path):
    cluster.federated = True
    assert cluster.run(tmp_path) == ["COMPLETED"] * 5


@pytest.mark.parametrize(
    ("state", "back_at", "expected"),
    [
        ("idle*", 800, "the node does not answer"),
        ("unknown*", 800, "the node does not answer"),
        ("idle*", 90, "COMPLETED"),
        ("reboot*", 800, "COMPLETED"),
        ("idle~", 800, "COMPLETED"),
        ("allocated$", 800, "the node is reserved for maintenance"),
    ],
)
def test_which_nodes_are_waited_for(cluster, tmp_path, state, back_at, expected):
    cluster.n1_state, cluster.n1_back_at = state, back_at
    n1, *others = cluster.run(tmp_path)
    assert n1.startswith(expected)
    assert others == ["COMPLETED"] * 4
