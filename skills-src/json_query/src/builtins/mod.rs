//! jq's builtins. Those that jq defines in its own language are in `builtin.jq`. Those that it
//! defines in C are in `primitives.jq`, in this module's children, or taken from jaq.

mod control;
mod data;
mod regex;
mod text;
mod time;

use jaq_core::{
    RunPtr,
    data::JustLut,
    load::Arena,
    native::{Filter, Fun, run},
};

use crate::value::Value;

type Data = JustLut<Value>;
type NativeFilter = Filter<RunPtr<Data>>;

/// The sources of the definitions, in dependency order.
pub const DEFINITIONS: [&str; 2] = [include_str!("primitives.jq"), include_str!("builtin.jq")];

/// jaq's native filters that behave as jq's filters of the same name.
const COMPATIBLE_FILTERS: &str = "path first last explode utf8bytelength startswith endswith \
    split trim ltrim rtrim ascii_downcase ascii_upcase now acos acosh asin asinh atan atanh cbrt cos \
    cosh erf erfc exp exp10 exp2 expm1 fabs frexp j0 j1 lgamma log log10 log1p log2 modf rint sin \
    sinh sqrt tan tanh tgamma trunc y0 y1";

/// Lists the native filters. jaq's incompatible ones get the prefix `_jaq_`, under which the
/// definitions wrap them. `arena` owns those names.
pub fn list_native_filters(
    arena: &Arena,
) -> impl Iterator<Item = (&str, Box<[jaq_core::Bind]>, jaq_core::Native<Data>)> {
    let compatible: Vec<_> = COMPATIBLE_FILTERS.split(' ').collect();
    let jaq_filters = jaq_core::funs().chain(jaq_std::funs());
    let jaq_filters = jaq_filters.map(move |(name, args, filter): Fun<Data>| {
        if compatible.contains(&name) {
            (name, args, filter)
        } else {
            (arena.alloc(format!("_jaq_{name}")).as_str(), args, filter)
        }
    });
    let own_filters = [
        data::list_filters(),
        text::list_filters(),
        regex::list_filters(),
        time::list_filters(),
    ];
    let own_filters = own_filters.into_iter().flatten().map(run::<Data>);
    let own_filters = own_filters.chain(control::list_filters());
    jaq_filters.chain(own_filters.map(|(name, args, filter)| (name as &str, args, filter)))
}
