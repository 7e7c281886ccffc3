name: json_query
version: 1.1
accept_behavior_change: Gives the results of jq 1.8, from which 1.0 differed.
component: json_query.wasm
idempotent: true
runtime_constraints:
  sandbox_compatible: true
examples:
  - input:
      data: {items: [{name: pen, price: 5}, {name: lamp, price: 20}]}
      query: ".items[] | select(.price > 10) | .name"
    output: {results: [lamp]}
  - input: {data: {id: 9007199254740993}, query: .id}
    output: {results: [9007199254740993]}
  - input: {data: [a, b, null, c, d], query: 'del(.[0, 3]) | join(",")'}
    output: {results: ["b,,d"]}
  - input: {data: [], query: ".["}
    error: invalid_input
tags: [json, jq, query]
