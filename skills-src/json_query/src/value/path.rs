//! Reads, writes and deletes by path. A path is a list of keys, indices and slices, and a slice is
//! an object with `start` and `end`.

use std::{mem, ops::Range, rc::Rc};

use super::{Object, Value};
use crate::error::{Error, Result, describe_value};

/// jq's limit on the index of an assignment.
const MAX_ARRAY_INDEX: usize = (i32::MAX >> 2) as usize;

pub fn get_child(parent: &Value, key: &Value) -> Result {
    match (parent, key) {
        (Value::Object(object), Value::String(key)) => {
            Ok(object.get(key).cloned().unwrap_or_default())
        }
        (Value::Array(items), Value::Number(index)) => {
            let item = resolve_index(index.to_f64(), items.len()).and_then(|i| items.get(i));
            Ok(item.cloned().unwrap_or_default())
        }
        (Value::Array(items), Value::Object(slice)) => {
            let range = resolve_slice(slice, items.len())?;
            Ok(items[range].iter().cloned().collect())
        }
        (Value::String(text), Value::Object(slice)) => {
            let range = resolve_slice(slice, text.chars().count())?;
            let characters = text.chars().skip(range.start).take(range.len());
            Ok(characters.collect::<String>().into())
        }
        (Value::Array(items), Value::Array(sequence)) => Ok((0..items.len())
            .filter(|start| !sequence.is_empty() && items[*start..].starts_with(sequence))
            .map(Value::from)
            .collect()),
        (Value::Null, Value::String(_) | Value::Number(_) | Value::Object(_)) => Ok(Value::Null),
        _ => Err(Error::str(format_args!(
            "Cannot index {} with {}",
            parent.type_name(),
            describe_value(key)
        ))),
    }
}

pub fn get_path(root: &Value, path: &[Value]) -> Result {
    path.iter()
        .try_fold(root.clone(), |parent, key| get_child(&parent, key))
}

/// Sets the value at `path`, and creates any missing parents.
pub fn set_path(root: &mut Value, path: &[Value], value: Value) -> Result<()> {
    match path.split_first() {
        Some((key, rest)) => update_child(root, key, |child| set_path(child, rest, value)),
        None => {
            *root = value;
            Ok(())
        }
    }
}

/// Calls `update` on the child of `parent` at `key`, in place, so that a loop of updates is linear.
fn update_child(
    parent: &mut Value,
    key: &Value,
    update: impl FnOnce(&mut Value) -> Result<()>,
) -> Result<()> {
    match (&*parent, key) {
        (Value::Null, Value::String(_)) => *parent = Value::Object(Rc::default()),
        (Value::Null, Value::Number(_) | Value::Object(_)) => *parent = Value::Array(Rc::default()),
        _ => {}
    }
    match (parent, key) {
        (Value::Object(object), Value::String(key)) => {
            update(Rc::make_mut(object).entry(Rc::clone(key)).or_default())
        }
        (Value::Array(items), Value::Number(index)) => {
            let index = resolve_index(index.to_f64(), items.len())
                .ok_or_else(|| Error::str("Out of bounds negative array index"))?;
            if index > MAX_ARRAY_INDEX {
                return Err(Error::str("Array index too large"));
            }
            let items = Rc::make_mut(items);
            items.resize(items.len().max(index + 1), Value::Null);
            update(&mut items[index])
        }
        (Value::Array(items), Value::Object(slice)) => {
            let range = resolve_slice(slice, items.len())?;
            let mut child = items[range.clone()].iter().cloned().collect();
            update(&mut child)?;
            let Value::Array(replacement) = child else {
                return Err(Error::str(
                    "A slice of an array can only be assigned another array",
                ));
            };
            Rc::make_mut(items).splice(range, Rc::unwrap_or_clone(replacement));
            Ok(())
        }
        (Value::String(_), Value::Object(_)) => Err(Error::str("Cannot update string slices")),
        (parent, key) => {
            get_child(parent, key)?;
            Err(Error::str(format_args!(
                "Cannot update field at {} index of {}",
                key.type_name(),
                parent.type_name()
            )))
        }
    }
}

