name: hello_world
version: 1.0
component: hello_world.wasm
idempotent: true
runtime_constraints:
  sandbox_compatible: true
examples:
  - input: {name: Ada}
    output: {message: "Hello, Ada!"}
  - input: {name: ""}
    error: invalid_input
tags: [demo, hello]
