//! wasi:config: the operator's values, and the secrets that the guest itself may read.

use skillhost_contract::Grant;
use wasmtime::component::{HasSelf, Linker};
use wasmtime_wasi::WasiCtxBuilder;

use crate::bindings::wasi::config::store::{self, Error};
use crate::guest::Guest;

/// Earlier versions with the same functions. A pre-release version matches only its exact name.
const DRAFT_INTERFACES: [&str; 2] = [
    "wasi:config/store@0.2.0-draft",
    // Spin's.
    "wasi:config/store@0.2.0-draft-2024-09-27",
];

pub(crate) fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    for interface in DRAFT_INTERFACES {
        let mut draft = linker.instance(interface)?;
        draft.func_wrap("get", |mut store, (key,)| {
            Ok((store::Host::get(store.data_mut(), key),))
        })?;
        draft.func_wrap("get-all", |mut store, ()| {
            Ok((store::Host::get_all(store.data_mut()),))
        })?;
    }
    store::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
}

pub(crate) fn prepare(builder: &mut WasiCtxBuilder, grant: &Grant) {
    for (key, value) in readable(grant).filter(|_| grant.environment) {
        builder.env(key, value);
    }
}

fn readable(grant: &Grant) -> impl Iterator<Item = (&String, &str)> {
    let secrets = grant
        .secrets
        .iter()
        .filter(|(_, secret)| secret.header.is_none());
    let config = grant
        .config
        .iter()
        .map(|(key, value)| (key, value.as_str()));
    config.chain(secrets.map(|(key, secret)| (key, secret.value.expose())))
}

impl store::Host for Guest {
    fn get(&mut self, key: String) -> Result<Option<String>, Error> {
        Ok(readable(&self.grant)
            .find(|(own, _)| **own == key)
            .map(|(_, value)| value.to_owned()))
    }

    fn get_all(&mut self) -> Result<Vec<(String, String)>, Error> {
        Ok(readable(&self.grant)
            .map(|(key, value)| (key.clone(), value.to_owned()))
            .collect())
    }
}
