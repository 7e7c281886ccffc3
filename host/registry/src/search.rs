//! Lists the versions that a key may see: filtered, ranked and paged.

use std::cmp::Reverse;
use std::sync::Arc;

use serde_json::Value;
use skillhost_contract::{
    Code, Key, Manifest, Name, Result, SkillPage, SkillQuery, Version, VersionRange,
};

use crate::{Catalog, Skill};

const DEFAULT_PAGE: usize = 100;
const LARGEST_PAGE: usize = 1000;
const MOST_TERMS: usize = 32;

/// What a term is worth in a name, a tag, and the description or owner.
const WEIGHTS: [u32; 3] = [8, 4, 1];

/// More than any sum of weights, so that matching more terms always ranks higher.
const EACH_TERM: u32 = 1000;

/// What a version is searched by, worked out once.
pub(crate) struct Searchable {
    /// In the order of [`WEIGHTS`].
    fields: [String; 3],
    /// Each is `KEY:VALUE`, once for each item of a list.
    constraints: Vec<String>,
}

impl Searchable {
    pub fn of(manifest: &Manifest) -> Self {
        let names = manifest.task_types().map(|name| &**name);
        let prose = manifest
            .description
            .iter()
            .chain(&manifest.owner)
            .map(String::as_str);
        let text = |value: &Value| {
            value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned)
        };
        let constraints = serde_json::to_value(&manifest.runtime_constraints).unwrap_or_default();
        let constraints = constraints
            .as_object()
            .into_iter()
            .flatten()
            .flat_map(|(key, value)| {
                value
                    .as_array()
                    .map_or(std::slice::from_ref(value), Vec::as_slice)
                    .iter()
                    .map(move |item| format!("{key}:{}", text(item)))
            });
        Self {
            fields: [
                words(names),
                words(manifest.tags.iter().map(String::as_str)),
                words(prose),
            ],
            constraints: constraints.collect(),
        }
    }

    fn score(&self, terms: &[String]) -> u32 {
        let weight = |term: &String| {
            let found = self
                .fields
                .iter()
                .zip(WEIGHTS)
                .filter_map(|(field, weight)| {
                    let after = field[field.find(term)? + term.len()..].starts_with(' ');
                    Some(if after { 2 * weight } else { weight })
                });
            found
                .reduce(|sum, weight| sum + weight)
                .map_or(0, |sum| EACH_TERM + sum)
        };
        terms.iter().map(weight).sum()
    }
}

/// Chinese, Japanese and Korean, which are not written as words between spaces.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}')
}

/// Lower-case runs of one kind of script, each between spaces.
fn words<'a>(texts: impl Iterator<Item = &'a str>) -> String {
    let mut words = String::from(" ");
    let mut last = None;
    for c in texts.flat_map(|text| text.chars().chain([' '])) {
        let kind = c.is_alphanumeric().then(|| is_unspaced(c));
        if last.is_some() && kind != last {
            words.push(' ');
        }
        words.extend(c.to_lowercase().filter(|_| kind.is_some()));
        last = kind;
    }
    words
}

/// A word matches the start of a word. Unspaced text matches by each pair of its characters.
fn terms(query: &str) -> Vec<String> {
    let of_word = |word: &str| match Vec::from_iter(word.chars()) {
        characters if !word.starts_with(is_unspaced) => {
            vec![format!(" {}", String::from_iter(characters))]
        }
        characters => characters
            .windows(characters.len().min(2))
            .map(String::from_iter)
            .collect(),
    };
    words([query].into_iter())
        .split_whitespace()
        .flat_map(of_word)
        .take(MOST_TERMS)
        .collect()
}

/// The order of a list. A cursor is the last one of a page, so pages stay whole while skills are added.
type Position = (Reverse<u32>, Name, Reverse<Version>);

fn read_cursor(cursor: &str) -> Option<Position> {
    let mut parts = cursor.split('~');
    Some((
        Reverse(parts.next()?.parse().ok()?),
        parts.next()?.parse().ok()?,
        Reverse(parts.next()?.parse().ok()?),
    ))
}

/// A version with its score.
type Found<'a> = (u32, &'a Arc<Skill>);

fn position<'a>(&(score, skill): &Found<'a>) -> (Reverse<u32>, &'a Name, Reverse<Version>) {
    (Reverse(score), skill.name(), Reverse(skill.version()))
}

