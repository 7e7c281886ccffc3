//! Versions as people write them, and the ranges that callers ask for.

use std::fmt;
use std::str::FromStr;

use serde_with::{DeserializeFromStr, SerializeDisplay};

/// `MAJOR[.MINOR[.PATCH]]`. There are no pre-releases: `status` says what is not ready.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr,
)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
    pub patch: u32,
}

impl Version {
    pub const fn new(major: u32, minor: u32, patch: u32) -> Self {
        Self {
            major,
            minor,
            patch,
        }
    }
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let digits = text.trim().trim_start_matches('v');
        // `2.01` could mean 2.1.0 or 2.0.1, so only a part that prints back as it was is taken.
        let part = |part: &str| part.parse().ok().filter(|n: &u32| n.to_string() == part);
        match digits
            .split('.')
            .map(part)
            .collect::<Option<Vec<_>>>()
            .as_deref()
        {
            Some(&[major]) => Ok(Self::new(major, 0, 0)),
            Some(&[major, minor]) => Ok(Self::new(major, minor, 0)),
            Some(&[major, minor, patch]) => Ok(Self::new(major, minor, patch)),
            _ => Err(format!(
                "{text:?} is not a version: write up to three numbers with no leading zeros, such as 2.1 or 2.1.0"
            )),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.major, self.minor, self.patch)
    }
}

/// `^2`, `~2.1`, `>=2.1, <3`, or a bare version, which fixes the parts that it names.
#[derive(Debug, Clone, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub struct VersionRange(semver::VersionReq);

impl VersionRange {
    pub fn matches(&self, version: Version) -> bool {
        let Version {
            major,
            minor,
            patch,
        } = version;
        self.0.matches(&semver::Version::new(
            major.into(),
            minor.into(),
            patch.into(),
        ))
    }
}

impl FromStr for VersionRange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let range = text.trim().trim_start_matches('v');
        // Cargo reads `2.1.0` as `^2.1.0`; a caller who names a version means that one.
        let exact = if range.bytes().all(|b| b.is_ascii_digit() || b == b'.') {
            "="
        } else {
            ""
        };
        format!("{exact}{range}")
            .parse()
            .map(Self)
            .map_err(|error| {
                format!("{text:?} is not a version range such as 2.1, ^2 or \">=2.1, <3\": {error}")
            })
    }
}

impl From<Version> for VersionRange {
    fn from(version: Version) -> Self {
        Self(semver::VersionReq::from_iter([semver::Comparator {
            op: semver::Op::Exact,
            major: version.major.into(),
            minor: Some(version.minor.into()),
            patch: Some(version.patch.into()),
            pre: semver::Prerelease::EMPTY,
        }]))
    }
}

impl fmt::Display for VersionRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn missing_parts_are_zero_and_doubtful_ones_are_refused() {
        assert_eq!("2.10".parse(), Ok(Version::new(2, 10, 0)));
        assert_eq!("v3".parse(), Ok(Version::new(3, 0, 0)));
        for bad in ["", "2.01", "2,1", "1.2.3.4", "1.0.0-beta", "+1", "2."] {
            assert!(bad.parse::<Version>().is_err(), "{bad:?}");
        }
    }

    #[test]
    fn a_bare_version_fixes_the_parts_that_it_names() {
        let holds = |range: &str, version: &str| {
            range
                .parse::<VersionRange>()
                .unwrap()
                .matches(version.parse().unwrap())
        };
        assert!(holds("2", "2.9.1") && !holds("2", "3.0.0"));
        assert!(holds("2.1", "2.1.7") && !holds("2.1", "2.2.0"));
        assert!(holds("2.1.0", "2.1.0") && !holds("2.1.0", "2.1.1"));
        assert!(holds("^2.1", "2.4.0") && holds("2.x", "2.4.0") && !holds(">=2.1, <3", "3"));
    }
}
