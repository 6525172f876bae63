"""Layer norm in float16, with a backward that sums the parameters' gradients by atomics."""

import torch
import triton
import triton.language as tl


@triton.jit
def forward_kernel(x_ptr, w_ptr, b_ptr, y_ptr, mean_ptr, rstd_ptr, n, eps, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    cols = tl.arange(0, BLOCK)
    mask = cols < n
    x = tl.load(x_ptr + row * n + cols, mask=mask, other=0.0).to(tl.float32)
    # Triton's plain division is approximate, and would leave a constant row off its own mean.
    mean = tl.div_rn(tl.sum(x, axis=0), tl.cast(n, tl.float32))
    centered = tl.where(mask, x - mean, 0.0)
    variance = tl.sum(centered * centered, axis=0) / n
    rstd = tl.rsqrt(variance + eps)
    w = tl.load(w_ptr + cols, mask=mask)
    b = tl.load(b_ptr + cols, mask=mask)
    tl.store(y_ptr + row * n + cols, centered * rstd * w + b, mask=mask)
    tl.store(mean_ptr + row, mean)
    tl.store(rstd_ptr + row, rstd)


@triton.jit
def backward_kernel(dy_ptr, x_ptr, w_ptr, mean_ptr, rstd_ptr, dx_ptr, dw_ptr, db_ptr, n, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    cols = tl.arange(0, BLOCK)
    mask = cols < n
    dy = tl.load(dy_ptr + row * n + cols, mask=mask, other=0.0).to(tl.float32)
    x = tl.load(x_ptr + row * n + cols, mask=mask, other=0.0)
    w = tl.load(w_ptr + cols, mask=mask, other=0.0)
    rstd = tl.load(rstd_ptr + row)
    normed = (x - tl.load(mean_ptr + row)) * rstd
    wdy = w * dy
    slope = tl.sum(normed * wdy, axis=0) / n
    offset = tl.sum(wdy, axis=0) / n
    tl.store(dx_ptr + row * n + cols, (wdy - normed * slope - offset) * rstd, mask=mask)
    tl.atomic_add(dw_ptr + cols, dy * normed, mask=mask)
    tl.atomic_add(db_ptr + cols, dy, mask=mask)


class LayerNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight, bias, eps):
        x, weight, bias = x.contiguous(), weight.contiguous(), bias.contiguous()
        rows, n = x.shape
        y = torch.empty_like(x)
        mean = torch.empty(rows, dtype=torch.float32, device=x.device)
        rstd = torch.empty(rows, dtype=torch.float32, device=x.device)
        forward_kernel[(rows,)](x, weight, bias, y, mean, rstd, n, eps, BLOCK=triton.next_power_of_2(n))
        ctx.save_for_backward(x, weight, mean, rstd)
        return y

    @staticmethod
    def backward(ctx, dy):
        x, weight, mean, rstd = ctx.saved_tensors
        rows, n = x.shape
        dx = torch.empty_like(x)
        dw = torch.zeros(n, dtype=torch.float32, device=x.device)
        db = torch.zeros(n, dtype=torch.float32, device=x.device)
        backward_kernel[(rows,)](dy.contiguous(), x, weight, mean, rstd, dx, dw, db, n, BLOCK=triton.next_power_of_2(n))
        return dx, dw.to(x.dtype), db.to(x.dtype), None
