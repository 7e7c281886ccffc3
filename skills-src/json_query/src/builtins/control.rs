//! The filters that `rewrite` calls.

use jaq_core::{
    Bind, Cv, Error, Exn, Native, ValX,
    box_iter::box_once,
    native::{Fun, bome},
};

use super::Data;
use crate::{
    error::is_unsupported_error,
    value::{Value, path},
};

pub fn list_filters() -> Vec<Fun<Data>> {
    let declare_filters = |count| vec![Bind::Fun(()); count].into_boxed_slice();
    let last_or_null = Native::<Data>::new(|(mut context, input)| {
        let (filter, context) = context.pop_fun();
        box_once((filter.run((context, input))).try_fold(Value::Null, |_, output| output))
    })
    .with_paths(|(mut context, input)| {
        let (filter, context) = context.pop_fun();
        let last = (filter.paths((context, input))).try_fold(None, |_, output| output.map(Some));
        box_once(last.and_then(|last| last.ok_or_else(|| Error::path_expr(Value::Null).into())))
    });
    let rethrow_unsupported = Native::<Data>::new(|(_, error)| {
        bome(if is_unsupported_error(&error) {
            Err(Error::new(error))
        } else {
            Ok(error)
        })
    });
    let update = Native::<Data>::new(|arguments| box_once(update_paths(arguments)));
    vec![
        ("!last_or_null", declare_filters(1), last_or_null),
        (
            "!rethrow_unsupported",
            declare_filters(0),
            rethrow_unsupported,
        ),
        ("!update", declare_filters(2), update),
    ]
}

/// `target |= update`. Replaces the value at each path of `target` with the first output of
/// `update`, and then deletes the paths for which there was none.
fn update_paths((mut context, mut root): Cv<'_, Data>) -> ValX<'_, Value> {
    let (update, update_context) = context.pop_fun();
    let (target, target_context) = context.pop_fun();
    let paths = target.paths((target_context, (root.clone(), Default::default())));
    let paths = paths.map(|found| {
        let mut keys: Vec<_> = found?.1.iter().cloned().collect();
        keys.reverse();
        Ok(keys)
    });
    let paths = paths.collect::<Result<Vec<_>, Exn<'_, Value>>>()?;
    let is_only_path = paths.len() == 1;
    let mut deleted_paths = Vec::new();
    for keys in paths {
        let old = path::get_path(&root, &keys)?;
        let has_slice = (keys.iter()).any(|key| matches!(key, Value::Object(_) | Value::Array(_)));
        if is_only_path && !has_slice && old != Value::Null {
            // Drops the second reference to `old`, so that `.list += [$item]` does not copy it.
            path::set_path(&mut root, &keys, Value::Null)?;
        }
        match update.run((update_context.clone(), old)).next() {
            Some(new) => path::set_path(&mut root, &keys, new?)?,
            None => deleted_paths.push(keys.into_iter().collect()),
        }
    }
    path::delete_paths(&mut root, &deleted_paths)?;
    Ok(root)
}
