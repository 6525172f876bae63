# yaml-language-server: $schema=../../../schemas/plan.schema.json
# Pooling, resizing and padding, with their gradients.
vars: {effort: 1, seed: 0, accept: none}

x-search: &search {effort: "${{ vars.effort }}", seed: "${{ vars.seed }}", accept: "${{ vars.accept }}"}

x-image: &image
  sizes: {width: {min: 2, max: 2048}, channels: {max: 1024}, height: {min: 2, max: 256}, batch: {max: 2**17, repeats: true}}
  args: {x: [batch, channels, height, width]}
  cost: 2 * batch * channels * height * width

# These kernels give a thread to each pixel of one image, so a long batch of small images takes minutes.
x-few: &few
  <<: *image
  sizes: {width: {min: 2, max: 2048}, channels: {max: 1024}, height: {min: 2, max: 256}, batch: {max: 256}}

x-many: &many
  sizes: {side: {min: 64, max: 256}, channels: {min: 2, max: 4}, batch: {max: 2**12, repeats: true}}
  args: {x: [batch, channels, side, side]}
  cost: 3 * batch * channels * side**2
  shapes: 2

steps:
  - id: pool
    library:
      <<: *search
      name: torch's own kernels
      code: |
        import torch.nn.functional as F
        def laid_out(x, layout):
            return x.contiguous(memory_format=torch.channels_last) if layout == "channels_last" else x
      backward: true
      operators:
        - &max_pool
          <<: *few
          name: max_pool2d
          call: F.max_pool2d(laid_out(x, layout), kernel, stride, 1, ceil_mode=ceil)
          choices: &window {kernel: [2, 3], stride: [2, 1], ceil: [false, true], layout: [contiguous, channels_last]}

        - {<<: [*many, *max_pool], choices: {<<: *window, layout: [channels_last]}, backward: false}

        - <<: *image
          name: avg_pool2d
          call: F.avg_pool2d(laid_out(x, layout), kernel, stride, 1, ceil, count_include_pad=padded)
          choices: {<<: *window, padded: [true, false]}

        - <<: *image
          name: adaptive_avg_pool2d
          call: F.adaptive_avg_pool2d(laid_out(x, layout), min(side, height, width))
          choices: {side: [1, 2, 7], layout: [contiguous, channels_last]}

        - <<: *few
          name: interpolate
          call: F.interpolate(laid_out(x, layout), scale_factor=scale, mode=mode)
          choices: {mode: [nearest, bilinear, bicubic], scale: [2, 0.5], layout: [contiguous, channels_last]}
          cost: 6 * batch * channels * height * width
          shapes: 36

        - <<: *many
          name: interpolate
          call: F.interpolate(laid_out(x, layout), scale_factor=2, mode=mode)
          choices: {mode: [nearest, bilinear], layout: [contiguous, channels_last]}
          huge: 4

        - <<: *image
          name: pad
          call: F.pad(x, [1, 1, 1, 0], mode)
          choices: {mode: [constant, reflect, replicate]}
          shapes: 16
