# yaml-language-server: $schema=../../../schemas/plan.schema.json
# Normalisation, with its gradients. Of fewer than five values, the gradient is mostly rounding.
vars: {effort: 1, seed: 0, accept: none}

let:
  library:
    cases: [{when: {backend: rocm}, value: MIOpen}, {when: {backend: cuda}, value: cuDNN}, {value: torch's own kernels}]
  shapes:   # MIOpen compiles a kernel for each new shape
    cases: [{when: {backend: rocm}, value: 8}, {value: 24}]
  adds_in_float32:   # the CPU sums the parameters' gradients in their own type: bfloat16 is 10% off at 4,096 rows
    cases: [{when: {backend: cpu}, value: false}, {value: true}]

x-search: &search {effort: "${{ vars.effort }}", seed: "${{ vars.seed }}", accept: "${{ vars.accept }}"}

x-layer-norm: &layer_norm
  name: layer_norm
  call: torch.layer_norm(x, [width], weight, bias)
  sizes: {rows: {max: 2**23, repeats: true}, width: {min: 5, max: 2**16}}
  args: {x: [rows, width], weight: [width], bias: [width]}
  dtypes: [float16, bfloat16]
  shapes: 56

steps:
  - id: norm-layer
    library:
      <<: *search
      name: torch's own kernels
      backward: true
      operators:
        - {<<: *layer_norm, dtypes: float32, huge: 0}
        - {<<: *layer_norm, backward: "${{ vars.adds_in_float32 }}", huge: 4}
        - <<: *layer_norm   # loose enough for the CPU's sums
          sizes: {rows: {max: 4096}, width: {min: 5, max: 1024}}
          slack: 20
          vary: false
          shapes: 16

        - name: rms_norm
          call: torch.rms_norm(x, [width], weight, 1e-5)
          sizes: {rows: {max: 2**20, repeats: true}, width: {min: 5, max: 2**16}}
          args: {x: [rows, width], weight: [width]}
          shapes: 48

        - name: group_norm
          call: torch.group_norm(x, groups, weight, bias)
          sizes: {length: {min: 5, max: 2**15}, each: {max: 256}, groups: {max: 32}, batch: {max: 2**17, repeats: true}}
          args: {x: [batch, groups * each, length], weight: [groups * each], bias: [groups * each]}

  # MIOpen's kernels include C++ headers that AMD's wheels for Windows lack.
  - id: norm-vcvars
    when: {os: windows, backend: rocm}
    vcvars: {optional: true}

  # The weights stay in float32, as under autocast. Only so do the half types reach the library.
  - id: norm-batch
    needs: norm-vcvars
    library:
      <<: *search
      name: ${{ vars.library }}
      code: |
        import os
        import torch.nn.functional as F
        os.environ["PYTORCH_MIOPEN_SUGGEST_NHWC_BATCHNORM"] = "1"  # or torch keeps a channels-last layout from MIOpen
        def laid_out(x, layout):
            return x.contiguous(memory_format=torch.channels_last) if layout == "channels_last" else x
      workarounds: no-cudnn
      layouts: [transposed, gapped]
      backward: true
      shapes: ${{ vars.shapes }}
      operators:
        - name: batch_norm
          call: F.batch_norm(laid_out(x, layout), None, None, weight, bias, training=True)
          sizes: {channels: {max: 2048}, width: {min: 5, max: 1024}, batch: {max: 4096}, height: {max: 64}}
          choices: &layout {layout: [contiguous, channels_last]}
          args: &weighted
            x: [batch, channels, height, width]
            weight: {shape: [channels], dtype: float32}
            bias: {shape: [channels], dtype: float32}

        - name: batch_norm in eval mode
          call: F.batch_norm(laid_out(x, layout), mean.detach(), variance.detach(), weight, bias)
          sizes: &images {channels: {max: 2048}, width: {min: 5, max: 1024}, batch: {max: 2**17, repeats: true}, height: {max: 64}}
          choices: *layout
          args:
            <<: *weighted
            mean: {shape: [channels], dtype: float32}
            variance: {shape: [channels], dtype: float32, fill: torch.rand(channels) + 0.5}

        - name: instance_norm
          call: F.instance_norm(x, weight=weight, bias=bias)
          sizes: *images
          args: *weighted