/// Deletes all `paths` at once, so that one deletion does not shift the indices of another.
pub fn delete_paths(root: &mut Value, paths: &[Value]) -> Result<()> {
    let paths = paths.iter().map(Value::require_array);
    let mut paths = paths.collect::<Result<Vec<_>>>()?;
    paths.sort();
    match paths.first() {
        None => Ok(()),
        Some([]) => set_path(root, &[], Value::Null),
        Some(_) => delete_sorted_paths(root, &paths, 0),
    }
}

/// Every one of `paths` is longer than `depth`, and its first `depth` keys lead to `parent`.
fn delete_sorted_paths(parent: &mut Value, paths: &[&[Value]], depth: usize) -> Result<()> {
    let mut keys = Vec::new();
    for group in paths.chunk_by(|left, right| left[depth] == right[depth]) {
        let key = &group[0][depth];
        if group[0].len() == depth + 1 {
            keys.push(key);
        } else if get_child(parent, key)? != Value::Null {
            update_child(parent, key, |child| {
                delete_sorted_paths(child, group, depth + 1)
            })?;
        }
    }
    delete_children(parent, &keys)
}

/// `keys` must be sorted.
fn delete_children(parent: &mut Value, keys: &[&Value]) -> Result<()> {
    let create_error = |key: &Value, child: &str| {
        Error::str(format_args!("Cannot delete {} {child}", key.type_name()))
    };
    match parent {
        _ if keys.is_empty() => {}
        Value::Null => {}
        Value::Object(object) => {
            let names = keys
                .iter()
                .map(|key| (key.require_str()).map_err(|_| create_error(key, "field of object")));
            let names = names.collect::<Result<Vec<_>>>()?;
            Rc::make_mut(object).retain(|name, _| names.binary_search(&name.as_str()).is_err());
        }
        Value::Array(items) => {
            let mut is_kept = vec![true; items.len()];
            for key in keys {
                let range = match key {
                    // jq counts an index between -1 and 0 from the end here, so it is out of range.
                    Value::Number(index) => resolve_index(index.to_f64(), items.len())
                        .filter(|i| {
                            *i < items.len() && !(index.to_f64() < 0.0 && index.to_f64() > -1.0)
                        })
                        .map_or(0..0, |i| i..i + 1),
                    Value::Object(slice) => resolve_slice(slice, items.len())?,
                    other => return Err(create_error(other, "element of array")),
                };
                is_kept[range].fill(false);
            }
            let items = Rc::make_mut(items);
            let kept = mem::take(items).into_iter().zip(is_kept);
            items.extend(kept.filter_map(|(item, is_kept)| is_kept.then_some(item)));
        }
        other => {
            let type_name = other.type_name();
            return Err(Error::str(format_args!(
                "Cannot delete fields from {type_name}"
            )));
        }
    }
    Ok(())
}

/// Counts a negative `index` from the end. Returns `None` if that is before the start, or NaN.
fn resolve_index(index: f64, length: usize) -> Option<usize> {
    let index = index.trunc();
    let index = index + if index < 0.0 { length as f64 } else { 0.0 };
    (index >= 0.0).then_some(index as usize)
}

fn resolve_slice(slice: &Object, length: usize) -> Result<Range<usize>> {
    let length = length as f64;
    let resolve_bound = |name: &str, default: f64| {
        let bound = match slice.get(&name.to_owned()) {
            Some(Value::Null) => default,
            Some(Value::Number(bound)) if bound.to_f64().is_nan() => default,
            Some(Value::Number(bound)) => bound.to_f64(),
            _ => return Err(Error::str("Array/string slice indices must be integers")),
        };
        Ok((bound + if bound < 0.0 { length } else { 0.0 }).clamp(0.0, length))
    };
    let start = resolve_bound("start", 0.0)? as usize;
    let end = resolve_bound("end", length)?.ceil() as usize;
    Ok(start..end.max(start))
}
