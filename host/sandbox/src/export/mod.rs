//! Calls any exported WIT function with JSON, so that components written for other hosts run.

mod bytes;
mod read;
mod schema;
mod shape;
mod write;

use serde_json::Value;
use skillhost_contract::limits::MB;
use skillhost_contract::manifest::Contract;
use skillhost_contract::{Code, Error, Result};
use wasmtime::component::types::{ComponentFunc, ComponentItem};
use wasmtime::component::{Component, ComponentExportIndex, Func, Instance, Val};
use wasmtime::{Store, WasmBacktrace};

use crate::bindings::skillhost::skill::types::Failure;
use crate::guest::Guest;
use crate::verdict;
use schema::Side;
use shape::{Shape, Shaper};

/// A result as JSON text, or the function's own failure, unless the guest was stopped.
type Called = wasmtime::Result<Result<String, Failure>>;

/// An exported function whose types all have a JSON form.
pub(crate) struct Function {
    index: ComponentExportIndex,
    parameters: Vec<(String, Shape)>,
    result: Option<Shape>,
}

/// Every exported function, by `FUNCTION` or `INTERFACE#FUNCTION`.
pub(crate) fn functions(component: &Component) -> Vec<(String, ComponentFunc)> {
    let (engine, ty) = (component.engine(), component.component_type());
    let mut found = Vec::new();
    for (name, export) in ty.exports(engine) {
        match export.ty {
            ComponentItem::ComponentFunc(function) => found.push((name.into(), function)),
            ComponentItem::ComponentInstance(interface) => {
                for (member, export) in interface.exports(engine) {
                    if let ComponentItem::ComponentFunc(function) = export.ty {
                        found.push((format!("{name}#{member}"), function));
                    }
                }
            }
            _ => {}
        }
    }
    found
}

/// The first few names, for a message.
pub(crate) fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    match names.take(8).collect::<Vec<_>>().join(", ") {
        names if names.is_empty() => "nothing".into(),
        names => format!("{names:.1000}"),
    }
}

/// Whether `asked` is `full` without its interface, or without the interface's package or version.
fn is_short_for(asked: &str, full: &str) -> bool {
    let Some((interface, function)) = full.split_once('#') else {
        return false;
    };
    let unversioned = interface.split('@').next().unwrap_or(interface);
    let bare = unversioned.rsplit('/').next().unwrap_or(unversioned);
    match asked.split_once('#') {
        Some((start, end)) => end == function && [unversioned, bare].contains(&start),
        None => asked == function,
    }
}

/// The one function that a manifest's `export` means.
pub(crate) fn choose<'a, T>(all: &'a [T], asked: &str, name: fn(&T) -> &str) -> Result<&'a T> {
    if let Some(exact) = all.iter().find(|one| name(one) == asked) {
        return Ok(exact);
    }
    let matching = all.iter().filter(|one| is_short_for(asked, name(one)));
    let fault = match &matching.collect::<Vec<_>>()[..] {
        [only] => return Ok(only),
        [] => format!(
            "the component has no function {asked:.200}: it exports {}. `skillhost inspect FILE` lists them all",
            listed(all.iter().map(name))
        ),
        several => format!(
            "{asked} could mean {}: write one of these",
            listed(several.iter().map(|one| name(one)))
        ),
    };
    Err(Code::InvalidComponent.because(format!("export: {fault}")))
}

pub(crate) fn unmappable(name: &str, reason: &str) -> Error {
    Code::InvalidComponent.because(format!("export: {name} cannot be a skill: {reason}"))
}

impl Function {
    pub fn find(component: &Component, asked: &str) -> Result<Self> {
        let all = functions(component);
        let (name, ty) = choose(&all, asked, |(name, _)| name)?;
        Self::new(component, name, ty).map_err(|reason| unmappable(name, &reason))
    }

