//! One pass over a value beside its shape, for typos, missing defaults and the member count.

use foldhash::HashSet;
use jsonschema::json::{Array, JsonTextNode, Node, Object};
use jsonschema_value::json_text::JsonTextObject;

use super::MAX_FAULTS;
use super::budget::{Budget, Limited};
use super::path::Path;
use super::shape::Shape;
use super::typo::{MIN_TYPO_KEY_LENGTH, Similarity, compare_names};
use crate::Fault;
use crate::limits::DEFAULTS_BYTES;

/// The search for misspelt keys ends after this many steps, and the remaining keys are accepted.
const MAX_TYPO_STEPS: usize = 2_000_000;

/// Up to this many members, searching an object for each default beats hashing its keys.
const MAX_SEARCHED_MEMBERS: usize = 32;

/// A member to add, and the position of its object among all objects.
pub(super) type Insertion<'s> = (usize, &'s str);

pub(super) struct Walk<'s> {
    shapes: &'s [Shape],
    objects: usize,
    /// Members of all objects, a repeated key counted once.
    pub members: usize,
    pub all_declared: bool,
    /// The undeclared keys that resemble an absent property.
    pub typos: Vec<Fault>,
    /// Whether one of them is clearly misspelt. The others only explain an invalid payload.
    pub has_misspelt_key: bool,
    typo_steps: usize,
    /// In ascending order of position.
    pub defaults: Vec<Insertion<'s>>,
    /// Their length. None is collected once it has passed the limit.
    pub default_bytes: usize,
    /// Whether the payload must be validated again with the defaults.
    pub may_reject_defaults: bool,
    /// How many enclosing values have a shape that may reject defaults.
    rejecting_ancestor_count: usize,
}

impl<'s> Walk<'s> {
    pub fn run(root: JsonTextNode<'_>, shapes: &'s [Shape], budget: &mut Budget) -> Limited<Self> {
        let mut walk = Self {
            shapes,
            objects: 0,
            members: 0,
            all_declared: true,
            typos: Vec::new(),
            has_misspelt_key: false,
            typo_steps: 0,
            defaults: Vec::new(),
            default_bytes: 0,
            may_reject_defaults: false,
            rejecting_ancestor_count: 0,
        };
        walk.visit(root, Some(0), &Path::Root, budget)?;
        Ok(walk)
    }

    // Most values hold no other, and then cost no call.
    #[inline(always)]
    fn visit(
        &mut self,
        node: JsonTextNode<'_>,
        shape: Option<usize>,
        path: &Path<'_>,
        budget: &mut Budget,
    ) -> Limited<()> {
        match node.as_object().is_some() || node.as_array().is_some() {
            true => self.visit_container(node, shape, path, budget),
            false => Ok(()),
        }
    }

    fn visit_container(
        &mut self,
        node: JsonTextNode<'_>,
        shape: Option<usize>,
        path: &Path<'_>,
        budget: &mut Budget,
    ) -> Limited<()> {
        let shape = shape.and_then(|index| self.shapes.get(index));
        let is_rejecting = usize::from(shape.is_some_and(|shape| shape.may_reject_defaults));
        self.rejecting_ancestor_count += is_rejecting;
        if let Some(object) = node.as_object() {
            self.visit_object(&object, shape, path, budget)?;
        } else if let Some(array) = node.as_array() {
            for (index, element) in array.elements().enumerate() {
                let below =
                    shape.and_then(|shape| *shape.prefix_items.get(index).unwrap_or(&shape.items));
                self.visit(element, below, &Path::Index(path, index), budget)?;
            }
        }
        self.rejecting_ancestor_count -= is_rejecting;
        Ok(())
    }

    fn visit_object(
        &mut self,
        object: &JsonTextObject<'_>,
        shape: Option<&'s Shape>,
        path: &Path<'_>,
        budget: &mut Budget,
    ) -> Limited<()> {
        self.members += object.len();
        if let Some(shape) = shape.filter(|shape| !shape.defaults.is_empty()) {
            self.collect_defaults(object, shape, budget)?;
        }
        self.objects += 1;
        for (key, value) in object.members() {
            let path = Path::Key(path, &key);
            let below = match shape.map(|shape| (shape, shape.properties.get(&key))) {
                None => None,
                Some((_, Some(below))) => *below,
                Some((shape, None))
                    if shape.rules_on_other_keys || shape.properties.entries().is_empty() =>
                {
                    shape.other_keys
                }
                Some((shape, None)) => {
                    self.all_declared = false;
                    let start_steps = self.typo_steps;
                    self.check_spelling(&key, object, shape, &path);
                    budget.spend(self.typo_steps - start_steps)?;
                    None
                }
            };
            self.visit(value, below, &path, budget)?;
        }
        Ok(())
    }

    fn collect_defaults(
        &mut self,
        object: &JsonTextObject<'_>,
        shape: &'s Shape,
        budget: &mut Budget,
    ) -> Limited<()> {
        if self.default_bytes > DEFAULTS_BYTES {
            return Ok(());
        }
        budget.spend(shape.defaults.len())?;
        let keys = (object.len() > MAX_SEARCHED_MEMBERS)
            .then(|| HashSet::from_iter(object.members().map(|(key, _)| key)));
        for default in &shape.defaults {
            let is_present = match &keys {
                Some(keys) => keys.contains(default.name.as_str()),
                None => object.get(&default.name).is_some(),
            };
            if !is_present {
                self.default_bytes += default.member.len() + 1;
                self.defaults.push((self.objects, &default.member));
                self.may_reject_defaults |= self.rejecting_ancestor_count > 0;
            }
        }
        Ok(())
    }

    fn check_spelling(
        &mut self,
        key: &str,
        object: &JsonTextObject<'_>,
        shape: &Shape,
        path: &Path<'_>,
    ) {
        if self.typos.len() >= MAX_FAULTS && self.has_misspelt_key
            || key.chars().nth(MIN_TYPO_KEY_LENGTH - 1).is_none()
        {
            return;
        }
        let mut hint = None;
        for (name, _) in shape.properties.entries() {
            if self.typo_steps >= MAX_TYPO_STEPS {
                break;
            }
            self.typo_steps += 1;
            // One edit changes the length by at most one character, which is at most four bytes.
            if name.len().abs_diff(key.len()) > 4 {
                continue;
            }
            self.typo_steps += key.len() / 4;
            let Some(similarity) = compare_names(name, key) else {
                continue;
            };
            self.typo_steps += object.len() * (1 + name.len() / 16);
            if object.get(name).is_none() {
                hint = Some((name, similarity));
                if similarity == Similarity::Misspelt {
                    break;
                }
            }
        }
        let Some((name, similarity)) = hint else {
            return;
        };
        if similarity == Similarity::Misspelt && !self.has_misspelt_key {
            self.has_misspelt_key = true;
            self.typos.clear();
        }
        if self.typos.len() < MAX_FAULTS
            && (similarity == Similarity::Misspelt) == self.has_misspelt_key
        {
            self.typos.push(Fault {
                pointer: path.to_pointer(),
                detail: format!("the schema has no \"{key:.100}\": did you mean \"{name:.100}\"?"),
            });
        }
    }
}
