//! Lists. Markdown numbers items upwards from the first, so any other sequence becomes a bullet list
//! whose items start with their labels.

use std::iter;

use htmd::{
    element_handler::{Element, Handlers},
    node::Node,
};

use crate::{
    converter::{Converter, convert_node, frame_block},
    dom, inline,
};

/// CommonMark allows nine digits in a list marker.
const MAX_MARKER_NUMBER: i64 = 999_999_999;

struct Item {
    number: i64,
    /// `None` in an unordered list.
    label: Option<String>,
    content: String,
}

#[inline(never)]
pub fn convert_list(converter: &Converter, handlers: &dyn Handlers, element: &Element) -> String {
    let list = element.node;
    let children = dom::iterate_children(list).filter(|child| !converter.is_omitted(child));
    // A `<div>` around items does not affect their numbers.
    let children = children.flat_map(|child| {
        let is_wrapper = dom::has_tag(&child, &["div"])
            && dom::iterate_children(&child).any(|item| dom::has_tag(&item, &["li"]));
        if is_wrapper {
            dom::iterate_children(&child)
                .filter(|item| !converter.is_omitted(item))
                .collect()
        } else {
            vec![child]
        }
    });
    let children = Vec::from_iter(children);
    let is_item = |child: &Node<'_>| dom::has_tag(child, &["li"]);
    let (default_start, step) = match list.attr("reversed") {
        Some(_) => (
            children.iter().filter(|child| is_item(child)).count() as i64,
            -1,
        ),
        None => (1, 1),
    };
    let mut next_number = dom::parse_integer(list, "start").unwrap_or(default_start);
    let mut introduction = String::new();
    let mut items: Vec<Item> = Vec::new();
    for child in &children {
        let content = convert_node(handlers, child, element.context);
        let content = content.trim_ascii();
        if is_item(child) {
            let number = dom::parse_integer(child, "value").unwrap_or(next_number);
            next_number = number + step;
            items.push(Item {
                number,
                label: (element.tag == "ol").then(|| format_label(number, list, child)),
                content: content.to_owned(),
            });
        } else if !content.is_empty() {
            // Editors put a nested list beside the item that it belongs to.
            let target = items
                .last_mut()
                .map_or(&mut introduction, |item| &mut item.content);
            target.extend(["\n\n", content]);
        }
    }
    let markdown = format_items(&items, element.context.is_inline());
    let previous = iter::successors(list.prev_sibling(), Node::prev_sibling).find(|node| {
        node.tag_name().is_some() || node.text().is_some_and(|t| !t.trim().is_empty())
    });
    if markdown.starts_with(|first: char| first.is_ascii_digit())
        && previous.is_some_and(|previous| dom::has_tag(&previous, &["ol"]))
    {
        // Without a separator, Markdown would continue the previous list's numbers.
        introduction.push_str("<!-- -->");
    }
    let is_nested = list.parent().is_some_and(|parent| is_item(&parent));
    if is_nested
        && introduction.is_empty()
        && (markdown.starts_with("- ") || markdown.starts_with("1. "))
    {
        return format!("\n{markdown}\n\n");
    }
    frame_block(&format!("{introduction}\n\n{markdown}"))
}

/// `is_inline` is set where the list will be part of one line, whose spaces do not indent.
#[inline(never)]
fn format_items(items: &[Item], is_inline: bool) -> String {
    let first_number = items.first().map_or(0, |item| item.number);
    let is_sequential = iter::zip(first_number.., items).all(|(expected, item)| {
        (0..=MAX_MARKER_NUMBER).contains(&expected) && item.label == Some(expected.to_string())
    });
    let mut markdown = String::new();
    for item in items {
        let (marker, label) = match &item.label {
            Some(label) if is_sequential => (format!("{label}. "), String::new()),
            Some(label) => ("- ".to_owned(), format!("{label}\\. ")),
            None if item.content.is_empty() => continue,
            None => ("- ".to_owned(), String::new()),
        };
        let indentation = if is_inline { "&nbsp;" } else { " " }.repeat(marker.len());
        markdown.extend([marker.as_str(), &label]);
        // A label is text, so a block after it has to start on a new line.
        let is_block = !label.is_empty() && inline::starts_with_block_marker(&item.content);
        let lines = is_block
            .then_some("")
            .into_iter()
            .chain(item.content.lines());
        for (index, line) in lines.enumerate() {
            let is_indented = index > 0 && !line.is_empty();
            markdown.extend([if is_indented { &indentation } else { "" }, line, "\n"]);
        }
        if item.content.is_empty() {
            markdown.push('\n');
        }
    }
    markdown.truncate(markdown.trim_ascii_end().len());
    markdown
}

/// Formats `number` in the counter style of `item` or, by default, of `list`.
#[inline(never)]
fn format_label(number: i64, list: &Node<'_>, item: &Node<'_>) -> String {
    let style = [item, list].into_iter().find_map(|node| {
        let properties = ["list-style-type", "list-style"].map(|name| dom::get_style(node, name));
        let declared = properties.into_iter().find(|value| !value.is_empty());
        declared.or_else(|| node.attr("type").map(|value| value.to_string()))
    });
    match style.as_deref().and_then(|style| style.split(' ').next()) {
        _ if !(1..4000).contains(&number) => number.to_string(),
        Some("a" | "lower-alpha" | "lower-latin") => format_letters(number),
        Some("A" | "upper-alpha" | "upper-latin") => format_letters(number).to_uppercase(),
        Some("i" | "lower-roman") => format_roman(number),
        Some("I" | "upper-roman") => format_roman(number).to_uppercase(),
        _ => number.to_string(),
    }
}

/// 1 is `a`, and 27 is `aa`.
fn format_letters(mut number: i64) -> String {
    let mut letters = String::new();
    while number > 0 {
        letters.insert(0, char::from(b'a' + ((number - 1) % 26) as u8));
        number = (number - 1) / 26;
    }
    letters
}

fn format_roman(mut number: i64) -> String {
    let values = [1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1];
    let mut numeral = String::new();
    for (value, symbol) in iter::zip(values, "m cm d cd c xc l xl x ix v iv i".split(' ')) {
        numeral.push_str(&symbol.repeat((number / value) as usize));
        number %= value;
    }
    numeral
}
