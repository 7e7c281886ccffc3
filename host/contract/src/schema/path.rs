//! The location of a value, kept on the stack so that only an error pays for a JSON pointer.

use std::fmt::Write;

/// Longer keys are truncated, so that an error stays small whatever the payload's keys.
const MAX_KEY_CHARACTERS: usize = 200;

pub(super) enum Path<'p> {
    Root,
    Key(&'p Path<'p>, &'p str),
    Index(&'p Path<'p>, usize),
}

impl Path<'_> {
    pub fn to_pointer(&self) -> String {
        let mut pointer = String::new();
        self.write_pointer(&mut pointer);
        pointer
    }

    fn write_pointer(&self, pointer: &mut String) {
        // Writing to a `String` cannot fail.
        match self {
            Self::Root => {}
            Self::Key(parent, key) => {
                parent.write_pointer(pointer);
                pointer.push('/');
                referencing::write_escaped_str(pointer, &format!("{key:.MAX_KEY_CHARACTERS$}"));
            }
            Self::Index(parent, index) => {
                parent.write_pointer(pointer);
                write!(pointer, "/{index}").ok();
            }
        }
    }
}
