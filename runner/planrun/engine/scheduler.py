"""Running a plan's steps, up to `jobs` at a time."""

from __future__ import annotations

import contextlib
import heapq
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce

from planrun.engine.context import POLL_SECONDS
from planrun.engine.executor import Assignment, EndedStep, Executor, StepRun
from planrun.engine.gpu_pool import Demand, GpuPool
from planrun.engine.inheritance import Contribution, Inherited
from planrun.engine.kinds import compiles, kind_of
from planrun.engine.pairing import PairedInheritance
from planrun.engine.runtime import Runtime
from planrun.engine.views import StepViewBuilder
from planrun.errors import StepFailed
from planrun.host.environment import Environment
from planrun.host.process import usable_cores
from planrun.host.process.base import Child, describe_exit
from planrun.plan.graph import ancestors
from planrun.plan.model import Plan, Step
from planrun.results import Status, StepResult
from planrun.text import list_names

_TICK_SECONDS = 0.25
WhyRed = Callable[[Sequence[StepResult]], str]  # why a run with these results is red, or "" if it is green


class Listener:
    """Hears of each step. `started` and `ended` are called from any thread; `tick` from the one that called `run`."""

    def started(self, order: int, step_id: str) -> None: ...
    def ended(self, order: int, step: EndedStep) -> None: ...
    def tick(self) -> None: ...