/// Whether a version meets all of a query's filters, its text aside.
fn passes(skill: &Skill, query: &SkillQuery) -> bool {
    let (manifest, constraints) = (&skill.manifest, &skill.searchable.constraints);
    let answers_to = |name| manifest.task_types().any(|own| own == name);
    let in_range = |range: &VersionRange| range.matches(manifest.version);
    query.name.as_ref().is_none_or(answers_to)
        && (query.owner.is_none() || query.owner == manifest.owner)
        && query.status.is_none_or(|status| manifest.status == status)
        && query.min_version <= Some(manifest.version)
        && query.version.as_ref().is_none_or(in_range)
        && query.tag.iter().all(|tag| manifest.tags.contains(tag))
        && query
            .constraint
            .iter()
            .all(|pair| constraints.contains(pair))
}

impl Catalog {
    /// The best match first, then by name, then the newest first.
    pub fn search(&self, caller: &Key, query: &SkillQuery) -> Result<SkillPage> {
        if !query.constraint.iter().all(|pair| pair.contains(':')) {
            return Err(Code::BadRequest
                .because("write a constraint as KEY:VALUE, such as sandbox_compatible:true"));
        }
        let unreadable = || Code::BadRequest.because("the cursor is not one that a page gave");
        let after = query
            .cursor
            .as_deref()
            .map(|cursor| read_cursor(cursor).ok_or_else(unreadable))
            .transpose()?;
        let text = query.q.as_deref().unwrap_or_default().trim();
        let terms = terms(text);
        let limit = query.limit.unwrap_or(DEFAULT_PAGE).clamp(1, LARGEST_PAGE);
        // Only on request, so that a plain list stays one of what the key can call.
        let is_shown = |skill: &Skill| {
            skill.is_visible_to(caller)
                || (query.status.is_some() && skill.awaits_promotion_by(caller))
        };
        // With no text to rank by, the catalog's order is the list's, and only the page is read.
        let start = after.as_ref().filter(|_| text.is_empty());
        let scored = self
            .skills_from(start.map(|(_, name, _)| name.clone()))
            .filter(|skill| is_shown(skill) && passes(skill, query))
            .map(|skill| (skill.searchable.score(&terms), skill));
        let is_after = |found: &Found<'_>| {
            let after = after.as_ref();
            after.is_none_or(|(score, name, version)| position(found) > (*score, name, *version))
        };
        let mut found: Vec<Found<'_>> = if text.is_empty() {
            scored.filter(is_after).take(limit + 1).collect()
        } else {
            let mut found = Vec::from_iter(scored.filter(|(score, _)| *score > 0));
            // Versions that match only some terms are shown only when none matches all.
            let matches_all = |(score, _): &Found<'_>| *score >= EACH_TERM * terms.len() as u32;
            if found.iter().any(matches_all) {
                found.retain(matches_all);
            }
            found.retain(is_after);
            found
        };
        let more = found.len() > limit;
        if more {
            found.select_nth_unstable_by_key(limit, position);
            found.truncate(limit);
        }
        found.sort_unstable_by_key(position);
        Ok(SkillPage {
            next: found
                .last()
                .filter(|_| more)
                .map(|(score, skill)| format!("{score}~{}~{}", skill.name(), skill.version())),
            skills: found.iter().map(|(_, skill)| skill.summary()).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn score(fields: &str, query: &str) -> u32 {
        Searchable::of(&Manifest::parse(format!("{{version: 1, {fields}}}").as_bytes()).unwrap())
            .score(&terms(query))
    }

    #[test]
    fn a_name_outranks_a_tag_which_outranks_prose() {
        let scores = [
            "name: income_tax",
            "name: a, tags: [Tax]",
            "name: a, description: 'A TAX.'",
            "name: a, description: taxes",
        ];
        assert!(
            scores
                .map(|fields| score(fields, "tax"))
                .is_sorted_by(|a, b| a > b)
        );
        assert_eq!(score("name: syntax", "tax"), 0);
    }

    #[test]
    fn chinese_matches_inside_a_sentence_and_beside_latin() {
        let fields = "name: a, description: 按收入和税率计算CNY税额";
        assert!(score(fields, "税率") > 0 && score(fields, "税") > 0 && score(fields, "cny") > 0);
        assert!(score(fields, "计算税额") > score("name: a, description: 计算面积", "计算税额"));
        assert_eq!(score(fields, "问好"), 0);
    }
}
