name: calculate_tax
version: 2.1
task_type: tax_calculation
component: calculate_tax.wasm
idempotent: true
config: [rates_url]
runtime_constraints:
  sandbox_compatible: false
  network_access: true
  allowed_hosts: ["https://rates.example"]
  max_execution_time_ms: 5000
  max_memory_mb: 32
  max_fuel: 500000000
variants:
  sandbox:
    runtime_constraints: {network_access: false, max_execution_time_ms: 2000, max_memory_mb: 16}
    http_responses:
      - url: https://rates.example/latest
        headers: {age: "86400"}
        body: {USD: 7.2, EUR: 7.8}
examples:
  - input: {income: 100000, tax_rate: 0.2}
    output: {tax_amount: 20000, currency: CNY, cache_hit: false}
  - input: {income: 10.05, tax_rate: 0.1}
    output: {tax_amount: 1.01}
  - input: {income: 1000, tax_rate: 0.2, currency: EUR, exchange_rate: 7.5}
    output: {tax_amount: 1500, cache_hit: false}
  - input: {income: 1000, tax_rate: 0.2, currency: USD}
    http_responses:
      - url: https://rates.example/latest
        body: {USD: 7.1}
    output: {tax_amount: 1420, currency: CNY, cache_hit: false}
  - input: {income: 1000, tax_rate: 0.2, currency: USD}
    variant: sandbox
    output: {tax_amount: 1440, currency: CNY, cache_hit: true}
  - input: {income: 1000, tax_rate: 0.5}
    error: invalid_input
owner: finance-team
tags: [tax, calculation, currency]
