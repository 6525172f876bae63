# yaml-language-server: $schema=../../../schemas/plan.schema.json
# Recurrent layers, with their gradients. The weights are small, or a difference would grow with each step.
vars: {effort: 1, seed: 0, accept: none}

let:
  library:
    cases: [{when: {backend: rocm}, value: MIOpen}, {when: {backend: cuda}, value: cuDNN}, {value: oneDNN}]

x-search: &search {effort: "${{ vars.effort }}", seed: "${{ vars.seed }}", accept: "${{ vars.accept }}"}

x-layer: &layer
  sizes: {batch: {max: 2**17, repeats: true}, length: {max: 256}, hidden: {max: 320}, inputs: {max: 256}}
  choices: {has_bias: [true, false], directions: [1, 2], layers: [1, 2]}
  args:
    x: [length, batch, inputs]
    state: [layers * directions, batch, hidden]
    first: {shape: [4 * hidden, inputs], fill: "torch.randn(4 * hidden, inputs) / inputs**0.5"}
    again: {shape: [4 * hidden, hidden], fill: "torch.randn(4 * hidden, hidden) / (4 * hidden)**0.5"}
    bias: {shape: [4 * hidden], fill: torch.randn(4 * hidden) / 2}
  cost: layers * directions * length * (4096 + batch * hidden * (4 + (hidden + inputs) // 64))

steps:
  - id: rnn
    library:
      <<: *search
      name: ${{ vars.library }}
      code: |
        def recur(operator, gates, x, state, first, again, bias, has_bias, directions):
            weights, layers = [], len(state) // directions
            for number in range(len(state)):  # each layer and direction takes other rows
                own = [first if number < directions else again.repeat(1, directions), again, *[bias, -bias / 2] * has_bias]
                weights += [each.roll(number, 0)[: gates * again.shape[1]] for each in own]
            state = (state, state / 2) if gates == 4 else state
            return operator(x, state, weights, has_bias, layers, 0.0, True, directions == 2, False)
      workarounds: [no-cudnn, no-onednn]
      backward: true
      huge: 0   # the libraries keep several times the result for the backward pass
      vary: false
      shapes: 16
      slack: {float32: 32, float16: 2, bfloat16: 2}   # the libraries approximate tanh
      operators:
        - {<<: *layer, name: lstm, call: "recur(torch.lstm, 4, x, state, first, again, bias, has_bias, directions)", shapes: 32}
        - {<<: *layer, name: gru, call: "recur(torch.gru, 3, x, state, first, again, bias, has_bias, directions)"}
        - {<<: *layer, name: rnn_tanh, call: "recur(torch.rnn_tanh, 1, x, state, first, again, bias, has_bias, directions)"}
