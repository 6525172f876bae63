# yaml-language-server: $schema=../../../schemas/plan.schema.json
# Convolutions, with their gradients.
vars: {effort: 1, seed: 0, accept: none}

let:
  library:
    cases:
      - {when: {backend: rocm}, value: MIOpen}
      - {when: {backend: cuda}, value: cuDNN}
      - {when: {backend: xpu}, value: oneDNN}
      - {value: oneDNN on the CPU}
  shapes:   # MIOpen searches for a kernel, and may compile one, for each new shape
    cases: [{when: {backend: rocm}, value: 8}, {value: 24}]
  layers:
    cases: [{when: {backend: rocm}, value: 20}, {value: 54}]
  processes:
    cases: [{when: {backend: cpu}, value: 1}, {value: 2}]

x-search: &search {effort: "${{ vars.effort }}", seed: "${{ vars.seed }}", accept: "${{ vars.accept }}"}

x-conv2d: &conv2d
  name: conv2d
  call: F.conv2d(laid_out(x, layout), weight, bias, stride, kernel // 2)
  sizes:
    inputs: {max: 1024}
    outputs: {max: 1024}
    width: {max: 1024}
    height: {max: 256}
    batch: {max: 2**17, repeats: true}
  choices: {kernel: [1, 3, 5], stride: [1, 2], layout: [contiguous, channels_last]}
  args: {x: [batch, inputs, height, width], weight: [outputs, inputs, kernel, kernel], bias: [outputs]}
  cost: batch * height * width * (outputs + inputs * kernel**2 * (32 + outputs) // 128)

steps:
  - id: conv
    library:
      <<: *search
      name: ${{ vars.library }}
      code: |
        import os
        import torch.nn.functional as F
        os.environ["PYTORCH_MIOPEN_SUGGEST_NHWC"] = "1"  # or torch hides a channels-last layout from MIOpen
        os.environ.setdefault("ONEDNN_MAX_CPU_ISA", "SSE41")  # on cpu: the kernels for AVX2 and later have real faults
        def laid_out(x, layout):
            return x.movedim(1, -1).contiguous().movedim(-1, 1) if layout == "channels_last" else x
      workarounds: [no-cudnn, no-onednn]
      backward: true
      slack: {float32: 64, float16: 6, bfloat16: 3}   # Winograd's algorithms lose some digits
      layouts: [transposed, heads-last, channels-last, gapped]
      huge: 1   # with odd channels, one has taken minutes
      shapes: ${{ vars.shapes }}
      processes: ${{ vars.processes }}
      operators:
        - *conv2d

        - {<<: *conv2d, dtypes: float32, tf32: true, slack: 6, huge: 0}   # cuDNN's default

        - name: conv2d   # as the layers of networks have it
          call: F.conv2d(x, weight, padding=1)
          choices: {inputs: [3, 8, 16, 32, 64], growth: [1, 2], side: [8, 16, 32, 64]}
          args: {x: [1, inputs, side, side], weight: [inputs * growth, inputs, 3, 3]}
          shapes: ${{ vars.layers }}
          vary: false

        - name: grouped conv2d
          call: F.conv2d(laid_out(x, layout), weight, padding=dilation * (kernel // 2), dilation=dilation, groups=groups)
          sizes: {groups: {max: 1024}, width: {max: 256}, height: {max: 64}, batch: {max: 2**16, repeats: true}}
          choices: {each: [1, 4], kernel: [3, 5, 7], dilation: [1, 2], layout: [contiguous, channels_last]}
          args: {x: [batch, groups * each, height, width], weight: [groups * each, each, kernel, kernel]}
          cost: batch * groups * each * height * width * (2 + each * kernel**2 // 8) + 256 * groups

        - name: conv1d
          call: F.conv1d(x, weight, bias, padding=kernel // 2)
          sizes: {length: {max: 2**16}, inputs: {max: 512}, outputs: {max: 512}, batch: {max: 2**16, repeats: true}}
          choices: {kernel: [1, 3, 7]}
          args: {x: [batch, inputs, length], weight: [outputs, inputs, kernel], bias: [outputs]}
          cost: batch * length * (outputs + inputs * kernel * (32 + outputs) // 128)

        - &conv3d
          name: conv3d
          call: F.conv3d(laid_out(x, layout), weight, bias, padding=kernel // 2)
          sizes: {inputs: {max: 256}, outputs: {max: 256}, side: {max: 64}, depth: {max: 32}, batch: {max: 2**12, repeats: true}}
          choices: {kernel: [1, 3], layout: [contiguous, channels_last]}
          args: {x: [batch, inputs, depth, side, side], weight: [outputs, inputs, kernel, kernel, kernel], bias: [outputs]}
          cost: batch * depth * side**2 * (outputs + inputs * kernel**3 * (32 + outputs) // 128)

        - <<: *conv2d
          name: conv_transpose2d
          call: F.conv_transpose2d(laid_out(x, layout), weight, bias, stride)
          choices: {kernel: [2, 3, 4], stride: [1, 2], layout: [contiguous, channels_last]}
          args: {x: [batch, inputs, height, width], weight: [inputs, outputs, kernel, kernel], bias: [outputs]}
          cost: batch * (height + 2) * (width + 2) * outputs * (stride**2 + kernel**2 * (32 + inputs) // 128)
          huge: 0

        - <<: *conv3d
          name: conv_transpose3d
          call: F.conv_transpose3d(laid_out(x, layout), weight, bias, stride)
          choices: {kernel: [2, 3], stride: [1, 2], layout: [contiguous, channels_last]}
          args: {x: [batch, inputs, depth, side, side], weight: [inputs, outputs, kernel, kernel, kernel], bias: [outputs]}
          cost: batch * (depth + 1) * (side + 1)**2 * outputs * (stride**3 + kernel**3 * (32 + inputs) // 128)
          shapes: 8
          huge: 0
