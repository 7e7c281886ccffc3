//! What comes along with text that is copied from a web page, and that a parser's error hides.

/// A line to follow the error for a text that could not be read, or nothing.
pub(crate) fn hint(text: &[u8]) -> String {
    if crate::without_bom(text)
        .trim_ascii_start()
        .starts_with(b"```")
    {
        return "\nRemove the Markdown fence (```) around the text.".into();
    }
    memchr::memmem::find(text, "\u{a0}".as_bytes()).map_or_else(String::new, |at| {
        let line = memchr::memchr_iter(b'\n', &text[..at]).count() + 1;
        format!("\nLine {line} has a no-break space, which is not read as a space.")
    })
}
