# Faults that have been reported upstream. They label what the search finds, and never steer it.
# The keys are those of a `library` step's `known`.

- operator: scaled_dot_product_attention
  where: library == "cuDNN" and keys % 128 == 64 and "q.grad is not finite" in message
  link: https://github.com/pytorch/pytorch/issues/196678

- operator: scaled_dot_product_attention
  where: library == "cuDNN" and queries == 1 and message.startswith(("k.grad is not finite", "v.grad is not finite"))
  link: https://github.com/NVIDIA/cudnn-frontend/issues/1072

- &rows_overflow
  operator: layer_norm
  where: backend == "cuda" and rows * width > 2**32
  link: https://github.com/pytorch/pytorch/issues/181555

- {<<: *rows_overflow, operator: rms_norm}

- operator: arange
  where: backend == "cuda" and rows * width > 2**32
  link: https://github.com/pytorch/pytorch/issues/197673

- operator: avg_pool2d
  where: backend == "cuda" and "x.grad" in message and ("channels_last" in case or "x channels-last" in case)
  link: https://github.com/pytorch/pytorch/issues/188344

- operator: softmax
  where: backend == "cuda" and "x.grad" in message and batch * length * width > 2**32
  link: https://github.com/pytorch/pytorch/pull/188031

- operator: adaptive_avg_pool2d
  where: backend == "cuda" and message.startswith("it ") and batch * channels * height * width > 2**31
  link: https://github.com/pytorch/pytorch/issues/188957

# These rest on their reports alone.
- &weight_gradient
  operator: layer_norm
  where: arch.startswith("gfx1") and rows >= 128 and message.startswith(("weight.grad", "bias.grad"))
  link: https://github.com/pytorch/pytorch/issues/183861

- {<<: *weight_gradient, operator: rms_norm}

- operator: layer_norm
  where: backend == "rocm" and rows >= 2**23 and width % 4 and "result" in message
  link: https://github.com/pytorch/pytorch/issues/184826

- operator: lstm
  where: arch in ("gfx1200", "gfx1201") and has_bias and batch * length > 65536
  link: https://github.com/pytorch/pytorch/issues/177834

- operator: topk
  where: backend == "xpu" and dtype == "float32" and width == 8
  link: https://github.com/intel/torch-xpu-ops/issues/3777
