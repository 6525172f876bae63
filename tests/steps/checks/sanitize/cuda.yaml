# What only compute-sanitizer can check. On CUDA the `right-` checks must pass, and the `wrong-` ones fail.
x-copy: &copy
  equals: {result: x}
  sanitize: true

checks:
  - id: right-extension
    extension:
      <<: *copy
      path: extension
      call: copies.copy
      args: [&x {name: x, shape: [100], fill: rand}, {name: ahead, value: 0}]
  - id: wrong-extension
    extension: {<<: *copy, path: extension, call: copies.copy, args: [*x, {name: ahead, value: 1}]}
  - id: right-triton
    function: {<<: *copy, file: unmasked.py, call: "copy(x, 100)", args: [*x]}
  - id: wrong-triton
    function: {<<: *copy, file: unmasked.py, call: "copy(x, 101)", args: [*x]}
  - id: right-libraries
    function:
      call: torch.softmax(a @ a, -1)
      args: [{name: a, shape: [67, 67], fill: rand}]
      backward: true
      sanitize: true
