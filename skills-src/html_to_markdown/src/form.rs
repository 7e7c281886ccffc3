//! Form controls, whose state is in their attributes.

use htmd::element_handler::{Context, Element, Handlers};

use crate::{converter::convert_node, dom, inline::escape_text};

/// Converts an `<input>`, `<select>`, `<progress>` or `<meter>` element to the value that it shows.
#[inline(never)]
pub fn convert_control(handlers: &dyn Handlers, element: &Element) -> String {
    let node = element.node;
    let get_attribute = |name| node.attr(name).map(|value| escape_text(&value));
    let input_type = get_attribute("type").unwrap_or_default();
    match (element.tag, input_type.to_ascii_lowercase().as_str()) {
        ("input", "checkbox" | "radio") if node.attr("checked").is_some() => "[x]".to_owned(),
        ("input", "checkbox" | "radio") => "[ ]".to_owned(),
        ("input", "hidden" | "password") => String::new(),
        ("input", _) => get_attribute("value").unwrap_or_default(),
        ("select", _) => {
            let options = dom::iterate_subtree(node).filter(|node| dom::has_tag(node, &["option"]));
            let labels = options.filter_map(|option| {
                let label = convert_node(handlers, &option, Context::INLINE);
                let suffix = option.attr("selected").map_or("", |_| " (selected)");
                (!label.trim().is_empty()).then(|| [label.trim(), suffix].concat())
            });
            Vec::from_iter(labels).join(" / ")
        }
        _ => match (get_attribute("value"), get_attribute("max")) {
            (Some(value), max) => format!("{value} of {}", max.as_deref().unwrap_or("1")),
            (None, _) => handlers.walk_children_content(node, element.context),
        },
    }
}
