use super::*;

fn convert_html(html: &str, skip_tags: &[&str]) -> Result<String, Failure> {
    let skip_tags = skip_tags.iter().map(ToString::to_string).collect();
    Ok(html_to_markdown(Input {
        html: html.into(),
        skip_tags,
    })?
    .markdown)
}

#[test]
fn structure_survives_careless_html() {
    let html = r#"<h1>税 &eacute;</h1><p>See <a href="/x">this</a><ul><li>one<li>two"#;
    assert_eq!(
        convert_html(html, &[]).unwrap(),
        "# 税 é\n\nSee [this](/x)\n\n- one\n- two"
    );
}

#[test]
fn unseen_and_named_elements_are_left_out() {
    let html = "<title>T</title><nav>Menu</nav><p>Text</p><script>x()</script><style>p{}</style>";
    assert_eq!(convert_html(html, &["NAV"]).unwrap(), "Text");
}

#[test]
fn endless_nesting_is_the_callers_fault() {
    let result = convert_html(&"<div>".repeat(1000), &[]);
    assert!(matches!(result, Err(Failure::InvalidInput(_))));
}

fn assert_conversions(cases: &[(&str, &str)]) {
    for (html, expected) in cases {
        assert_eq!(convert_html(html, &[]).unwrap(), *expected, "{html}");
    }
}

#[test]
fn skipped_cell_leaves_its_column_empty() {
    let markdown = convert_html("<table><tr><th>a<td>1<tr><td>b<td>2</table>", &["th"]).unwrap();
    assert_eq!(markdown, "|  |  |\n| --- | --- |\n|  | 1 |\n| b | 2 |");
}

