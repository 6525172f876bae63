"""`siblings`: fail a card whose rates are worse than those of its peers, the machine's other cards of its model."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from statistics import median

from planrun.engine.context import StepContext
from planrun.engine.kinds import StepKind
from planrun.errors import StepError, StepFailed, StepSkipped
from planrun.plan.fields import field, one_or_more, record
from planrun.results import Gpu, percent_worse
from planrun.text import plural

_MODEL = ("name", "arch", "device_id", "simds")  # a name alone may cover several models, or partitions of two sizes
_Rates = dict[tuple[str, str, str, object], dict[Gpu, float]]  # by step, metric, "higher" or "lower", and model

SCHEMA = record(
    "Compares each card with the others of its model, by the metrics of the steps in `needs` that ran on each GPU.",
    {"noise": 15},
    {
        "metrics": one_or_more("Those to compare. Default: all of which it is known which way is better.", ["gbps"]),
        "noise": field(
            "number", "The percentage by which a card may be worse than the others' median.", 5, minimum=0, default=15
        ),
    },
)


def run(step: StepContext) -> str:
    gpus = step.machine.gpus
    cards = zip(gpus, step.machine.placement.identify(gpus), strict=True)
    models = {gpu: tuple(card[trait] for trait in _MODEL) for gpu, card in cards}
    if len(set(models.values())) == len(gpus):
        raise StepSkipped("no two cards are of one model")
    wanted = step.value.get("metrics", ())
    rates: _Rates = defaultdict(dict)
    for result in step.needed:
        if case := result.card_among(gpus):
            step_id, gpu = case
            for metric, better in result.better.items():
                if metric in wanted or not wanted:
                    rates[step_id, metric, better, models[gpu]][gpu] = result.metrics[metric]
    compared = {key: values for key, values in rates.items() if len(values) > 1}
    names = {metric for _, metric, _, _ in compared}
    if not compared or not names.issuperset(wanted):
        raise StepError(
            f"no step in `needs` has {', '.join(sorted({*wanted} - names)) or 'a metric'} for two cards of one model",
            remedy="Give that step `gpus: each`, and its metric a `better`.",
        )
    if slow := sorted(_slow_cards(compared, step.value["noise"]), reverse=True):
        raise StepFailed(slow[0][1], details="\n".join(line for _, line in slow[1:]))
    return f"no card is over {step.value['noise']:g}% worse than its peers in {plural(len(names), 'metric')}"


def _slow_cards(rates: _Rates, noise: float) -> Iterator[tuple[float, str]]:
    for (step_id, metric, better, _), values in rates.items():
        for gpu, value in values.items():
            usual = median(others for other, others in values.items() if other != gpu)
            if (loss := percent_worse(value, usual, better)) > noise:
                against = f"against {usual:.4g} on {plural(len(values) - 1, 'peer')}"
                yield loss, f"GPU {gpu.index} is {loss:.0f}% worse in {step_id}: {metric} is {value:.4g}, {against}"


KIND = StepKind("siblings", SCHEMA, run, outputs=(), read_only=True)
