//! Queries on the parsed document.

use std::{collections::BTreeSet, iter};

use htmd::node::Node;

/// Elements whose content a browser does not render.
const UNRENDERED_TAGS: [&str; 10] = [
    "datalist", "head", "iframe", "noembed", "noframes", "rp", "script", "style", "template",
    "title",
];

pub fn iterate_children<'a>(node: &Node<'a>) -> impl Iterator<Item = Node<'a>> + use<'a> {
    iter::successors(node.first_child(), Node::next_sibling)
}

/// Iterates over `root` and its descendants in document order, without recursion.
pub fn iterate_subtree<'a>(root: &Node<'a>) -> impl Iterator<Item = Node<'a>> + use<'a> {
    let mut pending = Vec::from_iter(root.first_child());
    iter::once(root.clone()).chain(iter::from_fn(move || {
        let node = pending.pop()?;
        pending.extend(node.next_sibling());
        pending.extend(node.first_child());
        Some(node)
    }))
}

pub fn collect_tag_names(root: &Node<'_>) -> BTreeSet<String> {
    let mut tag_names = BTreeSet::new();
    for node in iterate_subtree(root) {
        if let Some(name) = node.tag_name().filter(|name| !tag_names.contains(*name)) {
            tag_names.insert(name.to_owned());
        }
    }
    tag_names
}

pub fn has_tag(node: &Node<'_>, names: &[&str]) -> bool {
    node.tag_name().is_some_and(|name| names.contains(&name))
}

/// Whether the space-separated list in `attribute` contains `token`.
pub fn has_token(node: &Node<'_>, attribute: &str, token: &str) -> bool {
    node.attr(attribute).is_some_and(|value| {
        (value.split_ascii_whitespace()).any(|item| item.eq_ignore_ascii_case(token))
    })
}

/// Parses the integer at the start of `attribute`, as a browser does: `2;` is 2.
pub fn parse_integer(node: &Node<'_>, attribute: &str) -> Option<i64> {
    let value = node.attr(attribute)?;
    let value = value.trim_ascii();
    let length = value.find(|character| !matches!(character, '0'..='9' | '+' | '-'));
    let integer = value[..length.unwrap_or(value.len())].parse::<i32>();
    integer.ok().map(i64::from)
}

/// Returns the lowercase value of the CSS `property` in the `style` attribute, or an empty string.
pub fn get_style(node: &Node<'_>, property: &str) -> String {
    let Some(style) = node.attr("style") else {
        return String::new();
    };
    let mut declarations = style.rsplit(';').filter_map(|item| item.split_once(':'));
    let found = declarations.find(|(name, _)| name.trim().eq_ignore_ascii_case(property));
    let value = found.and_then(|(_, value)| value.split('!').next());
    value.unwrap_or_default().trim().to_ascii_lowercase()
}

#[inline(never)]
pub fn is_hidden(node: &Node<'_>) -> bool {
    // A page may hide its whole body until a script has run.
    !has_tag(node, &["html", "body"])
        && (has_tag(node, &UNRENDERED_TAGS)
            || node.attr("hidden").is_some_and(|value| value != "until-found")
            || get_style(node, "display") == "none"
            // KaTeX's positioned copy of a formula, which it also provides as MathML.
            || has_token(node, "class", "katex-html"))
}
