"""Kernels that stay in bounds in unusual ways, and ones that stray."""

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def double(x_ptr, out_ptr, reads, writes, stride=1):
    i = tl.program_id(0) * 16 + tl.arange(0, 16)
    x = tl.load(x_ptr + i * stride, mask=i < reads)
    tl.store(out_ptr + i, 2 * x, mask=i < writes)


@triton.jit
def add_to(out_ptr, shift):
    tl.atomic_add(out_ptr + tl.program_id(1) + shift, 1.0)


@triton.jit
def double_block(x_ptr, out_ptr, count, CHECKED: tl.constexpr):
    x = tl.load(tl.make_block_ptr(x_ptr, (count,), (1,), (0,), (64,), (0,)), boundary_check=(0,) if CHECKED else ())
    tl.store(tl.make_block_ptr(out_ptr, (count,), (1,), (0,), (64,), (0,)), 2 * x, boundary_check=(0,))


@triton.jit
def double_described(x, out):
    out.store([0], 2 * x.load([0]))


@triton.jit
def double_from_table(table, out_ptr, count):
    i = tl.arange(0, 64)
    x_ptr = tl.load(table).to(tl.pointer_type(tl.float32))
    tl.store(out_ptr + i, 2 * tl.load(x_ptr + i, mask=i < count), mask=i < 45)


@triton.jit
def double_pair(pair, count):
    i = tl.arange(0, 64)
    tl.store(pair[1] + i, 2 * tl.load(pair[0] + i, mask=i < count), mask=i < count)


@triton.jit
def add_in_turn(x_ptr, out_ptr, lock, count, HAS_LOCK: tl.constexpr):
    i = tl.arange(0, 64)
    while HAS_LOCK and tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.store(out_ptr + i, tl.load(out_ptr + i, mask=i < count) + tl.load(x_ptr + i, mask=i < count), mask=i < count)
    if HAS_LOCK:
        tl.atomic_xchg(lock, 0)


def sum_twice(x, out, has_lock):
    add_in_turn[(2,)](x, out.zero_(), torch.zeros(1, dtype=torch.int32), len(x), has_lock)


def table_of(x):
    return torch.tensor([x.data_ptr()], dtype=torch.int64)


def every_right_way(x):
    out, count = x.new_empty(7, 48), len(x)
    double[(3,)](x, out[0], count, count)
    double[(3,)](x[:1], out[1, :1], count, count)  # beyond views of an argument, and of the wrapper's own buffer
    double[(3,)](x[-1:], out[2], count, count, -1)
    out[2, :count] = out[2, :count].flip(0)
    double_block[(1,)](x, out[3], count, True)
    double_described[(1,)](TensorDescriptor.from_tensor(x, [64]), TensorDescriptor.from_tensor(out[4], [64]))
    double_from_table[(1,)](table_of(x), out[5], count)
    double_pair[(1,)]((x, out[6]), count)
    return out[:, :count]


def far_apart(x):
    """Double two elements that are 2**31 + 8 apart. The memory between them is never touched."""
    wide, out = torch.UntypedStorage(2**31 + 9), x.new_empty(2)
    ends = torch.tensor([], dtype=torch.int8).set_(wide, 0, (2,), (2**31 + 8,)).copy_(x)
    double[(1,)](ends, out, 2, 2, ends.stride(0))
    return out


def as_for_cuda(x):
    assert x.is_cuda and torch.cuda.get_device_capability() >= (7, 0)
    out = torch.empty(x.shape, device="cuda")
    tuned = triton.autotune(
        [triton.Config({"stride": 1}, num_warps=count) for count in (1, 2)],
        key=[],
        prune_configs_by={"perf_model": lambda **_: triton.testing.get_dram_gbps(), "top_k": 1},
    )(double)
    with torch.cuda.device(x.device):
        tuned[(torch.cuda.get_device_properties(x.device).multi_processor_count,)](x, out, len(x), len(x))
    torch.cuda.synchronize()
    return out


def probing_as_torch_does(graph, inputs):
    """Be a backend of torch.compile that, like Inductor, has torch ask for a GPU."""
    assert "device" not in torch._inductor.codecache.CacheBase.get_system()
    return graph


def between_graphs(x):
    out = torch.empty_like(x)
    double[(3,)](x + 1, out, len(x), len(x))
    return out - 2
