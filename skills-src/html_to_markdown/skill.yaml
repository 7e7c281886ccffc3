name: html_to_markdown
version: 1.1
accept_behavior_change: Keeps the meaning of tables, lists and inline markup, which 1.0 changed.
component: html_to_markdown.wasm
idempotent: true
runtime_constraints:
  sandbox_compatible: true
examples:
  - input: {html: '<h1>Rates</h1><p>See <a href="/fx">today</a>.</p><script>track()</script>'}
    output: {markdown: "# Rates\n\nSee [today](/fx)."}
  - input: {html: "<nav>Menu</nav><p>Text</p>", skip_tags: [nav]}
    output: {markdown: Text}
  - input: {html: "<table><tr><th>Plan<th>Calls<tr><th>Basic<td>10<sup>6</sup></table>"}
    output: {markdown: "| Plan | Calls |\n| --- | --- |\n| Basic | 10<sup>6</sup> |"}
tags: [html, markdown, text]