class Scheduler:
    def __init__(
        self, plan: Plan, runtime: Runtime, listeners: Sequence[Listener], why_red: WhyRed, jobs: int, fail_fast: bool
    ) -> None:
        self._why_red = why_red
        self._results: dict[int, StepResult] = {}
        self._pythons: dict[str, str] = {}
        self._runtime = runtime
        self._listeners = listeners
        self._jobs = max(1, min(jobs, len(plan.steps)))
        self._fail_fast = fail_fast
        self._queue = ReadyQueue(plan.steps, builds_first=jobs > 1)
        self._executor = Executor(plan, runtime)
        gpus = runtime.machine.gpus
        cards = zip(gpus, runtime.machine.placement.identify(gpus), strict=True)
        self._pool = GpuPool(gpus, {gpu: card["pci"] for gpu, card in cards})
        self._cores = usable_cores()
        self._changed = threading.Condition()
        self._inherited: dict[str, Inherited] = {}
        views = StepViewBuilder(runtime)
        env = runtime.env.updated(views.plan_env(plan, partial(views.fact, inherited=Inherited(runtime.env))))
        self._inheritance = PairedInheritance(reduce(Environment.apply, runtime.overrides, env), plan.steps)
        self._passed_on: dict[str, Inherited] = {}  # until the last of its heirs has it
        self._heirs = Counter(parent for parents in self._queue.parents.values() for parent in parents)
        self._services: dict[str, Service] = {}
        self._running = 0
        self._first_red = ""
        self._fault: Exception | None = None
        self._crash: BaseException | None = None

    def run(self) -> tuple[list[StepResult], dict[str, str]]:
        """Run every step. Return the results, and the interpreters that steps made by their ids, in plan order."""
        for step in self._queue.first():
            self._make_ready(step)
        slots = [threading.Thread(target=self._work, daemon=True) for _ in range(self._jobs)]
        for slot in slots:
            slot.start()
        for slot in slots:
            while slot.is_alive():
                slot.join(_TICK_SECONDS)
                with self._sparing_teardown():
                    for listener in self._listeners:
                        listener.tick()
        if error := self._crash or self._fault:
            raise error
        pythons = dict(sorted(self._pythons.items(), key=lambda item: self._queue.order[item[0]]))
        return [self._results[order] for order in sorted(self._results)], pythons

    @contextlib.contextmanager
    def _sparing_teardown(self) -> Iterator[None]:
        """Hold back a fault of planrun's own, such as running out of memory, until teardown has run."""
        try:
            yield
        except Exception as error:
            self._fault = self._fault or error

    def _work(self) -> None:
        try:
            while assignment := self._next_assignment():
                self._conclude(assignment, self._executor.execute(assignment))
        except BaseException as error:
            with self._changed:
                self._crash = error
                self._changed.notify_all()

    def _next_assignment(self) -> Assignment | None:
        with self._changed:
            while not self._queue.is_done and not self._crash:
                # If only servers hold GPUs and nothing else can run, waiting would never end.
                assignment = self._claim(()) or (None if self._running else self._claim(self._services))
                if assignment:
                    self._running += 1
                    for listener in self._listeners:
                        listener.started(self._queue.order[assignment.step.id], assignment.step.id)
                    return assignment
                self._changed.wait()
        return None

    def _claim(self, overlooked: Collection[str]) -> Assignment | None:
        for step, demand, services in self._queue.candidates():
            held = self._pool.take(step.id, demand, overlooked or services)
            if held is None:
                continue
            self._queue.dequeue(demand, services)
            inherited = self._inherited.pop(step.id)
            for name in sorted(name for name in services if name in self._services and self._services[name].died):
                if self._services[name].run.result.status is Status.XFAILED:
                    inherited = inherited._replace(xfailed=inherited.xfailed or name)
                else:
                    inherited = inherited._replace(blocked_by=inherited.blocked_by or name)
            if step.phase == "teardown":
                self._runtime.interrupts.tolerated = 1
                inherited = inherited._replace(blocked_by="", xfailed="")
            rivals = min(self._jobs, len(self._queue.builds)) if step.phase == "checks" else 1
            cores, run_facts = max(1, self._cores // max(1, rivals)), self._run_facts(step)
            return Assignment(step, inherited, held, cores, self._reason_to_stop(step), run_facts)
        return None

    def _run_facts(self, step: Step) -> dict[str, str]:
        """Return `run.status` and its kin for a teardown step: the verdict if the run were to end now."""
        if step.phase != "teardown":
            return {}
        serving = {self._queue.order[name]: each.result(self._runtime.strict) for name, each in self._services.items()}
        results = [result for _, result in sorted((self._results | serving).items())]
        reason = "planrun itself broke" if self._fault else self._why_red(results)
        red = [self._runtime.redactor.identifier(result.id) for result in results if result.status.is_red]
        listed = list_names(red, limit=50)  # a command line and a variable can be only so long
        return {"run.status": "failed" if reason else "passed", "run.red_steps": listed, "run.reason": reason}

    def _reason_to_stop(self, step: Step) -> str:
        if self._runtime.interrupts.is_set():
            return "the run was interrupted"
        if step.phase == "teardown":
            return ""
        if self._fail_fast and self._first_red:
            return f"--fail-fast, after {self._first_red}"
        return "planrun itself broke" if self._fault else ""

    def _conclude(self, assignment: Assignment, run: StepRun) -> None:
        step, child = assignment.step, run.last.service if run.last else None
        if child is None:
            self._publish(step.id, run)
        with self._changed:
            if run.last and run.last.python and run.result.status is Status.PASSED:
                self._pythons[step.id] = run.last.python
            if self._heirs[step.id]:
                self._passed_on[step.id] = self._passed_on_by(assignment, run)
            if child is not None:
                self._pool.stop_sharing(step.id)
                dependents = self._queue.descendants(step)
                # If it serves checks, it is they that must pass.
                run.result.prepares |= any(self._queue.step(name).phase == "checks" for name in dependents)
                self._services[step.id] = Service(run, child, dependents)
            unneeded = {}
            for name, service in list(self._services.items()):
                service.dependents.discard(step.id)
                if not service.dependents:
                    unneeded[name] = self._services.pop(name)
        for name, service in unneeded.items():
            service.stop()
            self._publish(name, service.run)
        with self._changed:
            self._running -= 1
            for ready in self._queue.finish(step):
                self._make_ready(ready)
            self._changed.notify_all()

    def _publish(self, step_id: str, run: StepRun) -> None:
        with self._sparing_teardown():
            ended = run.close()
            self._results[self._queue.order[step_id]] = ended.result
            if ended.result.status.is_red:
                self._first_red = self._first_red or step_id
            for listener in self._listeners:
                listener.ended(self._queue.order[step_id], ended)
        with self._changed:
            self._pool.release(step_id)

    def _make_ready(self, step: Step) -> None:
        parents = self._queue.parents[step.id]
        inherited = self._inheritance.for_step(step, [self._passed_on[name] for name in parents])
        self._inherited[step.id] = inherited
        for name in parents:
            self._heirs[name] -= 1
            if not self._heirs[name]:
                del self._passed_on[name]
        self._queue.enqueue(step, inherited.services)

    def _passed_on_by(self, assignment: Assignment, run: StepRun) -> Inherited:
        step, inherited, status, last = assignment.step, assignment.inherited, run.result.status, run.last
        if status in (Status.FAILED, Status.ERROR):
            return inherited._replace(blocked_by=step.id)
        if status is Status.XFAILED:
            return inherited._replace(xfailed=step.id)
        if last is None or status is Status.SKIPPED:
            return inherited
        if not kind_of(step).read_only:
            inherited = inherited._replace(installed_at=time.monotonic())
        if last.service:
            inherited = inherited._replace(services=inherited.services | {step.id})
        if last.changes or last.python or last.placement:
            own = Contribution(self._queue.order[step.id], last.changes, last.python, last.placement)
            inherited = self._inheritance.extended(inherited, own)
        return inherited


class ReadyQueue:
    """Knows which steps are ready, and in what order they should start.

    Set-up is a chain that every check needs. Teardown is a chain too, held back until all else has ended.
    """

    def __init__(self, steps: Sequence[Step], builds_first: bool) -> None:
        self.steps = steps
        self.order = {step.id: index for index, step in enumerate(steps)}
        self.parents: dict[str, tuple[str, ...]] = {}  # those that it inherits from
        self._children: dict[str, list[str]] = defaultdict(list)
        last_setup: tuple[str, ...] = ()
        for step in steps:
            self.parents[step.id] = tuple(dict.fromkeys((*last_setup, *step.needs))) if step.needs else last_setup
            for parent in step.needs if step.phase == "teardown" else self.parents[step.id]:
                self._children[parent].append(step.id)
            if step.phase == "setup":
                last_setup = (step.id,)
        self._waiting = {step.id: len(self.parents[step.id]) for step in steps if step.phase != "teardown"}
        self._teardown = [step for step in reversed(steps) if step.phase == "teardown"]
        self._unfinished = len(self._waiting)
        # A later card's case takes the first card's build.
        self.builds = [step.id for step in steps if step.phase == "checks" and kind_of(step).builds and not step.card]
        slow = [*self.builds, *(step.id for step in steps if step.phase == "checks" and compiles(step))]
        self._urgent = {*slow, *ancestors(slow, self.parents)} if builds_first else set()
        # One queue for each kind of demand, so that steps that must wait for a GPU are not looked at one by one.
        self._ready: dict[tuple[Demand, frozenset[str]], list[tuple[bool, int]]] = defaultdict(list)

    @property
    def is_done(self) -> bool:
        return not self._unfinished and not self._teardown

    def step(self, step_id: str) -> Step:
        return self.steps[self.order[step_id]]

    def first(self) -> list[Step]:
        return [step for step in self.steps if self._waiting.get(step.id) == 0] or self._next_teardown()

    def finish(self, step: Step) -> list[Step]:
        """Note that a step has ended, and return those that become ready with it."""
        self._unfinished -= 1
        ready = []
        for child in filter(self._waiting.__contains__, self._children.get(step.id, ())):  # all but teardown
            self._waiting[child] -= 1
            if not self._waiting[child]:
                ready.append(self.step(child))
        return ready if self._unfinished else self._next_teardown()

    def descendants(self, step: Step) -> set[str]:
        return set(ancestors([step.id], self._children))

    def enqueue(self, step: Step, services: frozenset[str]) -> None:
        kind = kind_of(step)
        demand = Demand(step.gpus, step.card, kind.uses_gpu, alone=any(map(step.may_have, kind.alone_with)))
        heapq.heappush(self._ready[demand, services], (step.id not in self._urgent, self.order[step.id]))

    def candidates(self) -> Iterator[tuple[Step, Demand, frozenset[str]]]:
        """Yield the first step of each queue, most urgent first."""
        for key in sorted(self._ready, key=lambda key: self._ready[key][0]):
            yield self.steps[self._ready[key][0][1]], *key

    def dequeue(self, demand: Demand, services: frozenset[str]) -> None:
        heapq.heappop(self._ready[demand, services])
        if not self._ready[demand, services]:
            del self._ready[demand, services]

    def _next_teardown(self) -> list[Step]:
        if not self._teardown:
            return []
        self._unfinished += 1
        return [self._teardown.pop()]


class Service:
    """A step whose process stays alive in the background."""

    def __init__(self, run: StepRun, child: Child, dependents: set[str]) -> None:
        self.run = run
        self.dependents = dependents  # those that have not ended yet
        self.died = False
        self._child = child
        self._stopping = False
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    def result(self, strict: bool) -> StepResult:
        """Return the result that it would have if it were stopped now."""
        last = self.run.last
        is_red = last and ((strict and last.warnings) or (not self.died and last.service_fault()))
        return replace(self.run.result, status=Status.FAILED) if is_red else self.run.result

    def stop(self) -> None:
        self._stopping = True
        self._watcher.join()

    def _watch(self) -> None:
        while (code := self._child.wait(POLL_SECONDS)) is None and not self._stopping:
            pass
        if code is None:
            if self.run.last and (fault := self.run.last.service_fault()):
                self.run.end(fault)
            self._child.kill()
        else:
            if self.run.last:
                self.run.last.exit_code = code
            self.run.end(StepFailed(f"it {describe_exit(code)} while it was still needed"))
            self.died = True
