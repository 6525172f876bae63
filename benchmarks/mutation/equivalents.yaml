# The sampled mutants that are no faults, under their reasons. Model-labelled, by reasoning and by experiment.
it does not compile, since `div_rn` takes only float32:
  - 'layer-norm-triton narrow x = tl.load(x_ptr + row * n + cols, mask=mask, other=0.0){.to(tl.float32) => }'
the causal mask hides the padded keys:
  - 'attention-triton initial k = tl.load(k_ptr + offsets, mask=mask, other={0.0 => 1.0})'
the first block's decay is zero:
  - 'attention-triton initial total = {tl.zeros => 1 + tl.zeros}((BLOCK,), dtype=tl.float32)'
the padding is multiplied by the other operand's zeros:
  - 'layer-norm-triton initial w = tl.load(w_ptr + cols, mask=mask, other={0.0 => 1.0})'
  - 'layer-norm-triton initial x = tl.load(x_ptr + row * n + cols, mask=mask, other={0.0 => 1.0})'
  - 'matmul-triton initial a = tl.load(a_ptr + rows * stride_am + inner[None, :] * stride_ak, mask=a_mask, other={0.0 => 1.0})'
  - 'softmax-triton initial y = tl.load(y_ptr + offsets, mask=mask, other={0.0 => 1.0})'
the padding reaches only the last carry, which nothing reads:
  - 'scan-cuda initial sums[tid] = i < cols ? x[base + i] : {0.0f; => 1.0f;}'
the loop runs as many times, for this shape:
  - 'matmul-cuda arithmetic const int tiles = (k + TILE{ - => + }1) / TILE;'
  - 'scan-cuda bound for (int step = 1; step{ < BLOCK => < BLOCK - 1}; step <<= 1) {'
the extra chunk is all padding:
  - 'scan-cuda relation for (int chunk = 0; chunk{ < => <= }chunks; ++chunk) {'
a count of at most 11 is exact in float16:
  - 'layer-norm-cuda narrow {count += 1.0f; => count = __half2float(__float2half(count + 1.0f));}'
float16 holds each such value that is neither clamped nor rounded to zero:
  - 'quantize-cuda narrow const float {scaled = __bfloat162float(x[i]) / scale; => scaled = __half2float(__float2half(__bfloat162float(x[i]) / scale));}'
the weights are rounded to float16 in the same way:
  - 'attention-triton narrow decay = {tl.exp((largest - new_max) * scale) => (tl.exp((largest - new_max) * scale)).to(tl.float16).to(tl.float32)}'
no worse than rounding x + bias to float16, as torch does, and tanh takes an infinity:
  - 'bias-gelu-cuda narrow const float {inner = 0.7978845608f * (v + 0.044715f * v * v * v); => inner = __half2float(__float2half(0.7978845608f * (v + 0.044715f * v * v * v)));}'
one more rounding to the result's type, which holds any rstd to within four roundings:
  - 'layer-norm-triton narrow rstd = torch.empty(rows, dtype={torch.float32 => torch.float16}, device=x.device)'
  - 'layer-norm-triton narrow rstd = {tl.rsqrt(variance + eps) => (tl.rsqrt(variance + eps)).to(tl.float16).to(tl.float32)}'
