"""Cuts a large call down to a few small ones, whose results are parts of its own."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from .calls import Call, Operator, Tensors
from .finiteness import first_index, worst_result

_USUAL = 1 << 17  # elements of a sample's arguments, if it can be cut so far
_ANY_RESULT = ("result", "result[0]", "result[1]", "result[2]", "self_0")


class Axis(NamedTuple):
    """A dimension along which the parts of a result do not depend on one another."""

    length: int  # a tensor may have a multiple of it, as with groups of channels
    dims: Mapping[str, int]  # by label. A result that is not here sums along the axis
    sizes: Mapping[str, int | None] = {}  # the arguments that grow with it, each with its place if it is a list
    least: int = 1
    across: int = 1  # the elements of a result in each row, where that can be far larger than the arguments


Rule = Callable[[Call, Mapping[str, Any]], Iterator[list[Axis]]]


class Cut(NamedTuple):
    """Some rows of each axis."""

    rows: Sequence[tuple[Axis, range]] = ()

    def of_call(self, call: Call) -> Call:
        cut = call.with_tensors({label: self._of(label, each) for label, each in call.tensors().items()})
        for axis, rows in self.rows:
            for name, place in axis.sizes.items():
                if value := cut.arguments.get(name):
                    numbers = [value] if place is None else list(value)
                    numbers[place or 0] = numbers[place or 0] * len(rows) // axis.length
                    cut.arguments[name] = numbers[0] if place is None else numbers
            if "height" in axis.dims:
                cut = _under_rows(cut, rows)
        return _at_the_targets(cut) if cut.operator.name == "nll_loss_forward" else cut

    def of_results(self, results: Tensors) -> Tensors:
        return {label: self._of(label, each) for label, each in results.items() if self.shows(label)}

    def shows(self, label: str) -> bool:
        return all(label in axis.dims for axis, _ in self.rows)

    def _of(self, label: str, tensor: torch.Tensor) -> torch.Tensor:
        for axis, rows in self.rows:
            dim = axis.dims.get(label, tensor.dim())
            if -tensor.dim() <= dim < tensor.dim() and tensor.size(dim) >= axis.length:  # else it is broadcast
                dim %= tensor.dim()
                index = (*[slice(None)] * dim, slice(rows.start, rows.stop, rows.step))
                tensor = tensor.unflatten(dim, (axis.length, -1))[index].flatten(dim, dim + 1)
        return tensor


def cuts(call: Call, number: int) -> list[Cut]:
    """Return the cuts for a signature's call of this number: its last rows, and rows spread over the rest."""
    found = []
    for axes in _ways(call):
        if not (counts := _counts(call, axes)):
            return [Cut()]
        found.append(Cut([(axis, range(axis.length - count, axis.length)) for axis, count in counts]))
        found.append(Cut([(axis, _spread(axis, count, number)) for axis, count in counts]))
    return found


