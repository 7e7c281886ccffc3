//! Tells a misspelt key from a different name that happens to be similar.

/// Shorter keys are one edit from each other by chance: `min` and `max`, `name` and `game`.
pub(super) const MIN_TYPO_KEY_LENGTH: usize = 6;

/// So are single words below this length: `county` and `country`, `contact` and `contract`.
const MIN_DISTINCTIVE_WORD_LENGTH: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Similarity {
    /// One edit apart, but plausibly another name, such as `address2` beside `address`.
    Near,
    Misspelt,
}

/// Classifies an undeclared `key` that is one edit from the declared `name`.
pub(super) fn compare_names(name: &str, key: &str) -> Option<Similarity> {
    let common_prefix = name.chars().zip(key.chars()).take_while(|(a, b)| a == b);
    let prefix_bytes: usize = common_prefix.map(|(it, _)| it.len_utf8()).sum();
    let (mut expected, mut found) = (&name[prefix_bytes..], &key[prefix_bytes..]);
    let reversed = expected.chars().rev().zip(found.chars().rev());
    let suffix_bytes: usize = (reversed.take_while(|(a, b)| a == b))
        .map(|(it, _)| it.len_utf8())
        .sum();
    expected = &expected[..expected.len() - suffix_bytes];
    found = &found[..found.len() - suffix_bytes];
    let edited = || expected.chars().chain(found.chars());
    let is_transposition = match [expected, found].map(|it| it.chars().take(3).count()) {
        [0 | 1, 0 | 1] => false,
        [2, 2] if expected.chars().eq(found.chars().rev()) => true,
        _ => return None,
    };
    let is_misspelt = if edited().any(char::is_numeric) {
        false
    } else if is_transposition || expected.eq_ignore_ascii_case(found) {
        true
    } else {
        let is_separator = |character| matches!(character, '_' | '-' | ' ');
        let is_distinctive = if name.contains(is_separator) {
            let before = name[..prefix_bytes].rsplit(is_separator).next();
            let after = name[prefix_bytes..].split(is_separator).next();
            before.into_iter().chain(after).map(str::len).sum::<usize>()
                >= MIN_DISTINCTIVE_WORD_LENGTH
        } else {
            name.len().min(key.len()) >= MIN_DISTINCTIVE_WORD_LENGTH
        };
        // The last letter distinguishes plurals and series: `user_ids`, `offset_y`.
        suffix_bytes > 0 && (is_distinctive || edited().all(is_separator))
    };
    Some(match is_misspelt {
        true => Similarity::Misspelt,
        false => Similarity::Near,
    })
}
