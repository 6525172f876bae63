"""--baseline: failing a step whose metrics are worse than in an earlier run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from statistics import median

from planrun.errors import StepError, StepFailed
from planrun.results import HIGHER, LOWER, Figures, Host, Report, Status, percent_worse, split_card


def figures_of(runs: Iterable[Report]) -> list[Figures]:
    """Return what the steps of these runs measured. A step that did not pass contributes its own baseline instead."""
    return _joined(runs, lambda held, measured: measured)


def figures_to_keep(runs: Iterable[Report], noise: float) -> list[Figures]:
    """Return the figures of runs that are about to be replaced. A baseline only improves, so slow decay is caught."""

    def raised(held: Figures, measured: Figures) -> Figures:
        def stays(name: str) -> bool:
            way = measured.better.get(name)
            return not way or percent_worse(measured.metrics[name], held.metrics[name], way) >= -noise

        kept = {name: value for name, value in held.metrics.items() if name in measured.metrics and stays(name)}
        return replace(measured, metrics={**measured.metrics, **kept})

    return _joined(runs, raised)


def _joined(runs: Iterable[Report], join: Callable[[Figures, Figures], Figures]) -> list[Figures]:
    held: dict[tuple[str, ...], Figures] = {}
    measured = []
    for run in runs:
        for figures in run.baseline:
            held.setdefault(_key(figures), figures)
        for step in run.steps:
            if step.metrics and step.status is Status.PASSED:
                models = _models(run.host, step.id)
                measured.append(Figures(run.plan, run.host.name, models, step.id, step.metrics, step.better))
    joined = [join(held[key], new) if (key := _key(new)) in held else new for new in measured]
    replaced = set(map(_key, measured))
    return [*joined, *(figures for key, figures in held.items() if key not in replaced)]


class Baseline:
    """The figures that the steps of one run are held to. `step_ids` are the whole plan's, without their cards."""

    def __init__(self, figures: Sequence[Figures], host: Host, step_ids: Collection[str], noise: float) -> None:
        self._host = host
        self._noise = noise
        self._by_step: dict[str, list[Figures]] = defaultdict(list)
        for each in figures:
            if _are_alike(each.gpus, _models(host)):
                self._by_step[split_card(each.step)[0]].append(each)
        known = {split_card(step_id)[0] for step_id in step_ids}
        self._gone = {step_id: found[0] for step_id, found in self._by_step.items() if step_id not in known}
        self.judged: set[str] = set()  # the ids of the steps that had a figure to be held to

    @property
    def is_empty(self) -> bool:
        return not self._by_step

    def figures(self, *, with_gone: bool = True) -> list[Figures]:
        """Return each step's baseline, for the run's report. `with_gone` adds the steps that have left the plan."""
        groups = (found for step_id, found in self._by_step.items() if with_gone or step_id not in self._gone)
        step_ids = dict.fromkeys(each.step for found in groups for each in found)
        return list(filter(None, map(self._standard, step_ids)))

    def _standard(self, step_id: str) -> Figures | None:
        """Return a step's figures on this host and card, or else the median of those on the same model of GPU."""
        models = _models(self._host, step_id)
        found = [each for each in self._by_step.get(split_card(step_id)[0], ()) if _are_alike(each.gpus, models)]
        found = [each for each in found if each.host == self._host.name] or found
        found = [each for each in found if each.step == step_id] or found
        if not found:
            return None
        names = dict.fromkeys(name for each in found for name in each.metrics)
        metrics = {name: median(each.metrics[name] for each in found if name in each.metrics) for name in names}
        return replace(found[0], host=self._host.name, gpus=models, step=step_id, metrics=metrics)

    def judge(self, step_id: str, metrics: Mapping[str, float], better: Mapping[str, str]) -> list[str]:
        """End the step if a metric in `better` is worse by more than the noise. Return those that are new."""
        standard = self._standard(step_id)
        before = standard.metrics if standard else {}
        judged = [name for name in metrics if name in better]
        worse, undirected = [], []
        for name in (name for name in judged if name in before):
            self.judged.add(step_id)
            is_directed = better[name] in (HIGHER, LOWER)
            loss = percent_worse(metrics[name], before[name], better[name])
            moved = f"{name} is {metrics[name]:.4g}, and {before[name]:.4g} in the baseline"
            if is_directed and loss > self._noise:
                worse.append((loss, f"{moved}: {loss:.1f}% worse, where --noise allows {self._noise:g}%"))
            elif not is_directed and abs(loss) > self._noise:
                undirected.append(moved)
        if worse:
            first, *others = (line for _, line in sorted(worse, reverse=True))
            raise StepFailed(first, details="\n".join(others))
        if undirected:
            raise StepError(
                f"{undirected[0]}, but the plan does not say which way is better",
                remedy="Give the metric `better: higher`, `lower` or `neither`.",
            )
        new = [name for name in judged if name not in before]
        if new and (former := self._former_names(new, standard, metrics)):
            self.judged.add(step_id)
            raise StepError(
                f"{new[0]} is not in the baseline, whose {former[0]} is gone; a new name can hide a slowdown",
                remedy="Make a new baseline: run the plan once without --baseline, and check its figures.",
            )
        return new

    def _former_names(self, new: Sequence[str], standard: Figures | None, metrics: Collection[str]) -> list[str]:
        """Return the baseline's metrics that these may have been renamed from, alone or with their step."""
        if standard:
            return [f"{name} of {standard.step}" for name in standard.metrics if name not in metrics]
        gone = self._gone.values()
        return [f"{name} of {each.step}" for each in gone for name in each.metrics if name in (*each.better, *new)]


def _key(figures: Figures) -> tuple[str, ...]:
    return figures.plan, figures.host, figures.step, *figures.gpus


def _models(host: Host, step_id: str = "") -> list[str]:
    """Return the model of the card that a step is for, or else of all the host's."""
    card = split_card(step_id)[1]
    return [gpu.name for gpu in host.gpus if gpu.index == card] or sorted({gpu.name for gpu in host.gpus})


def _are_alike(models: Sequence[str], others: Sequence[str]) -> bool:
    return models == others or not set(models).isdisjoint(others)
