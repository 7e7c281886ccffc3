//! Selects the conversion for each element.

use htmd::{
    element_handler::{Context, Element, ElementHandler, HandlerResult, Handlers},
    node::Node,
};

use crate::{dom, form, inline, list, table};

pub struct Converter {
    skip_tags: Vec<String>,
}

impl Converter {
    pub fn new(mut skip_tags: Vec<String>) -> Self {
        (skip_tags.iter_mut()).for_each(|tag| tag.make_ascii_lowercase());
        Self { skip_tags }
    }

    pub fn is_omitted(&self, node: &Node<'_>) -> bool {
        let is_skipped = |tag: &str| self.skip_tags.iter().any(|skipped| skipped == tag);
        node.tag_name().is_some_and(is_skipped) || dom::is_hidden(node)
    }

    fn convert_element(&self, handlers: &dyn Handlers, element: &Element) -> Option<String> {
        let &Element { node, context, .. } = element;
        let convert_content = || convert_children(handlers, node, context);
        Some(match element.tag {
            "b" | "strong" | "i" | "em" | "del" | "s" | "strike" | "ins" | "u" | "mark" | "sup"
            | "sub" => inline::format_span(node, element.tag, convert_content(), context),
            "q" => format!("“{}”", convert_content()),
            "rt" => format!("({})", convert_content()),
            "br" if context.literal => "\n".to_owned(),
            "a" | "code" if context.literal && !is_code_block(node) => convert_content(),
            // htmd encodes the blank lines between the blocks in a link's text.
            "a" => handlers
                .fallback(element)?
                .content
                .replace("&#10;&#10;", " "),
            "math" => inline::convert_math(node),
            "img" if node.attr("src").is_none() => inline::escape_text(&node.attr("alt")?),
            "input" | "select" | "progress" | "meter" => form::convert_control(handlers, element),
            "table" => table::convert_table(self, handlers, element),
            "ol" | "ul" | "menu" => list::convert_list(self, handlers, element),
            "p" | "li" | "td" | "th" => frame_block(&convert_content()),
            // A table cell, a heading or a link cannot contain a Markdown block.
            "h1" | "h2" | "h3" | "h4" | "h5" | "h6" if context.is_inline() => {
                frame_block(&convert_content())
            }
            "blockquote" if context.is_inline() => {
                format!("<blockquote>{}</blockquote>", convert_content().trim())
            }
            "pre" if context.is_inline() => {
                frame_block(&inline::convert_code_lines(handlers, node))
            }
            // htmd would trim the line breaks at the ends of a span, and so join its neighbours.
            "span" if !dom::has_token(node, "class", "math") => {
                escape_list_marker(node, convert_content(), context)
            }
            _ if !context.literal && has_adjacent_boxes(node) => frame_block(&convert_content()),
            _ => handlers.fallback(element)?.content,
        })
    }
}

impl ElementHandler for Converter {
    fn handle(&self, handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
        let &Element { node, context, .. } = element;
        if self.is_omitted(node) {
            return None;
        }
        let content = inline::apply_style(node, self.convert_element(handlers, element)?, context);
        Some(
            if is_box(node) && !context.literal && !content.starts_with('\n') {
                format!(" {} ", content.trim_matches(' ')).into()
            } else {
                content.into()
            },
        )
    }
}

/// Keeps `<span>1984</span>. A year` from becoming a list item, which a renderer would renumber.
#[inline(never)]
fn escape_list_marker(node: &Node<'_>, mut content: String, context: Context) -> String {
    let is_marker = !context.literal
        && node.prev_sibling().is_none()
        && content.parse::<u32>().is_ok()
        && node.next_sibling().is_some_and(|next| {
            next.text()
                .is_some_and(|text| text.starts_with(". ") || text.starts_with(") "))
        });
    content.extend(is_marker.then_some('\\'));
    content
}

fn is_code_block(node: &Node<'_>) -> bool {
    dom::has_tag(node, &["code"]) && node.parent().is_some_and(|p| dom::has_tag(&p, &["pre"]))
}

/// Whether `node` is rendered apart from the adjacent text, although it is not a block element.
#[inline(never)]
fn is_box(node: &Node<'_>) -> bool {
    let tags = [
        "button", "hgroup", "input", "label", "meter", "progress", "select", "text",
    ];
    let displays = ["block", "flex", "grid", "list-item", "table-cell"];
    dom::has_tag(node, &tags) || displays.contains(&dom::get_style(node, "display").as_str())
}

/// htmd merges equal adjacent elements, so `<button>1</button><button>2</button>` would become 12.
#[inline(never)]
fn has_adjacent_boxes(parent: &Node<'_>) -> bool {
    dom::iterate_children(parent).any(|child| {
        child.next_sibling().is_some_and(|next| {
            child.tag_name().is_some()
                && next.tag_name() == child.tag_name()
                && child
                    .first_child()
                    .is_some_and(|text| text.text().is_some())
                && is_box(&child)
        })
    })
}

fn convert_children(handlers: &dyn Handlers, parent: &Node<'_>, context: Context) -> String {
    if context.literal || !has_adjacent_boxes(parent) {
        return handlers.walk_children_content(parent, context);
    }
    let children =
        dom::iterate_children(parent).map(|child| convert_node(handlers, &child, context));
    let children: Vec<_> = children.collect();
    let parts = children.iter().map(|part| part.trim_matches(' '));
    Vec::from_iter(parts.filter(|part| !part.is_empty())).join(" ")
}

pub fn convert_node(handlers: &dyn Handlers, node: &Node<'_>, context: Context) -> String {
    (handlers.handle(node, context)).map_or_else(String::new, |result| result.content)
}

/// Separates `content` from its neighbours with blank lines.
pub fn frame_block(content: &str) -> String {
    ["\n\n", content.trim_ascii(), "\n\n"].concat()
}
