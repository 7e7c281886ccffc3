name: csv_stats
version: 1.1
accept_behavior_change: Reads formatted numbers, titles and totals, which 1.0 misread or refused.
component: csv_stats.wasm
idempotent: true
runtime_constraints:
  sandbox_compatible: true
examples:
  - input: {csv: "price\n1\n3\n5\n"}
    output:
      rows: 3
      columns:
        - name: price
          kind: numeric
          count: 3
          missing: 0
          distinct: 3
          non_numeric: 0
          summary: {min: 1, max: 5, sum: 9, mean: 3, median: 3, stddev: 2}
  - input: {csv: "item;price\r\npen;5\r\n\r\nlamp;20\r\n", delimiter: ";"}
    output: {rows: 2}
  - input: {csv: "Stock report;\nitem;price\npen;1,50 €\nlamp;1.200,00 €\nTotal;1.201,50 €\n"}
    output:
      rows: 2
      skipped_rows:
        - {line: 1, reason: title, text: Stock report}
        - {line: 5, reason: summary, text: "Total;1.201,50 €"}
  - input: {csv: "item;count\npen;12.500\n"}
    error: invalid_input
tags: [csv, statistics, data]
