//! A compiled schema: its subschemas, with every reference resolved to an index.

use std::cmp::Ordering;
use std::sync::Arc;

use jsonschema::JsonType;

use super::format::Format;
use super::number::Constant;
use super::pattern::Pattern;
use super::union::Union;
use super::values::ValueSet;

pub(super) type SchemaId = usize;

/// The ids of the schemas `true` and `false`.
pub(super) const ACCEPT_ALL: SchemaId = 0;
pub(super) const REJECT_ALL: SchemaId = 1;

/// A bit set of JSON types.
pub(super) type Types = u8;

pub(super) const NULL: Types = 1;
pub(super) const BOOLEAN: Types = 1 << 1;
pub(super) const OBJECT: Types = 1 << 2;
pub(super) const ARRAY: Types = 1 << 3;
pub(super) const STRING: Types = 1 << 4;
pub(super) const NUMBER: Types = 1 << 5;
pub(super) const INTEGER: Types = 1 << 6;
/// Draft 4's integer, which is written without a fraction or an exponent.
pub(super) const INTEGER_LITERAL: Types = 1 << 7;
pub(super) const ALL_TYPES: Types = Types::MAX;

pub(super) const TYPE_NAMES: [(&str, Types); 7] = [
    ("array", ARRAY),
    ("boolean", BOOLEAN),
    ("integer", INTEGER | INTEGER_LITERAL),
    ("null", NULL),
    ("number", NUMBER),
    ("object", OBJECT),
    ("string", STRING),
];

#[inline]
pub(super) fn get_type_bit(json_type: JsonType) -> Types {
    match json_type {
        JsonType::Null => NULL,
        JsonType::Boolean => BOOLEAN,
        JsonType::Object => OBJECT,
        JsonType::Array => ARRAY,
        JsonType::String => STRING,
        JsonType::Number | JsonType::Integer => NUMBER,
    }
}

pub(super) struct Graph {
    pub subschemas: Vec<Subschema>,
    pub root: SchemaId,
}

pub(super) struct Subschema {
    pub types: Types,
    /// In evaluation order: the cheapest first, and `Unevaluated` last.
    pub keywords: Box<[Keyword]>,
    /// The JSON text of `default`.
    pub default: Option<Box<str>>,
    /// Whether it has a keyword for keys that `properties` does not declare.
    pub has_undeclared_key_rule: bool,
}

pub(super) enum Keyword {
    /// `const` or `enum`.
    Values(Box<ValueSet>),
    Bounds(Vec<Bound>),
    MultipleOf(Box<Constant>),
    StringLength(CountRange),
    ItemCount(CountRange),
    PropertyCount(CountRange),
    Pattern(Arc<Pattern>),
    Format(Arc<Format>),
    UniqueItems,
    Properties(Box<Properties>),
    PropertyNames(SchemaId),
    Dependency(Box<Dependency>),
    Items(Items),
    Contains {
        schema: SchemaId,
        count: CountRange,
        /// Since draft 2020-12, `unevaluatedItems` skips the items that match.
        marks_evaluated: bool,
    },
    Reference(SchemaId),
    AllOf(Vec<SchemaId>),
    Union(Box<Union>),
    Not(SchemaId),
    Conditional {
        condition: SchemaId,
        then: SchemaId,
        otherwise: SchemaId,
    },
    Unevaluated {
        properties: Option<SchemaId>,
        items: Option<SchemaId>,
    },
}

pub(super) struct Bound {
    pub limit: Constant,
    /// `Less` for a minimum, and `Greater` for a maximum.
    pub rejected_ordering: Ordering,
    pub is_exclusive: bool,
}

impl Bound {
    #[inline]
    pub fn accepts(&self, ordering: Ordering) -> bool {
        ordering != self.rejected_ordering && !(self.is_exclusive && ordering.is_eq())
    }
}

#[derive(Clone, Copy)]
pub(super) struct CountRange {
    pub min: u64,
    pub max: u64,
}

impl CountRange {
    #[inline]
    pub fn contains(self, count: usize) -> bool {
        (self.min..=self.max).contains(&(count as u64))
    }
}

/// `properties`, `required`, `patternProperties` and `additionalProperties`, checked in one pass.
pub(super) struct Properties {
    pub named: NameMap<Property>,
    pub required_count: usize,
    pub patterns: Vec<(Arc<Pattern>, SchemaId)>,
    pub additional: Option<SchemaId>,
}

#[derive(Default)]
pub(super) struct Property {
    /// `None` for a name that only `required` lists.
    pub schema: Option<SchemaId>,
    pub is_required: bool,
}

/// What must hold for an object that has the key `name`.
pub(super) struct Dependency {
    pub name: String,
    pub required: Vec<String>,
    pub schema: SchemaId,
}

pub(super) struct Items {
    pub prefix: Vec<SchemaId>,
    pub rest: Option<SchemaId>,
}

impl Items {
    #[inline]
    pub fn get_schema(&self, index: usize) -> Option<SchemaId> {
        self.prefix.get(index).copied().or(self.rest)
    }
}

/// An immutable map, sorted by key length first: most names differ in length, which is quicker to
/// compare than their text.
pub(super) struct NameMap<T>(Vec<(String, T)>);

impl<T> Default for NameMap<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> FromIterator<(String, T)> for NameMap<T> {
    fn from_iter<I: IntoIterator<Item = (String, T)>>(entries: I) -> Self {
        let mut entries = Vec::from_iter(entries);
        entries.sort_unstable_by(|(left, _), (right, _)| {
            (left.len(), left).cmp(&(right.len(), right))
        });
        Self(entries)
    }
}

impl<T> NameMap<T> {
    #[inline]
    pub fn get(&self, key: &str) -> Option<&T> {
        let start = self.0.partition_point(|(name, _)| name.len() < key.len());
        let ((name, value), others) = self.0[start..].split_first()?;
        if name == key {
            return Some(value);
        }
        let index = others.binary_search_by_key(&(key.len(), key), |(name, _)| (name.len(), name));
        Some(&others[index.ok()?].1)
    }

    pub fn entries(&self) -> &[(String, T)] {
        &self.0
    }
}

impl Subschema {
    pub fn with_types(types: Types) -> Self {
        Self {
            types,
            keywords: Box::default(),
            default: None,
            has_undeclared_key_rule: false,
        }
    }

    pub fn get_properties(&self) -> Option<&Properties> {
        self.keywords.iter().find_map(|keyword| match keyword {
            Keyword::Properties(properties) => Some(&**properties),
            _ => None,
        })
    }

    pub fn get_items(&self) -> Option<&Items> {
        self.keywords.iter().find_map(|keyword| match keyword {
            Keyword::Items(items) => Some(items),
            _ => None,
        })
    }
}

impl Graph {
    /// Iterates over `id` and the first few subschemas in its chain of references.
    pub fn follow_references(&self, id: SchemaId) -> impl Iterator<Item = &Subschema> {
        const MAX_CHAIN_LENGTH: usize = 4;
        let chain = std::iter::successors(Some(&self.subschemas[id]), |subschema| {
            // Only a few keywords are evaluated after a reference, and any number before it.
            let mut last_keywords = subschema.keywords.iter().rev().take(8);
            last_keywords.find_map(|keyword| match keyword {
                Keyword::Reference(target) => Some(&self.subschemas[*target]),
                _ => None,
            })
        });
        chain.take(MAX_CHAIN_LENGTH)
    }
}
