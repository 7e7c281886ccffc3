//! Inline formatting: emphasis, deletions, superscripts, formulas and code.

use htmd::{
    element_handler::{Context, Handlers},
    node::Node,
};

use crate::{converter::frame_block, dom};

/// Elements whose boundary is the start or the end of a line, or of a link's text.
const BOUNDARY_TAGS: [&str; 18] = [
    "a",
    "blockquote",
    "body",
    "br",
    "caption",
    "dd",
    "div",
    "dt",
    "h1",
    "h2",
    "h3",
    "h4",
    "h5",
    "h6",
    "li",
    "p",
    "td",
    "th",
];

/// Applies the declarations of the `style` attribute that change what `content` means.
#[inline(never)]
pub fn apply_style(node: &Node<'_>, mut content: String, context: Context) -> String {
    if node.attr("style").is_none() || dom::has_tag(node, &["del", "s", "strike", "sup", "sub"]) {
        return content;
    }
    match dom::get_style(node, "vertical-align").as_str() {
        _ if dom::has_tag(node, &["img", "td", "th", "tr"]) => {}
        "super" => content = format_span(node, "sup", content, context),
        "sub" => content = format_span(node, "sub", content, context),
        _ => {}
    }
    let is_struck = ["text-decoration", "text-decoration-line"]
        .iter()
        .any(|property| dom::get_style(node, property).contains("line-through"));
    if is_struck {
        return format_span(node, "del", content, context);
    }
    content
}

/// Formats `content`, the converted children of `node`, as the inline element `tag`.
#[inline(never)]
pub fn format_span(node: &Node<'_>, tag: &str, content: String, context: Context) -> String {
    let text = content.trim();
    if text.is_empty() {
        return content;
    }
    let leading = &content[..content.len() - content.trim_start().len()];
    let trailing = &content[content.trim_end().len()..];
    let (tag, delimiter) = match tag {
        "b" | "strong" => ("b", Some("**")),
        "i" | "em" => ("i", Some("*")),
        "del" | "s" | "strike" => ("del", Some("~~")),
        other => (other, None),
    };
    let formatted = if context.literal {
        format_in_code(tag, text)
    } else if text.contains("\n\n") || leading.contains("\n\n") && starts_with_block_marker(text) {
        return match tag {
            "b" | "i" => content,
            _ => frame_block(&format!("<{tag}>\n\n{text}\n\n</{tag}>")),
        };
    } else if let Some(delimiter) = delimiter
        && (!leading.is_empty() || can_delimit(node, Node::prev_sibling, text.chars().next(), true))
        && (!trailing.is_empty()
            || can_delimit(node, Node::next_sibling, text.chars().last(), false))
    {
        [delimiter, text, delimiter].concat()
    } else {
        format!("<{tag}>{text}</{tag}>")
    };
    [leading, &formatted, trailing].concat()
}

/// Text escapes these characters where they would start a block, so here they do start one.
pub fn starts_with_block_marker(markdown: &str) -> bool {
    let after_number = markdown.trim_start_matches(|character: char| character.is_ascii_digit());
    after_number.starts_with(". ")
        || ["- ", "#", ">", "|", "```", "* * *"]
            .iter()
            .any(|marker| markdown.starts_with(marker))
}

/// Code has no markup, so this uses the plain-text conventions of TeX and `git diff --word-diff`.
fn format_in_code(tag: &str, text: &str) -> String {
    match tag {
        "sup" => format!("^{{{text}}}"),
        "sub" => format!("_{{{text}}}"),
        "del" => format!("[-{text}-]"),
        "ins" => format!("{{+{text}+}}"),
        _ => text.to_owned(),
    }
}

/// Whether CommonMark reads a delimiter at one end of `node` as one. It does not in `**Note:**text`.
/// `get_sibling` gives the neighbour at that end, and `inner` is the content's character there.
fn can_delimit<'a>(
    node: &Node<'a>,
    get_sibling: fn(&Node<'a>) -> Option<Node<'a>>,
    inner: Option<char>,
    is_opening: bool,
) -> bool {
    let Some(sibling) = get_sibling(node) else {
        return node.parent().is_none_or(|parent| {
            // An element that htmd has merged from several has no siblings, and is not a child.
            let edge_children = [parent.first_child(), parent.last_child()];
            if !edge_children.iter().flatten().any(|child| child == node) {
                return inner.is_some_and(char::is_alphanumeric);
            }
            dom::has_tag(&parent, &BOUNDARY_TAGS)
                || can_delimit(&parent, get_sibling, inner, is_opening)
        });
    };
    let Some(text) = sibling.text() else {
        return dom::has_tag(&sibling, &["br", "div", "ol", "p", "ul"]);
    };
    let outer = if is_opening {
        text.chars().next_back()
    } else {
        text.chars().next()
    };
    outer.is_some_and(|outer| outer.is_whitespace() || outer.is_ascii_punctuation())
        || inner.is_some_and(char::is_alphanumeric)
}

/// Converts MathML to its TeX source where it has one, and otherwise keeps the markup.
#[inline(never)]
pub fn convert_math(node: &Node<'_>) -> String {
    let annotation = dom::iterate_subtree(node)
        .find(|child| dom::has_token(child, "encoding", "application/x-tex"))
        .and_then(|annotation| Some(annotation.first_child()?.text()?.to_string()));
    let join_lines = |text: &str| Vec::from_iter(text.split_ascii_whitespace()).join(" ");
    match annotation.or_else(|| node.attr("alttext").map(|text| text.to_string())) {
        Some(source) => format!("${}$", join_lines(&source)),
        None => join_lines(&node.html()).replace('*', "&#42;"),
    }
}

/// Converts a `<pre>` element to one code span for each line, for where a block is not allowed.
#[inline(never)]
pub fn convert_code_lines(handlers: &dyn Handlers, pre: &Node<'_>) -> String {
    let context = Context {
        literal: true,
        ..Context::INLINE
    };
    let code = pre
        .first_child()
        .filter(|child| dom::has_tag(child, &["code"]) && child.next_sibling().is_none());
    let text = handlers.walk_children_content(code.as_ref().unwrap_or(pre), context);
    let lines = text
        .lines()
        .filter(|line| !line.trim().is_empty())
        .map(|line| {
            let longest_run = line.split(|character| character != '`').map(str::len).max();
            match longest_run.unwrap_or(0) {
                0 => format!("`{}`", line.trim_end()),
                length => format!("{0} {line} {0}", "`".repeat(length + 1)),
            }
        });
    Vec::from_iter(lines).join("  \n")
}

/// Escapes an attribute's value for use as text.
pub fn escape_text(text: &str) -> String {
    let mut escaped = String::new();
    for (index, character) in text.trim().chars().enumerate() {
        if "\\`*_[]<&~$".contains(character) || index == 0 && "#>+-=".contains(character) {
            escaped.push('\\');
        }
        escaped.push(if character == '\n' { ' ' } else { character });
    }
    escaped
}
