use serde_json::{Value, json};
use skillhost_sdk::testing;

use super::*;

fn invoke_skill(input: Value) -> Result<String, Failure> {
    testing::invoke(csv_stats, &input.to_string())
}

fn compute_stats(input: Value) -> Value {
    serde_json::from_str(&invoke_skill(input).unwrap()).unwrap()
}

#[test]
fn numeric_column_is_summarised() {
    let output = compute_stats(json!({"csv": "id,n\na,3\nb,\nc, 1 \nd,+5.\n"}));
    let expected = json!({
        "name": "n", "kind": "numeric", "count": 3, "missing": 1, "distinct": 3, "non_numeric": 0,
        "summary": {"min": 1, "max": 5, "sum": 9, "mean": 3, "median": 3, "stddev": 2},
    });
    assert_eq!(output["rows"], 4);
    assert_eq!(output["columns"][0]["kind"], "text");
    assert_eq!(output["columns"][1], expected);
}

#[test]
fn figures_are_decimal() {
    for (cells, figure) in [
        ("0.1\n.2", r#""sum":0.3,"#),
        ("0.1\n0.2", r#""median":0.15,"#),
        ("9007199254740993\n1", r#""max":9007199254740993,"#),
        ("-1\n-1\n0", r#""mean":-0.66666666666666666667,"#),
        ("1\n2", r#""stddev":0.7071067811865475244}"#),
        ("1e3\n1000", r#""stddev":0}"#),
        ("7", r#""stddev":null}"#),
    ] {
        let output = invoke_skill(json!({"csv": format!("n\n{cells}")})).unwrap();
        assert!(output.contains(figure), "{output}");
    }
}

#[test]
fn cell_that_is_not_a_number_withholds_the_summary() {
    for cell in [
        "N/A",
        "NaN",
        "inf",
        "1,2,3",
        "1_000",
        "5 kg",
        "5%",
        "EUR-1001",
        "--5",
        "2e400",
        "1e-999999999",
    ] {
        let column = &compute_stats(json!({"csv": format!("n\n1\n\"{cell}\"\n3")}))["columns"][0];
        assert_eq!(column["kind"], "mixed");
        assert_eq!(
            column["first_non_numeric"],
            json!({"row": 2, "value": cell})
        );
        assert_eq!(column.get("summary"), None);
    }
}

#[test]
fn exported_files_read_like_clean_ones() {
    let clean = compute_stats(json!({"csv": "名,n\na,1\nb,2"}));
    for input in [
        json!({"csv": "\u{feff}\"名\",n\r\na,1\r\nb,2\r\n"}),
        json!({"csv": "\n名, n\n\na,1\n,\n  \nb,\"2\"\n\n"}),
        json!({"csv": "名,n\ra,1\rb,2\r"}),
        json!({"csv": "名\tn\na\t1\nb\t2", "delimiter": "\t"}),
        json!({"csv": "名;n\na;1\nb;2"}),
        json!({"csv": "名|n\na|1\nb|2\n\u{1a}"}),
        json!({"csv": "\"sep=;\";\n名;n\na;1\nb;2"}),
        json!({"csv": "sep=;\r\n名;n\r\na;1\r\nb;2"}),
    ] {
        assert_eq!(compute_stats(input.clone()), clean, "{input}");
    }
}

#[test]
fn quotes_protect_delimiters_and_line_breaks() {
    let output = compute_stats(json!({"csv": "\"a;b\",n\n\"x,\n\"\"y\",1"}));
    assert_eq!(output["rows"], 1);
    assert_eq!(output["columns"][0]["name"], "a;b");
}

#[test]
fn file_with_no_header_keeps_its_first_row() {
    let column = &compute_stats(json!({"csv": "1\n2", "has_header": false}))["columns"][0];
    assert_eq!(column["name"], "column_1");
    assert_eq!(column["summary"]["sum"], 3);
}

/// Returns the sum of the last column.
fn compute_sum(input: Value) -> Value {
    let output = compute_stats(input);
    output["columns"].as_array().unwrap().last().unwrap()["summary"]["sum"].clone()
}

#[test]
fn formatted_numbers_are_summed() {
    for (cells, expected_sum) in [
        ("1,50|2,25", json!(3.75)),
        ("1.234,50|-4,5|980", json!(2210)),
        ("1,234.50|12.500", json!(1247)),
        ("1.234.567|3.200", json!(1_237_767)),
        ("1 234,5|1\u{a0}000|1\u{202f}000", json!(3234.5)),
        ("1'234.50|CHF 5.–", json!(1239.5)),
        ("₹12,34,567|₹1,000", json!(1_235_567)),
        ("$1,200.50|($200.25)|-$0.25|$-1|1", json!(1000)),
        ("3,80- €|\u{2212}1,20 €|+10,- €", json!(5)),
        ("12.5%|7.5 %", json!(20)),
        ("1,5E+3|0,125", json!(1500.125)),
        ("１２．５|－２", json!(10.5)),
    ] {
        let rows = String::from_iter(cells.split('|').map(|cell| format!("x;{cell}\n")));
        let input = json!({"csv": format!("item;amount\n{rows}"), "delimiter": ";"});
        assert_eq!(compute_sum(input), expected_sum, "{cells}");
    }
}

#[test]
fn ambiguous_number_takes_the_separator_of_other_columns_or_of_the_option() {
    let german = "price;count\n1,50;12.500\n2,25;980\n3,00;3.200";
    assert_eq!(compute_sum(json!({"csv": german})), 16680);
    let english = "price,count\n1.5,\"1,200\"\n2.25,980";
    assert_eq!(compute_sum(json!({"csv": english})), 2180);
    for (separator, expected_sum) in [(",", json!(13480)), (".", json!(992.5))] {
        let input = json!({"csv": "count\n12.500\n980", "decimal_separator": separator});
        assert_eq!(compute_sum(input), expected_sum);
    }
}

#[test]
fn column_reports_its_unit_and_two_currencies_are_not_summed() {
    let output = compute_stats(json!({"csv": "a,b\n$5,$5\n$6,€6"}));
    assert_eq!(output["columns"][0]["unit"], "$");
    assert_eq!(output["columns"][1]["kind"], "mixed");
    assert_eq!(output["columns"][1]["first_non_numeric"]["value"], "€6");
}

#[test]
fn missing_values_count_as_empty_cells() {
    let input = json!({"csv": "n\n1\nN/A\n3", "missing_values": ["N/A"]});
    let column = &compute_stats(input)["columns"][0];
    assert_eq!(
        (&column["missing"], &column["summary"]["sum"]),
        (&json!(1), &json!(4))
    );
}

#[test]
fn rows_around_the_table_are_skipped_and_reported() {
    let (header, rows) = ("item,count,note\n", "pen,20,blue\nlamp,5,\n");
    let clean = compute_stats(json!({"csv": format!("{header}{rows}")}));
    for (csv, expected_lines) in [
        (format!("Stock report,,\n{header}{rows}"), vec![1]),
        (
            format!("Stock 2027\r\rAccount:,1234\r\r{header}{rows}"),
            vec![1, 3],
        ),
        (format!("{header}{rows}Total,25,\n"), vec![4]),
        (format!("{header}Total,25\n{rows}"), vec![2]),
        (format!("{header},(pcs),\n{rows}"), vec![2]),
        (format!("{header}{rows}\nSource: ERP export\n"), vec![5]),
        (
            format!("{header}pen,20,blue\n\u{feff}{header}lamp,5,\n"),
            vec![3],
        ),
        (
            format!("{header}pen,20,blue\nSubtotal,20\nlamp,5\nSubtotal,5\nGrand total,25"),
            vec![3, 5, 6],
        ),
        (format!("{header}pen,20,blue,,\nlamp,5\n"), vec![]),
        (
            "item,count,note,\npen,20, \"blue\",\nlamp,5,,\n".to_owned(),
            vec![],
        ),
    ] {
        let output = compute_stats(json!({"csv": csv}));
        assert_eq!(
            (&output["rows"], &output["columns"]),
            (&clean["rows"], &clean["columns"]),
            "{csv}"
        );
        let skipped_rows = output["skipped_rows"].as_array().into_iter().flatten();
        let lines = Vec::from_iter(skipped_rows.map(|row| row["line"].as_u64().unwrap()));
        assert_eq!(lines, expected_lines, "{csv}");
    }
}

#[test]
fn bank_export_is_read_without_options() {
    let csv = "\u{feff}\"Konto:\";\"DE02 1203 0000 0000 2020 51\";\r\n\
        \"Kontostand vom 06.01.2027:\";\"2.146,20 EUR\";\r\n\r\n\
        \"Buchungstag\";\"Empfänger\";\"Zweck\";\"Betrag\";\r\n\
        \"04.01.2027\";\"Bäckerei\";\"Brot, Kaffee\";\"-3,80\";\r\n\
        \"05.01.2027\";\"Total\";\"Tanken\";\"-50,00\";\r\n\
        \"06.01.2027\";\"Firma\";\"Lohn\r\nJanuar\";\"2.200,00\";\r\n";
    assert_eq!(compute_sum(json!({"csv": csv})), json!(2146.2));
}

#[test]
fn data_that_resembles_a_title_or_a_total_is_counted() {
    for (csv, expected_rows) in [
        (",a,b\nx,N/A,N/A\ny,1,2", 2),
        (",name\n0,pen\n1,lamp", 2),
        ("item,count\na,1\nb,2\nc,3", 3),
        ("item,count\npen,1\nlamp", 2),
        ("metric,value\nmean,1\nsum,5\nbalance,7", 3),
        ("size,count\n12\" pipe,1\n\"a, \"\"b\"\"\",2", 2),
    ] {
        let output = compute_stats(json!({"csv": csv}));
        assert_eq!(
            (&output["rows"], output.get("skipped_rows")),
            (&json!(expected_rows), None),
            "{csv}"
        );
    }
}

#[test]
fn ambiguous_file_is_an_error_that_the_named_option_settles() {
    for (csv, location, option, value, expected_sum) in [
        (
            "item;count\nx;980\ny;12.500",
            "`12.500` on line 3",
            "decimal_separator",
            json!(","),
            json!(13480),
        ),
        (
            "item,count\nx,\"1,200\"",
            "`1,200` on line 2",
            "decimal_separator",
            json!("."),
            json!(1200),
        ),
        (
            "version;count\n1.2;12.500",
            "`12.500` on line 2",
            "decimal_separator",
            json!(","),
            json!(12500),
        ),
        (
            "a;b,c\n1;2,5",
            "line 1 (`a;b,c`)",
            "delimiter",
            json!(";"),
            json!(2.5),
        ),
        (
            "amount\n1,50\n2,25",
            "line 1 (`amount`)",
            "delimiter",
            json!(";"),
            json!(3.75),
        ),
        (
            "04.01.2027;Bakery;-3,80\n05.01.2027;Kiosk;-1,20",
            "line 1 (`04.01.2027;Bakery;-3,80`)",
            "has_header",
            json!(false),
            json!(-5),
        ),
        (
            "pen,$1\nlamp,$2",
            "`$1`",
            "has_header",
            json!(false),
            json!(3),
        ),
        (
            "region,2026\nnorth,5",
            "`2026`",
            "has_header",
            json!(true),
            json!(5),
        ),
        (
            "Shop,North,\nitem,note,count\npen,x,2",
            "line 1 (`Shop,North`)",
            "skip_lines",
            json!(1),
            json!(2),
        ),
        (
            "item,count\npen,2\nlamp,5\nClosing balance,90",
            "line 4 (`Closing balance,90`)",
            "summary_rows",
            json!("exclude"),
            json!(7),
        ),
        (
            "shop,count\nAldi,2\nLidl,5\nTotal Wine,9",
            "line 4 (`Total Wine,9`)",
            "summary_rows",
            json!("include"),
            json!(16),
        ),
        (
            "item,count\npen,2\nlamp,5\n,7",
            "line 4 (`,7`)",
            "summary_rows",
            json!("exclude"),
            json!(7),
        ),
        (
            "area,count\nN,200\nS,50\nE,10\nAll areas,260",
            "line 5",
            "summary_rows",
            json!("exclude"),
            json!(260),
        ),
        (
            "item,mass\n,kg\npen,2",
            "line 2 (`,kg`)",
            "summary_rows",
            json!("exclude"),
            json!(2),
        ),
    ] {
        assert_invalid_input(json!({"csv": csv}), &[location, &format!("`{option}`")]);
        assert_eq!(
            compute_sum(json!({"csv": csv, option: value})),
            expected_sum,
            "{csv}"
        );
    }
}

#[test]
fn malformed_file_is_an_error_that_names_the_cause() {
    for (input, expected_text) in [
        (
            json!({"csv": "a,b\r\r1,2,000"}),
            "line 3 (`1,2,000`) has 3 cells",
        ),
        (
            json!({"csv": "a,b,c\nx,5,\ny,1,200,"}),
            "line 3 (`y,1,200`) has 4 cells",
        ),
        (json!({"csv": "a,b\n1,\"2\n3,4"}), "line 2 is never closed"),
        (json!({"csv": "\n \n"}), "no rows"),
        (json!({"csv": "a\n1", "skip_lines": 9}), "no rows"),
        (json!({"csv": "a\0,\0b\0"}), "UTF-16"),
        (json!({"csv": "a", "delimiter": "é"}), "ASCII"),
        (json!({"csv": "sep=;\na", "delimiter": ","}), "declares ';'"),
    ] {
        assert_invalid_input(input, &[expected_text]);
    }
}

fn assert_invalid_input(input: Value, expected_texts: &[&str]) {
    let result = invoke_skill(input);
    assert!(
        matches!(&result, Err(Failure::InvalidInput(message))
            if expected_texts.iter().all(|text| message.contains(text))),
        "{expected_texts:?}: {result:?}"
    );
}