def cuts_around_nan(call: Call, results: Tensors) -> list[Cut]:
    """Return a cut that holds the first NaN of the results, or else their first infinity."""
    label, _ = worst_result(results)
    result, index = results[label], first_index(results[label])

    def around(axis: Axis, count: int) -> range:
        if (dim := axis.dims[label]) >= result.dim():
            return range(count)
        start = min(index[dim] * axis.length // result.size(dim), axis.length - count)
        return range(start, start + count)

    axes = next((axes for axes in _ways(call) if all(label in axis.dims for axis in axes)), [])
    return [Cut([(axis, around(axis, count)) for axis, count in _counts(call, axes)])]


def item_of(call: Call, place: int) -> Call:
    """Return what a call on lists, such as _foreach_add_, does to one of their items."""
    items = {name: value[place : place + 1] for name, value in call.arguments.items() if isinstance(value, list)}
    if isinstance(scalars := call.arguments.get("scalars"), torch.Tensor):
        items["scalars"] = scalars[place : place + 1]
    return call.with_arguments(**items)


def _spread(axis: Axis, count: int, number: int) -> range:
    step = 1 if "height" in axis.dims else (axis.length // count - 1) | 1  # odd, to meet each place of a tile
    start = (number - 1) * 7919 % (axis.length - (count - 1) * step)
    return range(start, start + count * step, step)


def _counts(call: Call, axes: Sequence[Axis]) -> list[tuple[Axis, int]]:
    """Halve the longest axis until the arguments are small. Return the axes that were cut, with their rows."""
    counts, shapes = [axis.length for axis in axes], {label: each.shape for label, each in call.tensors().items()}

    def elements(label: str, shape: Sequence[int]) -> float:
        dims = [axis.dims.get(label, 2 if label == "input" and "height" in axis.dims else len(shape)) for axis in axes]
        along = [-len(shape) <= dim < len(shape) and shape[dim] > 1 for dim in dims]
        return math.prod(shape) * math.prod(
            count / axis.length for axis, count, is_cut in zip(axes, counts, along, strict=True) if is_cut
        )

    while (
        max(
            math.prod(counts) * math.prod(axis.across for axis in axes), sum(elements(*each) for each in shapes.items())
        )
        > _USUAL
    ):
        longest = max(range(len(axes)), key=lambda place: counts[place] / axes[place].least, default=None)
        if longest is None or counts[longest] <= axes[longest].least:
            break
        counts[longest] = max(axes[longest].least, counts[longest] // 2)
    return [(axis, count) for axis, count in zip(axes, counts, strict=True) if count < axis.length]


def _under_rows(call: Call, rows: range) -> Call:
    """Cut a convolution's input to what these rows of its result read, with the padding written out."""
    given = call.arguments
    stride, padding, dilation = (given[name][0] for name in ("stride", "padding", "dilation"))
    image, reach = given["input"], dilation * (given["weight"].size(2) - 1) + 1
    first, end = rows[0] * stride - padding, rows[-1] * stride - padding + reach
    edges = [0, 0] * (image.dim() - 3) + [-first, end - image.size(2)]  # a negative one cuts
    others = (given["padding"] * 3)[1 : image.dim() - 2]
    return call.with_arguments(input=torch.constant_pad_nd(image, edges), padding=[0, *others])


def _at_the_targets(call: Call) -> Call:
    """Cut the classes of a large loss down to two, which both hold the number that it reads."""
    given, ignored = call.arguments, call.arguments["ignore_index"]
    if given["self"].numel() <= _USUAL or given["self"].dim() != 2 or given["weight"] is not None:
        return call
    is_ignored = given["target"] == ignored
    read = given["self"].gather(1, given["target"].long().masked_fill(is_ignored, 0)[:, None])
    return call.with_arguments(self=read.expand(-1, 2), target=torch.where(is_ignored, ignored, int(ignored == 0)))


def _ways(call: Call) -> list[list[Axis]]:
    """Return one or more sets of axes. Between them, they show each result."""
    if call.operator.outs and not call.operator.is_elementwise and "mm" not in call.operator.name:
        return [[]]
    return list(_rule_of(call.operator)(call, call.arguments))


@functools.cache
def _rule_of(operator: Operator) -> Rule:
    usual = _elementwise if operator.is_elementwise or operator.is_on_lists else _whole
    return next((rule for names, rule in _RULES.items() if re.fullmatch(names, operator.name)), usual)


def _whole(call: Call, given: Mapping[str, Any]) -> Iterator[list[Axis]]:
    yield []


def _everywhere(call: Call, dim: int, *leaving: str) -> dict[str, int]:
    return {label: dim for label in (*call.tensors(), *_ANY_RESULT) if label not in leaving}


def _elementwise(call: Call, given: Mapping[str, Any]) -> Iterator[list[Axis]]:
    shapes = [each.shape for label, each in call.tensors().items() if label not in call.operator.outs]
    rank = max(map(len, shapes), default=0)
    lengths = {dim: max(shape[dim] for shape in shapes if len(shape) >= -dim) for dim in range(-rank, 0)}
    yield [Axis(length, _everywhere(call, dim)) for dim, length in lengths.items()]


def _factory(call: Call, given: Mapping[str, Any]) -> Iterator[list[Axis]]:
    yield [Axis(length, {"result": dim}, {"size": dim}) for dim, length in enumerate(given["size"])]


def _product(call: Call, given: Mapping[str, Any]) -> Iterator[list[Axis]]:
    *_, left, right = list(call.tensors())[: 3 if "add" in call.operator.name else 2]
    rows = Axis(given[left].size(-2), _everywhere(call, -2, right), least=8)
    columns = Axis(given[right].size(-1), _everywhere(call, -1, left), least=8)
    yield [rows, columns, *[Axis(len(given[left]), _everywhere(call, -3))] * (given[left].dim() == 3)]


def _beside_its_dim(call: Call, given: Mapping[str, Any]) -> Iterator[list[Axis]]:
    first = max(call.tensors().values(), key=torch.Tensor.dim)
    named = given.get("dim")
    listed = [named] if isinstance(named, int) else named or range(first.dim())
    used = {dim % first.dim() for dim in listed} if first.dim() else set()
    shaped = {label: each for label, each in call.tensors().items() if each.dim() == first.dim()}
    if call.operator.name.startswith("index_"):
        shaped.pop("index", None)
    axes = []
    for dim in (dim for dim in range(first.dim()) if dim not in used):
        if all(each.size(dim) == first.size(dim) for each in shaped.values()):
            place = dim - (given.get("keepdim") is False) * sum(each < dim for each in used)
            dims = dict.fromkeys(_ANY_RESULT, place) | dict.fromkeys(shaped, dim)
            axes.append(Axis(first.size(dim), dims, {"input_sizes": dim}))
    yield axes


def _by_image(call: Call, given: Mapping[str, Any]) -> Iterator[list[Axis]]:
    """Pooling, resizing and padding treat each channel of each image by itself."""
    first, found = next(iter(call.tensors().values())), re.search(r"(\d)d", call.operator.name)
    inner = int(found[1]) if found else len(given["pad"]) // 2 if "pad" in given else 2
    dims = range(first.dim() - inner)
    yield [Axis(first.size(dim), _everywhere(call, dim), {"input_size": dim}) for dim in dims]


def _by_batch(call: Call, given: Mapping[str, Any]) -> Iterator[list[Axis]]:
    yield [Axis(len(given["input"]), _everywhere(call, 0))]


def _by_row(call: Call, given: Mapping[str, Any]) -> Iterator[list[Axis]]:
    labels = {"self": 0, "target": 0, "result": 0} | ({"grad_output": 0} if not given["reduction"] else {})
    yield [Axis(len(given["self"]), labels)] * (given["self"].dim() > 1)


def _embedding(call: Call, given: Mapping[str, Any]) -> Iterator[list[Axis]]:
    indices, table = given["indices"], given.get("weight", given.get("grad_output"))
    columns = Axis(table.size(-1), _everywhere(call, -1, "indices"), least=8, across=given.get("num_weights", 1))
    rows = [Axis(length, {"indices": dim, "result": dim}, least=4) for dim, length in enumerate(indices.shape)]
    yield [columns, *rows * ("weight" in given)]


def _attention(call: Call, given: Mapping[str, Any]) -> Iterator[list[Axis]]:
    labels = [*call.tensors(), *_ANY_RESULT, "result[3]"]
    if given.get("attn_bias") is not None and given["attn_bias"].dim() < 4:
        labels.remove("attn_bias")
    yield [Axis(given["key"].size(dim), dict.fromkeys(labels, dim)) for dim in (0, 1)]


def _layer_norm(call: Call, given: Mapping[str, Any]) -> Iterator[list[Axis]]:
    shape, is_backward = given["input"].shape, "backward" in call.operator.name
    summed = ("result[1]", "result[2]") * is_backward
    dims = range(len(shape) - len(given["normalized_shape"]))
    yield [Axis(shape[dim], _everywhere(call, dim, "weight", "bias", *summed)) for dim in dims]
    if is_backward:
        yield [Axis(shape[-1], _everywhere(call, -1, "result[0]"), {"normalized_shape": -1}, least=8)]


def _channels(call: Call, *wide: str) -> dict[str, int]:
    """Return the dimension of the channels: the first of a vector, and otherwise the second."""
    dims = {label: int(each.dim() > 1) for label, each in call.tensors().items()}
    return dims | {label: int(label in wide) for label in _ANY_RESULT}


def _batch_norm(call: Call, given: Mapping[str, Any]) -> Iterator[list[Axis]]:
    yield [Axis(given["input"].size(1), _channels(call, "result[0]"))]


def _group_norm(call: Call, given: Mapping[str, Any]) -> Iterator[list[Axis]]:
    is_backward = "backward" in call.operator.name
    wide = ("result[0]", *("result[1]", "result[2]") * (not is_backward))
    groups = Axis(given["group"], _channels(call, *wide), {"group": None, "C": None})
    images = Axis(given["N"], _everywhere(call, 0, "weight", "bias"), {"N": None})
    yield [groups, *[images] * (not is_backward)]


def _convolution(call: Call, given: Mapping[str, Any]) -> Iterator[list[Axis]]:
    image, weight, groups = given["input"], given["weight"], given["groups"]
    axes = [Axis(len(image), {"input": 0, "result": 0})]
    if groups > 1:
        axes.append(Axis(groups, {"input": 1, "weight": 0, "bias": 0, "result": 1}, {"groups": None}, least=2))
    else:
        dim = int(given["transposed"])
        axes.append(Axis(weight.size(dim), {"weight": dim, "bias": 0, "result": 1}, least=8))
    if not given["transposed"]:
        reach = given["dilation"][0] * (weight.size(2) - 1) + 1
        height = (image.size(2) + 2 * given["padding"][0] - reach) // given["stride"][0] + 1
        axes.append(Axis(height, {"height": 2, "result": 2}, least=8))
    yield axes


def _convolution_backward(call: Call, given: Mapping[str, Any]) -> Iterator[list[Axis]]:
    image, gradient, flipped = given["input"], given["grad_output"], int(given["transposed"])
    images = Axis(len(image), {"input": 0, "grad_output": 0, "result[0]": 0})
    if given["groups"] > 1:
        dims = {"input": 1, "grad_output": 1, "result[0]": 1, "weight": 0, "result[1]": 0, "result[2]": 0}
        groups = Axis(given["groups"], dims, {"groups": None, "bias_sizes": 0})
        yield [groups]
        return
    # The bias's gradient is whole along the inputs: it has no second dimension.
    dims = {"input": 1, "result[0]": 1, "weight": 1 - flipped, "result[1]": 1 - flipped, "result[2]": 1}
    inputs = Axis(image.size(1), dims, least=2)
    dims = {"grad_output": 1, "weight": flipped, "result[1]": flipped, "result[2]": 0}
    outputs = Axis(gradient.size(1), dims, {"bias_sizes": 0}, least=2)
    yield from [[images, inputs]] * given["output_mask"][0]
    yield from [[inputs, outputs]] * any(given["output_mask"][1:])


_RULES: dict[str, Rule] = {
    r"(mm|bmm|addmm|baddbmm|_int_mm|_addmm_activation)_?": _product,
    r"_(log_|safe_)?softmax(_backward_data)?|sum|mean|prod|a(rg)?(max|min)|any|all|(var|std)(_mean)?|logsumexp|sort|topk"
    r"|linalg_vector_norm|cum(sum|prod)|cat|gather|index_select|index_add_?|scatter(_add)?_?"
    r"|slice_backward": _beside_its_dim,
    r"max|min": lambda call, given: (_beside_its_dim if "dim" in given else _whole)(call, given),
    r"_?(adaptive_)?(avg|max)_pool\dd\w*|_?upsample_\w+|\w+_pad(\dd\w*|_nd)|tri[ul]_?": _by_image,
    r"zeros|ones|full|new_(zeros|ones|full)": _factory,
    r"grid_sampler_\dd(_backward)?": _by_batch,
    r"nll_loss(2d)?_backward": _by_row,
    r"embedding(_dense_backward)?": _embedding,
    r"_scaled_dot_product_\w+": _attention,
    r"(native_layer_norm|_fused_rms_norm)(_backward)?": _layer_norm,
    r"(native|cudnn|miopen)_batch_norm(_backward)?|_native_batch_norm_legit(_no_training)?": _batch_norm,
    r"native_group_norm(_backward)?": _group_norm,
    r"convolution": _convolution,
    r"convolution_backward": _convolution_backward,
    r"_foreach_(norm|max|powsum)": _whole,
}
