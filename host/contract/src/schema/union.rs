//! `anyOf` and `oneOf`, and the index that selects their branches by a string tag.

use std::collections::BTreeMap;

use foldhash::HashMap;
use jsonschema::json::{JsonTextNode, Node};

use super::budget::{Budget, Limited};
use super::evaluate::find_member;
use super::graph::{Graph, Keyword, STRING, SchemaId};
use super::node::{decode_string, get_literal};

/// The most properties and tag values that indexing the unions of one schema visits. Unions past
/// the limit try every branch, with the same result.
const MAX_INDEXING_STEPS: usize = 1_000_000;

pub(super) struct Union {
    pub branches: Vec<SchemaId>,
    /// True for `oneOf`.
    pub is_exclusive: bool,
    pub discriminator: Option<Discriminator>,
}

pub(super) struct Discriminator {
    /// The property that holds the tag, or `None` if the instance itself is the tag.
    property: Option<String>,
    branches_by_tag: HashMap<String, Vec<SchemaId>>,
    untagged_branches: Vec<SchemaId>,
}

impl Union {
    /// Returns the branches that the tag of `instance` does not rule out.
    pub fn select_branches(
        &self,
        instance: JsonTextNode<'_>,
        budget: &mut Budget,
    ) -> Limited<impl Iterator<Item = SchemaId> + use<'_>> {
        let mut selected: [&[SchemaId]; 2] = [&self.branches, &[]];
        if let Some(discriminator) = &self.discriminator {
            let tag = match &discriminator.property {
                Some(name) => find_member(instance, name, budget)?,
                None => Some(instance),
            };
            if let Some(tag) = tag.filter(JsonTextNode::is_string) {
                budget.spend_bytes(get_literal(tag).len())?;
                let tagged = discriminator.branches_by_tag.get(&*decode_string(tag));
                selected = [
                    tagged.map_or(&[], Vec::as_slice),
                    &discriminator.untagged_branches,
                ];
            }
        }
        Ok(selected.into_iter().flatten().copied())
    }
}

/// Sets the discriminator of each union in which several branches restrict one string.
pub(super) fn index_unions(graph: &mut Graph) {
    let mut remaining_steps = MAX_INDEXING_STEPS;
    for id in 0..graph.subschemas.len() {
        for index in 0..graph.subschemas[id].keywords.len() {
            let Keyword::Union(union) = &graph.subschemas[id].keywords[index] else {
                continue;
            };
            let discriminator = find_discriminator(graph, &union.branches, &mut remaining_steps);
            if let Keyword::Union(union) = &mut graph.subschemas[id].keywords[index] {
                union.discriminator = discriminator;
            }
        }
    }
}

fn find_discriminator(
    graph: &Graph,
    branches: &[SchemaId],
    remaining_steps: &mut usize,
) -> Option<Discriminator> {
    let mut spend = |steps: usize| {
        let remaining = remaining_steps.checked_sub(steps);
        *remaining_steps = remaining.unwrap_or(0);
        remaining.map(drop)
    };
    let find_tags = |id| {
        (graph.follow_references(id)).find_map(|subschema| match subschema.keywords.first()? {
            Keyword::Values(values) if values.types == STRING => Some(&values.strings),
            _ => None,
        })
    };
    // For each candidate property, the tags that each branch allows, by branch index.
    let mut candidates = BTreeMap::<Option<&String>, BTreeMap<usize, _>>::new();
    for (index, &branch) in branches.iter().enumerate() {
        let mut schemas = vec![(None, branch)];
        for subschema in graph.follow_references(branch) {
            spend(subschema.keywords.len())?;
            let properties = subschema.get_properties().into_iter();
            for (name, property) in properties.flat_map(|properties| properties.named.entries()) {
                spend(1 + name.len() / 32)?;
                schemas.extend(property.schema.map(|schema| (Some(name), schema)));
            }
        }
        for (name, schema) in schemas {
            if let Some(tags) = find_tags(schema) {
                candidates.entry(name).or_default().insert(index, tags);
            }
        }
    }
    let (property, tags_by_branch) = candidates
        .into_iter()
        .filter(|(_, tags_by_branch)| tags_by_branch.len() > 1)
        .max_by_key(|(_, tags_by_branch)| {
            let constant_count = tags_by_branch.values().filter(|tags| tags.len() == 1);
            (tags_by_branch.len(), constant_count.count())
        })?;
    let mut discriminator = Discriminator {
        property: property.cloned(),
        branches_by_tag: HashMap::default(),
        untagged_branches: Vec::new(),
    };
    for (index, &branch) in branches.iter().enumerate() {
        let Some(tags) = tags_by_branch.get(&index) else {
            discriminator.untagged_branches.push(branch);
            continue;
        };
        for tag in *tags {
            spend(4 + tag.len() / 32)?;
            let tagged = discriminator.branches_by_tag.entry(tag.clone());
            tagged.or_default().push(branch);
        }
    }
    Some(discriminator)
}
