//! A compiled component whose imports this host can satisfy.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::RwLock;
use skillhost_contract::manifest::Contract;
use skillhost_contract::{Code, Result};
use wasmtime::component::types::{ComponentItem, Type};
use wasmtime::component::{Component as Compiled, ComponentExportIndex, InstancePre, Linker};

use crate::export::{self, Function};
use crate::guest::Guest;

const DESCRIBE: &str = "skillhost:skill/describe@1.0.0";

#[derive(Clone)]
pub struct Component(pub(crate) Arc<Linked>);

pub(crate) struct Linked {
    pub pre: InstancePre<Guest>,
    /// An error matters only to a manifest with no `export`.
    pub invoke: Result<ComponentExportIndex>,
    pub describe: Option<ComponentExportIndex>,
    /// The functions that manifests have named, as one component may serve several.
    functions: RwLock<HashMap<String, Arc<Function>>>,
}

impl Component {
    pub(crate) fn link(linker: &Linker<Guest>, component: &Compiled) -> Result<Self> {
        let pre = linker.instantiate_pre(component).map_err(|error| {
            Code::InvalidComponent.because(format!(
                "{error:#}. A skill may import only skillhost:skill/host, WASI 0.2, wasi:http, wasi:config, \
                 wasi:keyvalue and wasi:logging, in the versions that `skillhost wit DIR` writes"
            ))
        })?;
        Ok(Self(Arc::new(Linked {
            pre,
            invoke: find_invoke(component),
            describe: find_describe(component),
            functions: RwLock::default(),
        })))
    }

    /// Whether it states its own schemas.
    pub fn describes_itself(&self) -> bool {
        self.0.describe.is_some()
    }

    /// Checks that it can serve a manifest with this `export`, and gives the schemas that follow
    /// from the function's types. Those of `invoke` say nothing.
    pub fn derived_contract(&self, export: Option<&str>) -> Result<Contract> {
        match export {
            Some(name) => Ok(self.function(name)?.contract()),
            None => self.0.invoke.clone().map(|_| Contract::default()),
        }
    }

    pub(crate) fn function(&self, name: &str) -> Result<Arc<Function>> {
        if let Some(function) = self.0.functions.read().get(name) {
            return Ok(function.clone());
        }
        let function = Arc::new(Function::find(self.0.pre.component(), name)?);
        self.0
            .functions
            .write()
            .insert(name.into(), function.clone());
        Ok(function)
    }
}

pub(crate) fn find_invoke(component: &Compiled) -> Result<ComponentExportIndex> {
    let fault = match component.get_export(None, "invoke") {
        Some((item, index)) if is_invoke(&item) => return Ok(index),
        Some(_) => "its `invoke` is not func(input: string) -> result<string, failure>".into(),
        None => format!(
            "it exports {}, and a skill exports `invoke` of skillhost:skill/skill@1.0.0",
            export::listed(export::functions(component).iter().map(|(name, _)| &**name))
        ),
    };
    Err(Code::InvalidComponent.because(format!(
        "the component is built for another world: {fault}. Name a function with `export` in the \
         manifest (see `skillhost inspect FILE`), or build for the world that `skillhost wit DIR` writes"
    )))
}

pub(crate) fn find_describe(component: &Compiled) -> Option<ComponentExportIndex> {
    let interface = component.get_export_index(None, DESCRIBE)?;
    component.get_export_index(Some(&interface), "contract")
}

fn is_invoke(item: &ComponentItem) -> bool {
    let ComponentItem::ComponentFunc(function) = item else {
        return false;
    };
    let results: Vec<Type> = function.results().collect();
    let [Type::Result(result)] = &results[..] else {
        return false;
    };
    let Some(Type::Variant(failure)) = result.err() else {
        return false;
    };
    let cases = ["invalid-input", "unavailable", "failed"].map(|name| (name, Some(Type::String)));
    function.params().map(|(_, ty)| ty).eq([Type::String])
        && result.ok() == Some(Type::String)
        && failure.cases().map(|case| (case.name, case.ty)).eq(cases)
}
