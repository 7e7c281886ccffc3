//! Names of skills, task types, variants, keys, groups and nodes.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;
use std::str::FromStr;
use std::sync::Arc;

use serde::Serialize;
use serde_with::DeserializeFromStr;

pub(crate) const LONGEST: usize = 128;

/// A name that is safe as it stands in a URL path, a header, a file name and a metric label.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, DeserializeFromStr)]
pub struct Name(Arc<str>);

impl Name {
    /// A name that the program itself spells.
    pub fn fixed(name: &'static str) -> Self {
        debug_assert!(name.parse::<Self>().is_ok());
        Self(name.into())
    }
}

impl FromStr for Name {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.len() > LONGEST {
            return Err(format!(
                "a name has at most {LONGEST} bytes, and this has {}",
                text.len()
            ));
        }
        let starts_well = text.starts_with(|c: char| c.is_ascii_alphanumeric());
        if starts_well
            && text
                .bytes()
                .all(|b| b.is_ascii_alphanumeric() || b"_-.:".contains(&b))
        {
            return Ok(Self(text.into()));
        }
        Err(format!(
            "{text:?} is not a name: use ASCII letters, digits and _ - . : and start with a letter or digit"
        ))
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        self
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_be_a_path_or_hold_markup() {
        for good in ["calculate_tax", "finance.analyze.v2", "node-1", "7z"] {
            assert_eq!(&*good.parse::<Name>().unwrap(), good);
        }
        for bad in [
            "",
            "..",
            "a/b",
            "a b",
            "<b>",
            "a@1",
            "a\n",
            &"x".repeat(129),
        ] {
            assert!(bad.parse::<Name>().is_err(), "{bad:?}");
        }
    }
}
