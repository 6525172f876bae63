"""References for the operators that the CPU lacks in float64. A reproducer holds a copy of those that it needs.

Each takes the operator's arguments by their names, and returns its results in their places. A public form is how a user
would call it, so on the device it repeats the call, and obeys the switches that choose a kernel.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import torch


def gradients(function: Callable[..., Sequence[Any]], inputs: Sequence[Any], arriving: Sequence[Any]) -> list[Any]:
    """Return each input's gradient, given those of the function's results. Any of either may be None."""
    with torch.enable_grad():
        leaves = [None if each is None else each.detach().requires_grad_() for each in inputs]
        pairs = [pair for pair in zip(function(*leaves), arriving, strict=False) if pair[1] is not None]
        torch.autograd.backward([result for result, _ in pairs], [each.to(result.dtype) for result, each in pairs])
    return [None if each is None else each.grad for each in leaves]


def attention(
    operator: str,
    query: Any,
    key: Any,
    value: Any,
    attn_bias: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
) -> Any:
    from torch.nn.attention import SDPBackend, sdpa_kernel

    kernels = {
        "cudnn": torch.backends.cuda.cudnn_sdp_enabled() and SDPBackend.CUDNN_ATTENTION,
        "efficient": torch.backends.cuda.mem_efficient_sdp_enabled() and SDPBackend.EFFICIENT_ATTENTION,
        "flash": torch.backends.cuda.flash_sdp_enabled() and SDPBackend.FLASH_ATTENTION,
    }
    chosen = [kernel for word, kernel in kernels.items() if word in operator and kernel is not False]
    if "flash_attention" in operator and "cpu" not in operator and is_causal and query.size(2) != key.size(2):
        raise ValueError("its causal mask ends at the lower right")
    with sdpa_kernel(chosen) if chosen and not query.is_cpu else contextlib.nullcontext():
        result = torch.nn.functional.scaled_dot_product_attention(
            query, key, value, attn_bias, dropout_p, is_causal, scale=scale, enable_gqa=query.size(1) != key.size(1)
        )
    return (result,)


def attention_backward(
    operator: str,
    grad_out: Any,
    query: Any,
    key: Any,
    value: Any,
    attn_bias: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    grad_input_mask: Sequence[bool] = (False,),
) -> Any:
    def forward(query: Any, key: Any, value: Any, bias: Any = attn_bias) -> Any:
        return attention(operator, query, key, value, bias, dropout_p, is_causal, scale)

    return gradients(forward, [query, key, value, *[attn_bias] * grad_input_mask[-1]], [grad_out])


def batch_norm(
    input: Any,
    weight: Any,
    bias: Any,
    running_mean: Any,
    running_var: Any,
    training: bool,
    exponential_average_factor: float,
    epsilon: float,
) -> Any:
    statistics = running_mean, running_var, training, exponential_average_factor
    return (torch.batch_norm(input, weight, bias, *statistics, epsilon, torch.backends.cudnn.enabled),)


def batch_norm_backward(input: Any, grad_output: Any, weight: Any, epsilon: float) -> Any:
    def forward(input: Any, weight: Any, bias: Any) -> Any:
        return batch_norm(input, weight, bias, None, None, True, 0.0, epsilon)

    return gradients(forward, [input, weight, torch.zeros_like(weight)], [grad_output])


def rnn(
    input: Any,
    weight: Sequence[Any],
    weight_stride0: int,
    hx: Any,
    cx: Any,
    mode: int,
    num_layers: int,
    batch_first: bool,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_sizes: Sequence[int],
) -> Any:
    layer = (torch.rnn_relu, torch.rnn_tanh, torch.lstm, torch.gru)[mode]
    state = (hx, cx) if layer is torch.lstm else hx
    has_biases = weight_stride0 >= 4  # the tensors of one layer: two weights, two biases, and perhaps a projection
    settings = weight, has_biases, num_layers, dropout, train, bidirectional
    if batch_sizes:
        return layer(input, torch.tensor(batch_sizes, device="cpu"), state, *settings)
    return layer(input, state, *settings, batch_first)


def rnn_backward(
    input: Any,
    weight: Sequence[Any],
    weight_stride0: int,
    hx: Any,
    cx: Any,
    grad_output: Any,
    grad_hy: Any,
    grad_cy: Any,
    mode: int,
    num_layers: int,
    batch_first: bool,
    dropout: float,
    bidirectional: bool,
    batch_sizes: Sequence[int],
) -> Any:
    def forward(input: Any, hx: Any, cx: Any, *weight: Any) -> Any:
        settings = mode, num_layers, batch_first, dropout, True, bidirectional, batch_sizes
        return rnn(input, weight, weight_stride0, hx, cx, *settings)

    found = gradients(forward, [input, hx, cx, *weight], [grad_output, grad_hy, grad_cy])
    return *found[:3], found[3:]


def lstm_layer(
    input: Any,
    weight0: Any,
    weight1: Any,
    weight2: Any,
    weight3: Any,
    hx: Any,
    cx: Any,
    reverse: bool,
    has_biases: bool,
) -> Any:
    weights = [weight0, weight1, *[weight2, weight3] * has_biases]
    ordered = input.flip(0) if reverse else input
    output, hy, cy = torch.lstm(ordered, (hx[None], cx[None]), weights, has_biases, 1, 0.0, True, False, False)
    return output.flip(0) if reverse else output, hy[0], cy[0]


def lstm_layer_backward(
    input: Any,
    weight1: Any,
    weight2: Any,
    weight3: Any,
    weight4: Any,
    hx: Any,
    cx_tmp: Any,
    grad_output: Any,
    grad_hy: Any,
    grad_cy: Any,
    reverse: bool,
    has_biases: bool,
) -> Any:
    def forward(*tensors: Any) -> Any:
        return lstm_layer(*tensors, reverse, has_biases)  # type: ignore[call-arg]

    return gradients(forward, [input, weight1, weight2, weight3, weight4, hx, cx_tmp], [grad_output, grad_hy, grad_cy])


def lstm_cell(input_gates: Any, hidden_gates: Any, cx: Any, input_bias: Any, hidden_bias: Any) -> Any:
    gates = input_gates + hidden_gates + (0 if input_bias is None else input_bias + hidden_bias)
    enter, forget, cell, leave = gates.chunk(4, 1)
    cy = forget.sigmoid() * cx + enter.sigmoid() * cell.tanh()
    return leave.sigmoid() * cy.tanh(), cy


def lstm_cell_backward(grad_hy: Any, grad_cy: Any, cx: Any, cy: Any, workspace: Any) -> Any:
    enter, forget, cell, leave = workspace.chunk(4, 1)
    grad_hy, grad_cy = (0 if each is None else each for each in (grad_hy, grad_cy))
    grad = grad_hy * leave * (1 - cy.tanh() ** 2) + grad_cy
    gates = [grad * cell * enter * (1 - enter), grad * cx * forget * (1 - forget), grad * enter * (1 - cell**2)]
    grad_gates = torch.cat([*gates, grad_hy * cy.tanh() * leave * (1 - leave)], 1)
    return grad_gates, grad * forget, grad_gates.sum(0)


def gru_cell(input_gates: Any, hidden_gates: Any, hx: Any, input_bias: Any, hidden_bias: Any) -> Any:
    if input_bias is not None:
        input_gates, hidden_gates = input_gates + input_bias, hidden_gates + hidden_bias
    reset, update, _ = (input_gates + hidden_gates).sigmoid().chunk(3, 1)
    new = (input_gates.chunk(3, 1)[2] + reset * hidden_gates.chunk(3, 1)[2]).tanh()
    return (new + update * (hx - new),)


def gru_cell_backward(grad_hy: Any, workspace: Any) -> Any:
    reset, update, new, hx, hidden_new = workspace.chunk(5, 1)
    grad_new = grad_hy * (1 - update) * (1 - new**2)
    gates = [grad_new * hidden_new * reset * (1 - reset), grad_hy * (hx - new) * update * (1 - update)]
    of_input, of_hidden = torch.cat([*gates, grad_new], 1), torch.cat([*gates, grad_new * reset], 1)
    return of_input, of_hidden, grad_hy * update, of_input.sum(0), of_hidden.sum(0)


def rms_norm(input: Any, normalized_shape: Sequence[int], weight: Any, eps: float | None) -> Any:
    squares = input.square().mean(list(range(-len(normalized_shape), 0)), keepdim=True)
    rstd = (squares + (torch.finfo(torch.float32).eps if eps is None else eps)).rsqrt()
    return input * rstd * (1 if weight is None else weight), rstd


def rms_norm_backward(grad_out: Any, input: Any, normalized_shape: Sequence[int], rstd: Any, weight: Any) -> Any:
    dims, normed, grad = (
        list(range(-len(normalized_shape), 0)),
        input * rstd,
        grad_out * (1 if weight is None else weight),
    )
    grad_input = (grad - normed * (grad * normed).mean(dims, keepdim=True)) * rstd
    return grad_input, (grad_out * normed).reshape(-1, *normalized_shape).sum(0)


def log_sigmoid_backward(grad_output: Any, self: Any) -> Any:
    return grad_output * (-self).sigmoid()


_ATTENTIONS = (
    "flash_attention",
    "efficient_attention",
    "cudnn_attention",
    "flash_attention_for_cpu",
    "fused_attention_overrideable",
)
PUBLIC_FORMS: dict[str, Callable[..., Any]] = {
    **{f"_scaled_dot_product_{name}": attention for name in _ATTENTIONS},
    **{f"_scaled_dot_product_{name}_backward": attention_backward for name in _ATTENTIONS},
    **dict.fromkeys(("cudnn_batch_norm", "miopen_batch_norm"), batch_norm),
    **dict.fromkeys(("cudnn_batch_norm_backward", "miopen_batch_norm_backward"), batch_norm_backward),
    **dict.fromkeys(("_cudnn_rnn", "miopen_rnn"), rnn),
    **dict.fromkeys(("_cudnn_rnn_backward", "miopen_rnn_backward"), rnn_backward),
    "mkldnn_rnn_layer": lstm_layer,
    "mkldnn_rnn_layer_backward": lstm_layer_backward,
}
FORMULAS: dict[str, Callable[..., Any]] = {
    "_thnn_fused_lstm_cell": lstm_cell,
    "_thnn_fused_lstm_cell_backward_impl": lstm_cell_backward,
    "_thnn_fused_gru_cell": gru_cell,
    "_thnn_fused_gru_cell_backward": gru_cell_backward,
    "log_sigmoid_backward": log_sigmoid_backward,  # the CPU's needs a buffer that a GPU leaves empty
    "_fused_rms_norm": rms_norm,
    "_fused_rms_norm_backward": rms_norm_backward,
}
