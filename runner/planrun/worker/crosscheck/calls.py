"""An operator of torch, and one call of it with its arguments by name."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from ..arguments import dtype_name
from .references import FORMULAS, PUBLIC_FORMS
from .spool import Ledger

Tensors = dict[str, torch.Tensor]

_RENAMED = {"attn_mask": "attn_bias"}
# torch's own tag is missing on these.
_ELEMENTWISE = re.compile(
    r"(_to_copy|clone|copy|fill|zero|masked_fill|where|(zeros|ones|full)_like|native_dropout(_backward)?|_prelu_kernel"
    r"|(gelu|silu|mish|elu|hard\w+|leaky_relu|softplus|threshold|log_sigmoid)(_forward|_backward)?|floor_divide|complex|polar"
    r"|normal|uniform|bernoulli|exponential|random)_?"
)
_OVERWRITES = re.compile(r"(copy|fill|zero|normal|uniform|bernoulli|exponential|random|_foreach_(copy|zero))_")
_ROUNDS_COORDINATES = re.compile(r"grid_sampler\w+|fractional_max_pool\dd")
_ON_LISTS = re.compile(r"_(amp_)?foreach_|_fused_(adam|sgd|adagrad)")
# The results that mean something, by their places. The others are seeds, workspaces, or differ from kernel to kernel.
_MEANINGFUL = {
    r".*batch_norm(_legit\w*|_with_update\w*|_no_update)?|.*attention(_for_cpu|_overrideable|_forward)?": (0,),
    r"log_sigmoid_forward|(_|_cudnn_|miopen_)ctc_loss|_embedding_bag\w*|_thnn_fused_gru_cell|multilabel_\w+_forward": (
        0,
    ),
    r"nll_loss(2d)?_forward|_weight_norm_interface|linalg_(lstsq|inv_ex)|_linalg_(det|solve_ex)": (0,),
    r"_thnn_fused_lstm_cell|_linalg_slogdet": (0, 1),
    r"_cudnn_rnn|miopen_rnn|mkldnn_rnn_layer": (0, 1, 2),
}
_GRADIENTS = {
    r"attention": ("query", "key", "value", "mask"),
    r"rms_norm": ("input", "weight"),
    r"_norm|convolution": ("input", "weight", "bias"),
    r"cudnn_rnn|miopen_rnn": ("input", "hidden state", "cell state", "weight"),
}


class Operator:
    """One overload, such as `add.Tensor`, and what kind of operator it is."""

    def __init__(self, full_name: str) -> None:
        self.full_name = full_name
        self.name, _, overload = full_name.partition(".")
        self.overload = getattr(getattr(torch.ops.aten, self.name), overload or "default")
        self.run = self.overload._op
        self.running = Ledger.running(self.name)
        listed = self.overload._schema.arguments
        self.parameters = {_RENAMED.get(each.name, each.name.rstrip("_")): each for each in listed}
        self.defaults = {name: each.default_value for name, each in self.parameters.items()}
        self.written = [name for name, each in self.parameters.items() if each.alias_info and each.alias_info.is_write]
        self.outs = [name for name in self.written if self.parameters[name].is_out]
        self.overwritten = self.outs or ["self"] * bool(_OVERWRITES.fullmatch(self.name))
        if "batch_norm" in self.name and "backward" not in self.name:  # most do not declare it
            self.written = [*self.outs, *(name for name in self.parameters if name.startswith("running_"))]
        self.is_elementwise = torch.Tag.pointwise in self.overload.tags or bool(_ELEMENTWISE.fullmatch(self.name))
        self.is_on_lists = bool(_ON_LISTS.match(self.name))
        self.is_public = self.name in PUBLIC_FORMS
        self.reference: Callable[..., Any] | None = PUBLIC_FORMS.get(self.name) or FORMULAS.get(self.name)
        self._places = next((each for names, each in _MEANINGFUL.items() if re.fullmatch(names, self.name)), None)
        # What a public form computes for itself, such as a workspace, need not be kept.
        asked = inspect.signature(PUBLIC_FORMS[self.name]).parameters if self.is_public else self.parameters
        self.kept = [name for name in self.parameters if name in asked or name == "out"]
        self.read = [name for name in self.kept if name not in self.overwritten]

    def __reduce__(self) -> tuple[Callable[[str], Operator], tuple[str]]:
        return operator_named, (self.full_name,)

    def bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Call:
        named = {_RENAMED.get(name, name): value for name, value in kwargs.items()}
        return Call(self, {**self.defaults, **dict(zip(self.parameters, args, strict=False)), **named})

    def returned(self, result: Any) -> Tensors:
        """Label the tensors that a call has returned: `result`, or `result[1]` and `result[3][0]`."""
        if isinstance(result, torch.Tensor):
            return {"result": result}
        tensors = {}
        for place, part in enumerate(result or ()):
            if self._places is None or place in self._places:
                items = enumerate(part) if isinstance(part, (list, tuple)) else [(None, part)]
                for inner, each in (item for item in items if isinstance(item[1], torch.Tensor)):
                    tensors[f"result[{place}]" + ("" if inner is None else f"[{inner}]")] = each
        return tensors

    def subject(self, label: str) -> str:
        """Name a result for a message, as "the weight's gradient"."""
        if not (found := re.match(r"result\[(\d+)\]", label)):
            return "the result" if label in ("result", "self", "self_0") else label.removesuffix("_0")
        place, returns = int(found[1]), self.overload._schema.returns
        of = next((names for words, names in _GRADIENTS.items() if re.search(words, self.name)), ())
        if "backward" in self.name and place < len(of):
            return f"the {of[place]}'s gradient"
        if len(returns) == 1 or not place:
            return "the result"
        return f"the result `{returns[place].name}`" if returns[place].name else label

    @functools.cached_property
    def lacks_a_reference(self) -> bool:
        has_kernel = torch._C._dispatch_has_computed_kernel_for_dispatch_key(f"aten::{self.full_name}", "CPU")
        return not self.reference and not has_kernel


operator_named = functools.cache(Operator)


class Call(NamedTuple):
    """A tensor's label is its argument's name, or for one in a list, such as `tensors_2`, that and its place."""

    operator: Operator
    arguments: dict[str, Any]

    def tensors(self, names: Collection[str] | None = None) -> Tensors:
        tensors = {}
        for name in self.arguments if names is None else names:
            if isinstance(value := self.arguments.get(name), torch.Tensor):
                tensors[name] = value
            elif type(value) is list:
                tensors.update(each for each in _labelled(name, value) if isinstance(each[1], torch.Tensor))
        return tensors

    def with_tensors(self, tensors: Mapping[str, Any]) -> Call:
        """Return the call with other values for these labels."""

        def replaced(name: str, value: Any) -> Any:
            items = [tensors.get(label, each) for label, each in _labelled(name, value)]
            return items if isinstance(value, list) else items[0]

        return Call(self.operator, {name: replaced(name, value) for name, value in self.arguments.items()})

    def with_arguments(self, /, **arguments: Any) -> Call:
        return Call(self.operator, self.arguments | arguments)

    def results(self, result: Any) -> Tensors:
        """Label what the call has returned, and what else it has written."""
        tensors = self.operator.returned(result)
        if self.operator.written:
            returned = set(map(id, tensors.values()))
            written = self.tensors([name for name in self.operator.written if name != "found_inf"])
            tensors |= {label: each for label, each in written.items() if id(each) not in returned}
        return tensors

    def split(self) -> tuple[list[Any], dict[str, Any]]:
        """Return the arguments as the operator takes them."""
        pairs = [(each, self.arguments[name]) for name, each in self.operator.parameters.items()]
        return [value for each, value in pairs if not each.kwarg_only], {
            each.name: value for each, value in pairs if each.kwarg_only
        }

    def taken_by(self, function: Callable[..., Any]) -> dict[str, Any]:
        """Return the arguments that a function of references.py or ambiguities.py asks for."""
        offered = {**self.arguments, "operator": self.operator.name}
        return {name: offered[name] for name in inspect.signature(function).parameters if name in offered}

    def run(self, function: Callable[..., Any] | None = None) -> Any:
        """Call the operator, or a function that stands for it."""
        if function:
            return function(**self.taken_by(function))
        args, kwargs = self.split()
        return self.operator.run(*args, **kwargs)

    def without_dropout(self) -> Call:
        """Return a call of fused attention as it would be without dropout. A backward one needs its forward run."""
        call, name = self.with_arguments(dropout_p=0.0), self.operator.name.removesuffix("_backward")
        if name == self.operator.name:
            return call
        forward = operator_named(name)
        given = call.arguments | {"compute_log_sumexp": True}
        out, logsumexp, *_ = Call(
            forward, {each: given.get(each, usual) for each, usual in forward.defaults.items()}
        ).run()
        return call.with_arguments(out=out, logsumexp=logsumexp)

    @property
    def dtype(self) -> str:
        """The type that the call goes by: that of its first floating tensor."""
        tensors = sorted(self.tensors().values(), key=lambda each: (not each.dim(), not each.is_floating_point()))
        return dtype_name(tensors[0]) if tensors else str(self.arguments.get("dtype") or "").removeprefix("torch.")

    @property
    def title(self) -> str:
        """Describe the call as "bfloat16, [4096, 768]", with the shapes of its widest tensors."""
        shapes = [list(each.shape) for each in self.tensors(self.operator.kept).values()]
        widest = [str(shape) for shape in shapes if len(shape) == max(map(len, shapes))]
        return ", ".join(filter(None, [self.dtype, " and ".join(list(dict.fromkeys(widest))[:3])]))

    @property
    def has_dropout(self) -> bool:
        """Whether this is fused attention with dropout."""
        return self.operator.is_public and bool(self.arguments.get("dropout_p"))

    @property
    def why_inexact(self) -> str:
        """Why no reference could give the same numbers, but only say whether they are finite. Empty if one could."""
        operator, arguments = self.operator, self.arguments
        if _ROUNDS_COORDINATES.fullmatch(operator.name) and "16" in self.dtype:
            return "with coordinates in 16 bits"
        if operator.name.endswith("dist_backward") and arguments["p"] == torch.inf:
            return "with a largest difference, which rounding chooses"
        if operator.is_public:
            is_between_layers = arguments.get("num_layers", 1) > 1 and arguments.get("train", True)
            return "with dropout" if self.has_dropout or (is_between_layers and arguments.get("dropout")) else ""
        is_random = torch.Tag.nondeterministic_seeded in operator.overload.tags and operator.name != "native_dropout"
        return "with random draws" if is_random else ""


def _labelled(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list):
        yield from ((f"{name}_{place}", each) for place, each in enumerate(value))
    else:
        yield name, value