#[test]
fn large_spans_do_not_multiply_the_output() {
    let rows = "<tr><td>x".repeat(1000);
    let html = format!("<table><tr><td rowspan=0 colspan=1000>text<td>y{rows}</table>");
    let markdown = convert_html(&html, &[]).unwrap();
    assert!(markdown.contains(r#"rowspan="1001" colspan="1000""#));
    assert!(markdown.len() < html.len() * 4);
}

#[test]
fn table_keeps_each_value_under_its_header() {
    assert_conversions(&[
        (
            "<table><tr><th>Plan<th>Price<tr><th scope=row>Basic<td>5</table>",
            "| Plan | Price |\n| --- | --- |\n| Basic | 5 |",
        ),
        (
            "<table><tr><td>a<td>1<tr><th>b<td>2</table>",
            "|  |  |\n| --- | --- |\n| a | 1 |\n| b | 2 |",
        ),
        (
            "<table><caption>Sales</caption><tfoot><tr><td>Sum<td>3<td>7<thead><tr><th rowspan=2>City<th colspan=2>2026<tr><th>Q1<th>Q2<tbody><tr><td rowspan=0>Rome<td>1<td>2<tr><td colspan=99>n/a</table>",
            "Sales\n\n| City | 2026 / Q1 | 2026 / Q2 |\n| --- | --- | --- |\n| Rome | 1 | 2 |\n| Rome | n/a | n/a |\n| Sum | 3 | 7 |",
        ),
        (
            "<table><tr><td><th>A<tr><th>x<td>a|b<br>c<tr><th>y<td><ul><li>1<ul><li>2</ul></ul><td>z</table>",
            "|  | A |  |\n| --- | --- | --- |\n| x | a\\|b<br>c |  |\n| y | - 1<br>&nbsp;&nbsp;- 2 | z |",
        ),
        (
            "<table><tr><th>a<th>b<tr><td><h3>1</h3>2<td><pre>x*y\nz</pre><tr hidden><td>9<td>9</table>",
            "| a | b |\n| --- | --- |\n| 1<br>2 | `x*y`<br>`z` |",
        ),
    ]);
}

#[test]
fn table_that_markdown_cannot_express_stays_html() {
    assert_conversions(&[
        (
            "<table><tr><th>Item<th>Sizes<tr><td>Pen<td><table><tr><td>S<td>1</table></table>",
            "| Item | Sizes |\n| --- | --- |\n| Pen | <table><tr><td>S</td><td>1</td></tr></table> |",
        ),
        (
            "<table><tr><td>a<td rowspan=2>b<tr><td colspan=2>c</table>",
            "<table><tr><td>\n\na\n\n</td><td rowspan=\"2\">\n\nb\n\n</td></tr><tr><td colspan=\"2\">\n\nc\n\n</td></tr></table>",
        ),
    ]);
}

#[test]
fn layout_table_becomes_its_content() {
    assert_conversions(&[(
        "<table role=presentation><tr><td><h1>Hi</h1><td><table><tr><th>a<tr><td>1</table></table>",
        "# Hi\n\n| a |\n| --- |\n| 1 |",
    )]);
}

#[test]
fn inline_markup_keeps_its_meaning() {
    assert_conversions(&[
        (
            "10<sup>6</sup> H<sub>2</sub>O",
            "10<sup>6</sup> H<sub>2</sub>O",
        ),
        (
            "was <s>10</s>, <del>9</del><ins>8</ins>",
            "was ~~10~~, <del>9</del><ins>8</ins>",
        ),
        (
            "<span style='text-decoration: line-through'>10</span> 8 m<span style='vertical-align:super'>2</span>",
            "~~10~~ 8 m<sup>2</sup>",
        ),
        (
            "<del><p>a<p>b</p></del><b><p>c<p>d</p></b>",
            "<del>\n\na\n\nb\n\n</del>\n\nc\n\nd",
        ),
        (
            "<b>Note:</b>x <b>Note:</b> x <b>a</b><b>:</b>x",
            "<b>Note:</b>x **Note:** x <b>a:</b>x",
        ),
        (
            "He said <q>no</q>. <ruby>漢<rt>kan</ruby> <img alt='not *'>",
            "He said “no”. 漢(kan) not \\*",
        ),
        (
            "<math alttext='x^2'><mi>x</mi></math> <math><msup><mn>1</mn><mn>6</mn></msup></math>",
            "$x^2$ <math><msup><mn>1</mn><mn>6</mn></msup></math>",
        ),
        (
            "<pre><code><b>int</b> <a href=x>x</a> = 10<sup>6</sup>;<br>y*z</code></pre>",
            "```\nint x = 10^{6};\ny*z\n```",
        ),
        ("<p><span>1984</span>. A year", "1984\\. A year"),
    ]);
}

#[test]
fn list_items_keep_their_labels_and_nesting() {
    assert_conversions(&[
        (
            "<ol start=5><li>a<li>b</ol><ol><li>c</ol>",
            "5. a\n6. b\n\n<!-- -->\n\n1. c",
        ),
        ("<ol reversed><li>a<li>b</ol>", "- 2\\. a\n- 1\\. b"),
        (
            "<ol><li>a<li hidden>x<li value=7>b<li>c</ol>",
            "- 1\\. a\n- 7\\. b\n- 8\\. c",
        ),
        (
            "<ol type=a start=26><li>x<li>y<li type=I>z</ol>",
            "- z\\. x\n- aa\\. y\n- XXVIII\\. z",
        ),
        (
            "<ul><li>a</li><ul><li>b</ul><li>c<ol><li>d</ol></ul>",
            "- a\n\n  - b\n- c\n  1. d",
        ),
    ]);
}

#[test]
fn separately_rendered_texts_are_not_joined() {
    assert_conversions(&[
        ("<button>1</button><button>2</button>", "1 2"),
        (
            "<p><span style='display:block'>1</span><span style='display:block'>2</span>",
            "1 2",
        ),
        (
            "<span><div>1</div></span><span><div>2</div></span>",
            "1\n\n2",
        ),
        ("<a href=/x><h3>5</h3>6</a>", "[ 5 6](/x)"),
        (
            "1<span hidden>0</span><span style='DISPLAY: none !important'>0</span>",
            "1",
        ),
    ]);
}

#[test]
fn form_controls_show_their_state() {
    assert_conversions(&[
        (
            "<ul><li><input type=checkbox checked> done<li><input type=checkbox> open</ul>",
            "- [x] done\n- [ ] open",
        ),
        (
            "<select><option>1<option selected>2</select><input value=3><input type=hidden value=4>",
            "1 / 2 (selected) 3",
        ),
    ]);
}
