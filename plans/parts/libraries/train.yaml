# yaml-language-server: $schema=../../../schemas/plan.schema.json
# Six steps of training in mixed precision. The losses must be those of float64, where they fall by more than half.
vars: {effort: 1, seed: 0, accept: none}

x-search: &search {effort: "${{ vars.effort }}", seed: "${{ vars.seed }}", accept: "${{ vars.accept }}"}

x-network: &network
  sizes: {batch: {min: 192, max: 320}}
  choices: {half: [float16, bfloat16]}
  args:
    x: [batch, 64]
    labels: {shape: [batch], dtype: int64, fill: "x[:, :10].argmax(1)"}
    first: {shape: [64, 128], fill: "torch.randn(64, 128) / 8"}
    second: {shape: [128, 10], fill: "torch.randn(128, 10) / 11"}

steps:
  - id: train
    hint: Look at the other areas first. If they pass, train without autocast, or with `fused=False`.
    library:
      <<: *search
      name: autocast and the optimiser
      code: |
        from torch.nn.functional import cross_entropy, gelu, layer_norm
        def has_float64(x):
            """The fused optimisers and the scaler compute in it, and Arc's A-series lacks it."""
            return x.device.type != "xpu" or torch.xpu.get_device_properties().has_fp64
        def sgd(weights):
            return torch.optim.SGD(weights, lr=0.3, momentum=0.9)
        def adamw(weights):
            return torch.optim.AdamW(weights, lr=0.01, fused=has_float64(weights[0]))
        def train(make_optimiser, half, x, labels, *start):
            device, is_mixed = x.device.type, x.dtype != torch.float64
            first, second = weights = [each.clone().requires_grad_() for each in start]
            optimiser = make_optimiser(weights)
            scaler = torch.amp.GradScaler(device, init_scale=256, enabled=is_mixed and half == "float16" and has_float64(x))
            losses = []
            for _ in range(6):
                with torch.autocast(device, getattr(torch, half), enabled=is_mixed):
                    loss = cross_entropy(layer_norm(gelu(x @ first), [128]) @ second, labels)
                optimiser.zero_grad()
                scaler.scale(loss).backward()
                scaler.step(optimiser)
                scaler.update()
                losses.append(loss.detach().to(x.dtype))
            return torch.stack(losses)
      dtypes: float32
      rtol: 3.0e-2
      atol: 1.0e-2
      vary: false
      shapes: 4
      repeat: 1
      operators:
        - {<<: *network, name: SGD, call: "train(sgd, half, x, labels, first, second)"}
        - {<<: *network, name: AdamW, call: "train(adamw, half, x, labels, first, second)"}
