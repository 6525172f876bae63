# yaml-language-server: $schema=../../../schemas/plan.schema.json
# Six steps of training in mixed precision. The losses must be those of float64, where they fall by more than half.
steps:
  - id: train
    name: autocast and the optimiser
    hint: Look at the other areas first. If they pass, train without autocast, or with `fused=False`.
    matrix:
      dtype: [float16, bfloat16]
      optimiser:
        - {name: sgd, make: "SGD(weights, lr=0.3, momentum=0.9)"}
        - {name: adamw, make: "AdamW(weights, lr=0.01, fused=True)"}
    function:
      code: |
        from torch.nn.functional import cross_entropy, gelu, layer_norm
        def train(x, labels, *start):
            device, half = x.device.type, torch.${{ matrix.dtype }}
            is_mixed = x.dtype != torch.float64
            first, second = weights = [each.clone().requires_grad_() for each in start]
            optimiser = torch.optim.${{ matrix.optimiser.make }}
            can_scale = device != "xpu" or torch.xpu.get_device_properties().has_fp64
            scales = is_mixed and half == torch.float16 and can_scale
            scaler = torch.amp.GradScaler(device, init_scale=256, enabled=scales)
            losses = []
            for _ in range(6):
                with torch.autocast(device, half, enabled=is_mixed):
                    loss = cross_entropy(layer_norm(gelu(x @ first), [128]) @ second, labels)
                optimiser.zero_grad()
                scaler.scale(loss).backward()
                scaler.step(optimiser)
                scaler.update()
                losses.append(loss.detach())
            return torch.stack(losses)
      call: train(x, labels, first, second)
      args:
        - {name: x, shape: [256, 64], fill: randn}
        - {name: labels, shape: [256], dtype: int64, fill: "x[:, :10].argmax(1)"}
        - {name: first, shape: [64, 128], fill: "torch.randn(64, 128) / 8"}
        - {name: second, shape: [128, 10], fill: "torch.randn(128, 10) / 11"}
      rtol: 3.0e-2
      atol: 1.0e-2
      vary: false
      sanitize: false
