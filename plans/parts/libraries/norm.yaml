# yaml-language-server: $schema=../../../schemas/plan.schema.json
# Normalisation, with its gradients. Of fewer than five values, the gradient is mostly rounding.
vars: {effort: 1, seed: 0, accept: none}

let:
  library:
    cases: [{when: {backend: rocm}, value: MIOpen}, {when: {backend: cuda}, value: cuDNN}, {value: torch's own kernels}]
  shapes:   # MIOpen compiles a kernel for each new shape
    cases: [{when: {backend: rocm}, value: 8}, {value: 24}]

x-search: &search {effort: "${{ vars.effort }}", seed: "${{ vars.seed }}", accept: "${{ vars.accept }}"}

x-rows: &rows
  sizes: {rows: {max: 2**23, repeats: true}, width: {min: 5, max: 2**16}}
  shapes: 64
  huge: 4

steps:
  - id: norm
    library:
      <<: *search
      name: torch's own kernels
      backward: true
      operators:
        - <<: *rows
          name: layer_norm
          call: torch.layer_norm(x, [width], weight, bias)
          args: {x: [rows, width], weight: [width], bias: [width]}

        - <<: *rows
          name: rms_norm
          call: torch.rms_norm(x, [width], weight, 1e-5)
          sizes: {rows: {max: 2**20, repeats: true}, width: {min: 5, max: 2**16}}
          args: {x: [rows, width], weight: [width]}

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
      code: import torch.nn.functional as F
      workarounds: no-cudnn
      layouts: [channels-last, transposed, gapped]
      backward: true
      shapes: ${{ vars.shapes }}
      operators:
        - name: batch_norm
          call: F.batch_norm(x, None, None, weight, bias, training=True)
          sizes: {channels: {max: 2048}, width: {min: 5, max: 1024}, batch: {max: 4096}, height: {max: 64}}
          args: &weighted
            x: [batch, channels, height, width]
            weight: {shape: [channels], dtype: float32}
            bias: {shape: [channels], dtype: float32}

        - name: batch_norm in eval mode
          call: F.batch_norm(x, mean.detach(), variance.detach(), weight, bias)
          sizes: &images {channels: {max: 2048}, width: {min: 5, max: 1024}, batch: {max: 2**17, repeats: true}, height: {max: 64}}
          args:
            <<: *weighted
            mean: {shape: [channels], dtype: float32}
            variance: {shape: [channels], dtype: float32, fill: torch.rand(channels) + 0.5}

        - name: instance_norm
          call: F.instance_norm(x, weight=weight, bias=bias)
          sizes: *images
          args: *weighted
