//! The usual signatures with `list<u8>`, called through their Rust types.
//!
//! wasmtime's dynamic values take about 50 bytes for each byte, which is too much for a file.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use wasmtime::Store;
use wasmtime::component::{ComponentNamedList, Func, Lift, Lower};

use super::read::{self, Object};
use super::shape::Shape;
use super::{Called, Function};
use crate::bindings::skillhost::skill::types::Failure;
use crate::guest::Guest;

trait Returned: Lift + Send + Sync + 'static {
    fn json(self) -> Called;
}

impl Returned for Vec<u8> {
    fn json(self) -> Called {
        Ok(Ok(format!("\"{}\"", BASE64_STANDARD.encode(self))))
    }
}

impl Returned for String {
    fn json(self) -> Called {
        Ok(Ok(serde_json::to_string(&self)?))
    }
}

impl Returned for u32 {
    fn json(self) -> Called {
        Ok(Ok(self.to_string()))
    }
}

impl Returned for u64 {
    fn json(self) -> Called {
        Ok(Ok(self.to_string()))
    }
}

impl<T: Returned> Returned for Result<T, String> {
    fn json(self) -> Called {
        self.map_or_else(|message| Ok(Err(Failure::Failed(message))), T::json)
    }
}

/// `None` leaves the call to dynamic values: the signature is another, or the payload does not fit.
pub(super) async fn call(
    function: &Function,
    store: &mut Store<Guest>,
    func: Func,
    payload: &str,
) -> Option<Called> {
    use Shape::{Bytes, String};
    let object = || read::parse::<Object<'_>>(payload);
    let text =
        |object: &Object<'_>, name| read::parse::<std::string::String>(object.get(name)?.get());
    let bytes = |object: &Object<'_>, name| read::bytes(object.get(name)?.get());
    let result = function.result.as_ref()?;
    match &function.parameters[..] {
        [(data, Bytes)] => {
            let arguments = || Some((bytes(&object()?, data)?,));
            returning(result, store, func, arguments).await
        }
        [(name, String)] if matches!(function.success(), Some(Bytes)) => {
            let arguments = || Some((text(&object()?, name)?,));
            returning(result, store, func, arguments).await
        }
        [(data, Bytes), (name, String)] => {
            let arguments = || object().and_then(|all| bytes(&all, data).zip(text(&all, name)));
            returning(result, store, func, arguments).await
        }
        [(name, String), (data, Bytes)] => {
            let arguments = || object().and_then(|all| text(&all, name).zip(bytes(&all, data)));
            returning(result, store, func, arguments).await
        }
        _ => None,
    }
}

async fn returning<P: ComponentNamedList + Lower + Send + Sync + 'static>(
    result: &Shape,
    store: &mut Store<Guest>,
    func: Func,
    arguments: impl FnOnce() -> Option<P>,
) -> Option<Called> {
    Some(match result {
        Shape::Bytes => typed::<P, Vec<u8>>(store, func, arguments()?).await,
        Shape::String => typed::<P, String>(store, func, arguments()?).await,
        Shape::Integer {
            signed: false,
            bits: 32,
        } => typed::<P, u32>(store, func, arguments()?).await,
        Shape::Integer {
            signed: false,
            bits: 64,
        } => typed::<P, u64>(store, func, arguments()?).await,
        Shape::Result(cases) => match (cases[0].1.as_ref()?, cases[1].1.as_ref()?) {
            (Shape::Bytes, Shape::String) => {
                typed::<P, Result<Vec<u8>, String>>(store, func, arguments()?).await
            }
            (Shape::String, Shape::String) => {
                typed::<P, Result<String, String>>(store, func, arguments()?).await
            }
            _ => return None,
        },
        _ => return None,
    })
}

async fn typed<P: ComponentNamedList + Lower + Send + Sync + 'static, R: Returned>(
    store: &mut Store<Guest>,
    func: Func,
    arguments: P,
) -> Called {
    let func = func.typed::<P, (R,)>(&*store)?;
    func.call_async(store, arguments).await?.0.json()
}
