//! What a component offers and needs, whether or not this host can run it.

use bytes::Bytes;
use serde::Serialize;
use skillhost_contract::manifest::Contract;
use skillhost_contract::{Digest, Result};
use wasmtime::component::types::ComponentItem;

use crate::export::{self, Function};
use crate::{Component, Sandbox, component};

#[derive(Serialize)]
pub struct Inspection {
    /// Whether it exports the contract's `invoke`, and so needs no `export` in its manifest.
    pub is_skill: bool,
    pub describes_itself: bool,
    pub exports: Vec<Export>,
    pub imports: Vec<String>,
    /// Why this host cannot satisfy the imports.
    pub refusal: Option<String>,
}

#[derive(Serialize)]
pub struct Export {
    pub name: String,
    #[serde(flatten)]
    pub mapping: Mapping,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Mapping {
    Callable {
        signature: String,
        contract: Contract,
    },
    Refused {
        refusal: String,
    },
}

impl Inspection {
    /// The function that a manifest's `export` would name, if it can be a skill.
    pub fn export(&self, asked: &str) -> Result<&Export> {
        let export = export::choose(&self.exports, asked, |export| &export.name)?;
        match &export.mapping {
            Mapping::Callable { .. } => Ok(export),
            Mapping::Refused { refusal } => Err(export::unmappable(&export.name, refusal)),
        }
    }
}

impl Sandbox {
    /// Compiles the component unless it is cached, and runs none of it. It blocks on the disk, so
    /// it is for a command and not for a server.
    pub async fn inspect(&self, digest: Digest, wasm: Bytes) -> Result<Inspection> {
        let native = match self.compiler.cached(digest) {
            Some(native) => native,
            None => {
                let native = self.compiler.compile(wasm, None).await?;
                self.compiler.keep(digest, &native);
                native
            }
        };
        let engine = self.linker.engine();
        let compiled = native.load(engine)?;
        let exports = export::functions(&compiled).into_iter().map(|(name, ty)| {
            let mapping = match Function::new(&compiled, &name, &ty) {
                Ok(function) => Mapping::Callable {
                    signature: function.signature(),
                    contract: function.contract(),
                },
                Err(refusal) => Mapping::Refused { refusal },
            };
            Export { name, mapping }
        });
        let ty = compiled.component_type();
        let imports = ty.imports(engine);
        let imports = imports.filter(|(_, import)| !matches!(import.ty, ComponentItem::Type(_)));
        let refusal = Component::link(&self.linker, &compiled).err();
        Ok(Inspection {
            is_skill: component::find_invoke(&compiled).is_ok(),
            describes_itself: component::find_describe(&compiled).is_some(),
            exports: exports.collect(),
            imports: imports.map(|(name, _)| name.into()).collect(),
            refusal: refusal.map(|error| error.to_string()),
        })
    }
}
