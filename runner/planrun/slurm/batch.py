"""Submitting one job for each node and waiting until all have ended."""

from __future__ import annotations

import re
import secrets
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from contextlib import suppress

from planrun.host.interrupts import Interrupts
from planrun.slurm.clients import SlurmError, call, min_job_age
from planrun.slurm.jobs import Job, read_wait_status
from planrun.slurm.nodes import SlurmRequest, known_nodes

_SHORTEST_PAUSE, _LONGEST_PAUSE = 1.0, 30.0
_SILENCE_SECONDS = 600  # a controller that restarts is back within this
_COMPLETING_SECONDS = 600  # a process stuck in a GPU driver keeps its job COMPLETING for ever
_TEARDOWN_SECONDS = 60
_NODE_CHECK_SECONDS = 60
_SILENT_NODE_SECONDS = 120
_QUIET_SECONDS = 60  # some CI systems end a job that prints nothing for long
# Such as QOSMaxSubmitJobPerUserLimit and AssocGrpSubmitJobsLimit, which cap pending and running jobs together.
_SUBMIT_LIMIT = re.compile(r"(?:Max|Grp)SubmitJob")


class Batch:
    """One run's jobs. They share a unique name, so that one call can query or cancel them all."""

    def __init__(
        self, jobs: Sequence[Job], request: SlurmRequest, interrupts: Interrupts, say: Callable[[str], None]
    ) -> None:
        self.jobs = jobs
        self.name = f"planrun-{secrets.token_hex(4)}"
        self._request = request
        self._interrupts = interrupts
        self._print = say
        self._said_at = time.monotonic()
        self._ended: set[str] = set()
        self._since: dict[str, float] = {}  # when each job entered its state
        self._nodes_checked = -float("inf")
        self._silent_since: dict[str, float] = {}
        self._unsubmitted = deque(job for job in jobs if not job.node.problem)
        self._has_held_back = False
        self._queued_at = time.monotonic()  # when a job of ours was last in the queue
        self._longest_pause = _LONGEST_PAUSE

    def run(self) -> None:
        """Submit the jobs and wait until all have ended. None is left behind if this raises.

        An interrupt cancels the jobs and waits for their teardown; a second one stops waiting.
        """
        if age := min_job_age():
            self._longest_pause = min(age / 2, _LONGEST_PAUSE)
        for job in self.jobs:
            if job.node.problem:
                self._give_up(job, job.node.problem)
        try:
            self._submit_what_fits()
            self._watch()
        finally:
            self._cancel_all()

    def _submit_what_fits(self) -> None:
        """Submit jobs until none is left, or the queue holds as many as the user may have there."""
        polled = time.monotonic()
        if self._unfinished():
            self._queued_at = polled
        while self._unsubmitted and not self._interrupts.count:
            job = self._unsubmitted[0]
            try:
                self._submit(job)
            except SlurmError as error:
                if _SUBMIT_LIMIT.search(str(error)):
                    self._hold_back(str(error))
                    return
                self._give_up(job, f"never started: {error}")
            self._unsubmitted.popleft()
            self._queued_at = time.monotonic()
            # On a large cluster, Slurm could forget the first job before the last is submitted.
            if time.monotonic() - polled > self._longest_pause:
                with suppress(SlurmError):
                    self._poll()
                polled = time.monotonic()

    def _hold_back(self, refusal: str) -> None:
        """Keep the other jobs for later, unless the queue has had no room for any of ours for too long."""
        if not self._has_held_back:
            self._say(f"the other jobs are held back until there is room: {refusal}")
        self._has_held_back = True
        if not self._unfinished() and time.monotonic() - self._queued_at > self._request.queue_seconds:
            self._give_up_unsubmitted(f"the queue had no room for {self._request.queue_seconds:g} s: {refusal}")

    def _give_up_unsubmitted(self, reason: str) -> None:
        while self._unsubmitted:
            self._give_up(self._unsubmitted.popleft(), f"never started: {reason}")

    def _submit(self, job: Job) -> None:
        arguments = job.sbatch_arguments(self._request, self.name)
        printed = call("sbatch", *arguments, stdin=job.script(), **job.secret_variables)
        job.id = printed.strip().rpartition("\n")[2].partition(";")[0]
        if job.id.isdigit():
            self._enter(job, "PENDING")
        else:
            self._give_up(job, f"never started: sbatch named no job, and printed {printed.strip()!r}")

    def _watch(self) -> None:
        began = answered = time.monotonic()
        while self._unfinished() or self._unsubmitted:
            # The longer the jobs take, the less a late answer matters.
            if not self._pause(min(max((time.monotonic() - began) / 10, _SHORTEST_PAUSE), self._longest_pause)):
                return
            try:
                self._poll()
                self._abandon_hopeless()
                answered = time.monotonic()
                self._submit_what_fits()
            except SlurmError as error:
                if time.monotonic() - answered > _SILENCE_SECONDS:
                    for job in self._unfinished():
                        self._give_up(job, f"the end of job {job.id} is unknown: {error}")
                    self._give_up_unsubmitted(str(error))
            if time.monotonic() - self._said_at > _QUIET_SECONDS:
                waiting = Counter(job.activity for job in self.jobs if not job.ended)
                self._say(", ".join(f"{count} {activity}" for activity, count in waiting.most_common(5)))

    def _pause(self, seconds: float, tolerated_interrupts: int = 0) -> bool:
        """Sleep, and return False if the user interrupts."""
        end = time.monotonic() + seconds
        while self._interrupts.count <= tolerated_interrupts:
            if time.monotonic() >= end:
                return True
            time.sleep(0.1)
        return False

    def _poll(self) -> None:
        columns = "JobID:|,State:|,exit_code:|,NodeList:|,Reason:"
        query = ["--noheader", "--all", "--states=all", f"--name={self.name}", f"--Format={columns}"]
        if not self._request.passes("--uid"):
            query.append("--me")  # the controller filters by user; by name, it would send every job that it has
        listed = (line.strip().split("|", 4) for line in call("squeue", *query).splitlines())
        # In a federation, the siblings that did not get a job list it as revoked.
        rows = {row[0]: row[1:] for row in listed if len(row) == 5 and row[1] != "REVOKED"}
        for job in self._unfinished():
            if job.id not in rows:
                self._give_up(job, f"Slurm forgot job {job.id} before its end was seen")
                continue
            state, exit_code, nodes, job.reason = rows[job.id]
            job.wait_status = read_wait_status(exit_code)
            job.started |= bool(nodes)
            if state != job.state:
                self._enter(job, state)

    def _abandon_hopeless(self) -> None:
        now = time.monotonic()
        unfinished = self._unfinished()
        out_of_service: dict[str, str] = {}
        unavailable = any(job.state == "PENDING" and _awaits_node(job.reason) for job in unfinished)
        if unavailable and now - self._nodes_checked > _NODE_CHECK_SECONDS:
            out_of_service, self._nodes_checked = self._out_of_service(now), now
        hopeless = []
        for job in unfinished:
            waited = now - self._since[job.id]
            if job.state == "PENDING" and job.node.name in out_of_service:
                hopeless.append((job, out_of_service[job.node.name]))
            elif job.state == "PENDING" and waited > self._request.queue_seconds:
                limit = f"{self._request.queue_seconds:g} s"
                hopeless.append((job, f"never started: job {job.id} was still queued after {limit} ({job.reason})"))
            elif job.state == "COMPLETING" and waited > _COMPLETING_SECONDS:
                hopeless.append((job, f"job {job.id} is stuck in COMPLETING: its processes cannot be ended"))
        if hopeless:
            with suppress(SlurmError):  # they are cancelled again, by name, at the end
                call("scancel", *(job.id for job, _ in hopeless))
        for job, problem in hopeless:
            self._give_up(job, problem)

    def _out_of_service(self, now: float) -> dict[str, str]:
        """Return the nodes that will take no job, each with the reason."""
        nodes = known_nodes(self._request).values()
        self._silent_since = {node.name: self._silent_since.get(node.name, now) for node in nodes if node.silent}
        silent = [name for name, since in self._silent_since.items() if now - since > _SILENT_NODE_SECONDS]
        problems = dict.fromkeys(silent, "the node does not answer Slurm's controller")
        return problems | {node.name: node.problem for node in nodes if node.problem}

    def _cancel_all(self) -> None:
        # An sbatch that timed out may have submitted its job all the same, so this does not go by ids.
        if all(job.node.problem or (job.ended and not job.problem) for job in self.jobs):
            return
        deadline = time.monotonic() + _TEARDOWN_SECONDS
        fate = "was cancelled, and had not ended yet"
        try:
            call("scancel", f"--name={self.name}")
            while self._unfinished() and time.monotonic() < deadline and self._pause(_SHORTEST_PAUSE, 1):
                self._poll()
        except SlurmError as error:
            fate = f"may still be running; try `scancel --name={self.name}` ({error})"
        for job in self.jobs:
            if not job.ended:
                self._give_up(job, f"job {job.id} {fate}" if job.id else "never started: no job was submitted")

    def _unfinished(self) -> list[Job]:
        return [job for job in self.jobs if job.id and not job.ended]

    def _enter(self, job: Job, state: str) -> None:
        job.state, self._since[job.id] = state, time.monotonic()
        self._announce(job)

    def _give_up(self, job: Job, problem: str) -> None:
        job.problem = problem
        self._announce(job)

    def _announce(self, job: Job) -> None:
        if job.ended:
            self._ended.add(job.node.name)
            self._say(f"{job.node.name}: {job.outcome}")
        elif job.state != "COMPLETING":
            self._say(f"{job.node.name}: {job.state.lower()} (job {job.id})")

    def _say(self, text: str) -> None:
        self._said_at = time.monotonic()
        self._print(f"[{len(self._ended)}/{len(self.jobs)}] {text}")


def _awaits_node(reason: str) -> bool:
    return reason.startswith(("ReqNodeNotAvail", "NodeDown", "Nodes required", "Nodes_required", "Partition"))
