//! The keywords that the diff compares by their text.

use serde_json::Value;

use super::graph::{ANYTHING, NOTHING, Node};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Class {
    Unknown,
    Rule,
    Annotation,
}

pub(super) fn written(node: &Node) -> Vec<(Class, &str, String)> {
    let facts = &node.facts;
    let rules = [
        ("pattern", facts.pattern.as_deref().map(Value::from)),
        ("multipleOf", facts.multiple_of.clone().map(Value::from)),
        ("uniqueItems", facts.unique_items.then_some(true.into())),
        (
            "additionalProperties",
            node.other_keys
                .filter(|id| *id <= NOTHING)
                .map(|id| (id == ANYTHING).into()),
        ),
    ];
    let rules = rules
        .into_iter()
        .filter_map(|(keyword, value)| Some((keyword, value?.to_string())));
    let bounds = facts
        .bounds
        .iter()
        .map(|bound| (bound.keyword, bound.limit.to_string()));
    let opaque = node
        .opaque
        .iter()
        .map(|rule| rule.keyword)
        .chain(node.not.map(|_| "not"));
    let rules = rules
        .chain(bounds)
        .chain(opaque.map(|keyword| ("the rule", keyword.into())));
    let mut all: Vec<_> = rules
        .map(|(keyword, text)| (Class::Rule, keyword, text))
        .collect();
    for (class, keywords) in [
        (Class::Unknown, &facts.unknown),
        (Class::Annotation, &node.annotations),
    ] {
        all.extend(
            keywords
                .iter()
                .map(|(keyword, value)| (class, keyword.as_str(), value.to_string())),
        );
    }
    all
}
