//! HTML to GitHub Flavored Markdown. htmd parses the HTML and converts text, links and code. This
//! crate converts the elements whose meaning htmd would change, and keeps an inline HTML tag where
//! Markdown has no syntax for one.

mod converter;
mod dom;
mod form;
mod inline;
mod list;
mod table;
#[cfg(test)]
mod tests;

use htmd::{
    HtmlToMarkdown,
    options::{NestingDepthLimit, Options},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skillhost_sdk::{Failure, skill};

use converter::Converter;

/// The conversion recurses, and a stack overflow would be reported as a fault of the skill.
/// Functions marked `#[inline(never)]` would otherwise enlarge the stack frame of every level.
/// On x86-64, the sandbox's stack holds about 220 levels.
const MAX_NESTING_DEPTH: usize = 160;

#[derive(Deserialize, JsonSchema)]
struct Input {
    /// A whole page or a fragment.
    html: String,
    /// More elements to leave out with all that they hold, such as `nav` and `footer`.
    #[serde(default)]
    skip_tags: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct Output {
    /// The content as Markdown.
    markdown: String,
}

/// Converts HTML to Markdown, keeping headings, links, lists, tables and code, and leaving out
/// scripts, styles and hidden elements.
///
/// A table cell that spans rows or columns is repeated in each. What Markdown cannot express, such
/// as a superscript or a nested table, stays inline HTML. Style sheets are not applied.
#[skill]
fn html_to_markdown(input: Input) -> Result<Output, Failure> {
    // With scripting enabled, the markup inside `<noscript>` would be parsed as text.
    let parser = HtmlToMarkdown::builder().scripting_enabled(false).build();
    let tree = parser.html_to_tree(&input.html)?;
    drop(input.html);
    let tag_names = dom::collect_tag_names(&tree.root());
    let options = Options {
        bare_pre_as_code_block: true,
        nesting_depth_limit: NestingDepthLimit::Error(MAX_NESTING_DEPTH),
        ..Options::default()
    };
    let markdown = HtmlToMarkdown::builder()
        .options(options)
        .add_handler(
            tag_names.iter().map(String::as_str).collect(),
            Converter::new(input.skip_tags),
        )
        .build()
        .convert(&tree)
        .map_err(Failure::invalid_input)?;
    Ok(Output {
        markdown: markdown.trim_ascii().to_owned(),
    })
}
