# The description and the schemas come from skill.py.
name: {{name}}
version: 1.0
component: {{name}}.wasm
contract:
  # Rejects a string that does not match its `format`, such as the date 2027-02-31.
  assert_formats: true

# `skillhost test` runs these, and so does the host before it accepts the skill.
examples:
  - input: {name: Ada}
    output: {message: "Hello, Ada!"}
  - input: {name: ""}
    error: invalid_input
