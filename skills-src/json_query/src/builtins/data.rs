//! Builtins on numbers, arrays and objects.

use std::cmp::Ordering;

use jaq_core::{
    ValT,
    native::{bome, unary, v},
};

use super::NativeFilter;
use crate::{
    error::{Error, Result, operand_error, type_error},
    value::{Value, path},
};

pub fn list_filters() -> Vec<NativeFilter> {
    vec![
        ("true", v(0), |_| bome(Ok(true.into()))),
        ("false", v(0), |_| bome(Ok(false.into()))),
        ("null", v(0), |_| bome(Ok(Value::Null))),
        ("nan", v(0), |_| bome(Ok(f64::NAN.into()))),
        ("infinite", v(0), |_| bome(Ok(f64::INFINITY.into()))),
        ("type", v(0), |cv| bome(Ok(cv.1.type_name().into()))),
        ("length", v(0), |cv| bome(get_length(&cv.1))),
        ("floor", v(0), |cv| bome(map_number(&cv.1, f64::floor))),
        ("ceil", v(0), |cv| bome(map_number(&cv.1, f64::ceil))),
        ("round", v(0), |cv| bome(map_number(&cv.1, f64::round))),
        ("keys_unsorted", v(0), |cv| bome(list_keys(&cv.1))),
        ("sort", v(0), |cv| bome(sort_array(&cv.1))),
        ("to_entries", v(0), |cv| bome(list_entries(&cv.1))),
        ("from_entries", v(0), |cv| bome(collect_entries(cv.1))),
        ("join", v(1), |cv| unary(cv, join_items)),
        ("has", v(1), |cv| unary(cv, has_key)),
        ("contains", v(1), |cv| unary(cv, check_containment)),
        ("bsearch", v(1), |cv| unary(cv, search_sorted)),
        ("delpaths", v(1), |cv| {
            unary(cv, |mut root, paths| {
                path::delete_paths(&mut root, paths.require_array()?).map(|()| root)
            })
        }),
        ("_setpath", v(2), |(mut context, mut root)| {
            let (value, keys) = (context.pop_var(), context.pop_var());
            let result = (keys.require_array()).and_then(|k| path::set_path(&mut root, k, value));
            bome(result.map(|()| root))
        }),
    ]
}

fn map_number(value: &Value, function: fn(f64) -> f64) -> Result {
    Ok(function(value.require_f64()?).into())
}

fn get_length(value: &Value) -> Result {
    Ok(match value {
        Value::Null => 0_usize.into(),
        Value::Bool(_) => return Err(type_error(value, "has no length")),
        Value::Number(number) if number.to_f64().is_sign_negative() => {
            Value::Number(number.negate())
        }
        Value::Number(_) => value.clone(),
        Value::String(text) => text.chars().count().into(),
        Value::Array(items) => items.len().into(),
        Value::Object(object) => object.len().into(),
    })
}

fn list_keys(value: &Value) -> Result {
    match value {
        Value::Array(items) => Ok((0..items.len()).map(Value::from).collect()),
        Value::Object(object) => Ok(object.keys().cloned().map(Value::String).collect()),
        other => Err(type_error(other, "has no keys")),
    }
}

fn list_entries(container: &Value) -> Result {
    let keys = list_keys(container)?;
    let entries = keys.require_array()?.iter().map(|key| {
        let value = path::get_child(container, key)?;
        Ok(Value::from_fields([("key", key.clone()), ("value", value)]))
    });
    entries.collect()
}

fn collect_entries(entries: Value) -> Result {
    let key_names = ["key", "Key", "name", "Name"].map(Value::from);
    let value_names = ["value", "Value"].map(Value::from);
    let pairs = entries.values().map(|entry| {
        let entry = entry?;
        let mut key = Value::Null;
        for name in &key_names {
            if !key.as_bool() {
                key = path::get_child(&entry, name)?;
            }
        }
        let has_value = has_key(entry.clone(), value_names[0].clone())?.as_bool();
        Ok((
            key,
            path::get_child(&entry, &value_names[usize::from(!has_value)])?,
        ))
    });
    Value::from_map(pairs.collect::<Result<Vec<_>>>()?)
}

fn join_items(items: Value, separator: Value) -> Result {
    let mut joined = Value::from("");
    for (index, item) in items.values().enumerate() {
        if index > 0 {
            joined = (joined + separator.clone())?;
        }
        joined = match item? {
            item @ (Value::Bool(_) | Value::Number(_)) => joined + item.into_string(),
            item => joined + item,
        }?;
    }
    Ok(joined)
}

fn sort_array(array: &Value) -> Result {
    let mut items = array.require_array()?.to_vec();
    items.sort_by(Ord::cmp);
    Ok(items.into_iter().collect())
}

fn has_key(container: Value, key: Value) -> Result {
    Ok(Value::Bool(match (&container, &key) {
        (Value::Null, _) => false,
        (Value::Object(object), Value::String(key)) => object.contains_key(key),
        (Value::Array(items), Value::Number(index)) => {
            (0.0..items.len() as f64).contains(&index.to_f64().trunc())
        }
        _ => {
            let (container, key) = (container.type_name(), key.type_name());
            return Err(Error::str(format_args!(
                "Cannot check whether {container} has a {key} key"
            )));
        }
    }))
}

fn check_containment(whole: Value, part: Value) -> Result {
    // `true` and `false` are distinct kinds in jq.
    if whole.type_name() != part.type_name() || matches!(whole, Value::Bool(_)) && whole != part {
        let problem = "cannot have their containment checked";
        return Err(operand_error(&whole, &part, problem));
    }
    Ok(contains_value(&whole, &part).into())
}

fn contains_value(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::String(whole), Value::String(part)) => whole.contains(part.as_str()),
        (Value::Array(whole), Value::Array(part)) => {
            (part.iter()).all(|part| whole.iter().any(|item| contains_value(item, part)))
        }
        (Value::Object(whole), Value::Object(part)) => (part.iter()).all(|(key, part)| {
            whole
                .get(key)
                .is_some_and(|item| contains_value(item, part))
        }),
        _ => whole == part,
    }
}

/// Probes the same indices as jq. `slice::binary_search` may return another of several equal items.
fn search_sorted(array: Value, target: Value) -> Result {
    let items = array.require_array()?;
    let (mut start, mut end) = (0, items.len());
    while start < end {
        let middle = start.midpoint(end);
        match target.cmp(&items[middle]) {
            Ordering::Equal => return Ok(middle.into()),
            Ordering::Less => end = middle,
            Ordering::Greater => start = middle + 1,
        }
    }
    Ok((-1.0 - start as f64).into())
}
