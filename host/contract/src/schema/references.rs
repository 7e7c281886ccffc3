//! Resolves `$ref`, `$dynamicRef` and `$recursiveRef` while a schema is compiled. Nothing is fetched.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use referencing::{Draft, Registry, Resolver};
use serde_json::Value;

use super::budget::Quota;
use crate::limits::MB;

const BASE_URI: &str = "json-schema:///";

/// The total length of the URIs that the identifiers and references of one schema resolve to.
const MAX_TOTAL_URI_BYTES: usize = 16 * MB;

/// Stands for `$recursiveAnchor` among the names of dynamic anchors. It is also the fragment of
/// the resource's root, where such a reference leads.
const RECURSIVE_ANCHOR: &str = "";

/// For each dynamic anchor, the URI of the outermost resource in scope that declares it.
pub(super) type DynamicAnchors<'a> = Rc<BTreeMap<&'a str, Rc<str>>>;

/// What the meaning of a subschema depends on besides its keywords.
#[derive(Clone)]
pub(super) struct Scope<'a> {
    pub draft: Draft,
    pub dynamic_anchors: DynamicAnchors<'a>,
    resolver: Resolver<'a>,
}

pub(super) fn build_registry(schema: &Value) -> Result<Registry<'_>, String> {
    let error = "the schema's `$id`s and references resolve to more than 16 MiB of URIs";
    check_uri_lengths(schema, 0, &mut Quota::new(MAX_TOTAL_URI_BYTES, error))?;
    let builder = Registry::new()
        .draft(Draft::default().detect(schema))
        .retrieve_known_draft_meta_schemas(true)
        .skip_ignored_conditionals();
    let registry = builder.add(BASE_URI, schema).and_then(|it| it.prepare());
    registry.map_err(describe_error)
}

fn check_uri_lengths(value: &Value, base_bytes: usize, quota: &mut Quota) -> Result<(), String> {
    let get_length = |keyword| value[keyword].as_str().map_or(0, str::len);
    let base_bytes = base_bytes + get_length("$id") + get_length("id");
    let members = value.as_object().into_iter().flat_map(|it| it.values());
    if value.is_object() {
        quota.spend(base_bytes)?;
    }
    (members.chain(value.as_array().into_iter().flatten()))
        .try_for_each(|child| check_uri_lengths(child, base_bytes, quota))
}

fn describe_error(error: referencing::Error) -> String {
    match error {
        referencing::Error::Unretrievable { uri, .. } => {
            format!("{uri:.200} is outside the schema, and nothing is fetched")
        }
        error => format!("{:.500}", error.to_string()),
    }
}

pub(super) struct ReferenceResolver<'a> {
    registry: &'a Registry<'a>,
    /// The result of entering a resource, by the address of the previous anchors and its URI.
    transitions: HashMap<(usize, Rc<str>), DynamicAnchors<'a>>,
    /// The anchors outside the root, kept so that no other value gets their address.
    no_anchors: DynamicAnchors<'a>,
    memory: Quota,
}

impl<'a> ReferenceResolver<'a> {
    pub fn new(registry: &'a Registry<'a>) -> Self {
        let error = "the schema has too many combinations of `$id`s and dynamic anchors";
        Self {
            registry,
            transitions: HashMap::new(),
            no_anchors: Rc::default(),
            memory: Quota::new(2 * MAX_TOTAL_URI_BYTES, error),
        }
    }

    pub fn enter_root(&mut self, root: &'a Value) -> Result<Scope<'a>, String> {
        let base = referencing::uri::from_str(BASE_URI).map_err(describe_error)?;
        let draft = Draft::default().detect(root);
        let resolver = self.registry.resolver(base);
        let resolver = resolver.in_subresource(draft.create_resource_ref(root));
        self.enter_resource(
            &self.no_anchors.clone(),
            &resolver.map_err(describe_error)?,
            draft,
        )
    }

    /// Returns the scope of a `subschema` that is written inside a schema with the scope `outer`.
    pub fn enter_subschema(
        &mut self,
        outer: &Scope<'a>,
        subschema: &'a Value,
    ) -> Result<Scope<'a>, String> {
        let draft = outer.draft.detect(subschema);
        let resolver = (outer.resolver).in_subresource(draft.create_resource_ref(subschema));
        self.change_scope(outer, &resolver.map_err(describe_error)?, draft)
    }

    /// Returns the target of the reference keyword `keyword`, and the target's scope.
    pub fn resolve(
        &mut self,
        scope: &Scope<'a>,
        keyword: &str,
        reference: &str,
    ) -> Result<(&'a Value, Scope<'a>), String> {
        let mut resolved = scope.resolver.lookup(reference).map_err(describe_error)?;
        let fragment = reference.split_once('#').map_or("", |(_, name)| name);
        let anchor = match keyword {
            "$dynamicRef" if resolved.contents()["$dynamicAnchor"] == fragment => Some(fragment),
            "$recursiveRef" if resolved.contents()["$recursiveAnchor"] == true => {
                Some(RECURSIVE_ANCHOR)
            }
            _ => None,
        };
        if let Some((name, uri)) = anchor.and_then(|it| scope.dynamic_anchors.get_key_value(it)) {
            self.memory.spend(uri.len())?;
            let outermost = scope.resolver.lookup(&format!("{uri}#{name}"));
            resolved = outermost.map_err(describe_error)?;
        }
        let (target, resolver, draft) = resolved.into_inner();
        Ok((target, self.change_scope(scope, &resolver, draft)?))
    }

    fn change_scope(
        &mut self,
        outer: &Scope<'a>,
        resolver: &Resolver<'a>,
        draft: Draft,
    ) -> Result<Scope<'a>, String> {
        if *resolver != outer.resolver {
            return self.enter_resource(&outer.dynamic_anchors, resolver, draft);
        }
        Ok(Scope {
            draft,
            ..outer.clone()
        })
    }

    fn enter_resource(
        &mut self,
        outer: &DynamicAnchors<'a>,
        resolver: &Resolver<'a>,
        draft: Draft,
    ) -> Result<Scope<'a>, String> {
        let base = resolver.base_uri();
        self.memory.spend(base.as_str().len())?;
        // A new resolver drops the list of entered resources, which would grow with every reference.
        let resolver = self.registry.resolver((*base).clone());
        let key = (Rc::as_ptr(outer).addr(), Rc::from(base.as_str()));
        if !self.transitions.contains_key(&key) {
            let mut names = Vec::new();
            resolver.for_each_dynamic_anchor(&base, |name| names.push(name));
            if (resolver.lookup("#")).is_ok_and(|it| it.contents()["$recursiveAnchor"] == true) {
                names.push(RECURSIVE_ANCHOR);
            }
            self.memory.spend(64 * (1 + names.len()))?;
            let mut anchors = outer.clone();
            for name in names.into_iter().filter(|name| !outer.contains_key(name)) {
                if Rc::ptr_eq(&anchors, outer) {
                    self.memory.spend(64 * outer.len())?;
                }
                Rc::make_mut(&mut anchors).insert(name, Rc::clone(&key.1));
            }
            self.transitions.insert(key.clone(), anchors);
        }
        Ok(Scope {
            draft,
            dynamic_anchors: self.transitions[&key].clone(),
            resolver,
        })
    }
}