    pub fn new(component: &Component, name: &str, ty: &ComponentFunc) -> Result<Self, String> {
        let index = name.split('#').try_fold(None, |within, part| {
            component.get_export_index(within.as_ref(), part).map(Some)
        });
        let mut shaper = Shaper::default();
        let parameters = ty.params().map(|(name, ty)| {
            let member = shaper.member(name, &ty, 0);
            member.map_err(|reason| format!("its parameter `{name}` {reason}"))
        });
        let parameters = parameters.collect::<Result<_, _>>()?;
        let result = ty.results().next().map(|ty| shaper.shape(&ty, 0));
        Ok(Self {
            index: index.flatten().ok_or("it cannot be looked up by name")?,
            parameters,
            result: result
                .transpose()
                .map_err(|reason| format!("its result {reason}"))?,
        })
    }

    /// The type of a successful call's value. An `err` is no result, but a failed call.
    fn success(&self) -> Option<&Shape> {
        match &self.result {
            Some(Shape::Result(cases)) => cases[0].1.as_ref(),
            other => other.as_ref(),
        }
    }

    pub fn contract(&self) -> Contract {
        let output = self.success().map(|shape| schema::of(shape, Side::Output));
        Contract {
            input_schema: Some(schema::object(&self.parameters, Side::Input)),
            output_schema: Some(output.unwrap_or_else(schema::unit)),
            ..Contract::default()
        }
    }

    /// As in WIT, with named types spelt out, since a compiled component has lost their names.
    pub fn signature(&self) -> String {
        let parameters = shape::members(&self.parameters);
        match &self.result {
            Some(result) => format!("func({parameters}) -> {result}"),
            None => format!("func({parameters})"),
        }
    }

    pub async fn call(
        &self,
        store: &mut Store<Guest>,
        instance: Instance,
        payload: &str,
    ) -> Called {
        let most_output = store.data().grant.resources.max_output_mb as usize * MB;
        let function = instance
            .get_func(&mut *store, self.index)
            .ok_or_else(|| wasmtime::format_err!("its export is not a function"))?;
        let called = match bytes::call(self, store, function, payload).await {
            Some(called) => called?,
            None => {
                self.call_dynamic(store, function, payload, most_output)
                    .await?
            }
        };
        let length = called.as_ref().map_or(0, String::len);
        wasmtime::ensure!(length <= most_output, "{length} bytes of JSON");
        Ok(called)
    }

    async fn call_dynamic(
        &self,
        store: &mut Store<Guest>,
        function: Func,
        payload: &str,
        most_output: usize,
    ) -> Called {
        // The host holds each element, down to a byte, as a whole `Val`. So that this cannot be
        // used to exhaust it, the values may take as much memory as the guest itself.
        let room = (store.data().grant.memory_mb.value as usize).saturating_mul(MB);
        let arguments = match read::arguments(&self.parameters, payload, room) {
            Ok(arguments) => arguments,
            Err(reason) => return Ok(Err(Failure::InvalidInput(reason))),
        };
        store.set_hostcall_fuel(room.max(most_output));
        let mut results = Vec::from_iter(self.result.as_ref().map(|_| Val::Bool(false)));
        function
            .call_async(&mut *store, &arguments, &mut results)
            .await
            .map_err(|error| match verdict::copied_too_much(&error) && !error.is::<WasmBacktrace>() {
                true => wasmtime::format_err!(
                    "its values take {} bytes each, and together more than the call's memory (max_memory_mb)",
                    size_of::<Val>()
                ),
                false => error,
            })?;
        let value = match (results.first(), &self.result) {
            (Some(Val::Result(Ok(value))), _) => value.as_deref(),
            (Some(Val::Result(Err(error))), Some(Shape::Result(cases))) => {
                let message = match (error.as_deref(), &cases[1].1) {
                    (Some(Val::String(message)), _) => message.clone(),
                    (Some(error), Some(shape)) => write::json(shape, error)?,
                    _ => "it returned `err`".into(),
                };
                return Ok(Err(Failure::Failed(message)));
            }
            (value, _) => value,
        };
        let text = match self.success().zip(value) {
            Some((shape, value)) => write::json(shape, value)?,
            None => Value::Null.to_string(),
        };
        Ok(Ok(text))
    }
}
