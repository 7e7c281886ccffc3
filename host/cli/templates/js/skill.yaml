# The description and the schemas come from skill.js.
name: {{name}}
version: 1.0
component: {{name}}.wasm
idempotent: true

# `skillhost test` runs these, and so does the host before it accepts the skill.
examples:
  - input: {name: Ada}
    output: {message: "Hello, Ada!"}
  - input: {name: ""}
    error: invalid_input
