//! Checks that a function has the shape of a skill.

use quote::ToTokens;
use syn::{Error, FnArg, ReturnType, Signature, Type};

const GENERIC: &str = "a skill cannot be generic: its schemas come from concrete types";

/// The argument's type and the return type.
pub(crate) fn types(signature: &Signature) -> syn::Result<(&Type, &Type)> {
    if let Some(token) = &signature.asyncness {
        return refuse(token, "remove `async`: a skill's calls to the host block");
    }
    if let Some(token) = &signature.unsafety {
        return refuse(token, "a skill cannot be `unsafe`");
    }
    if !signature.generics.params.is_empty() {
        return refuse(&signature.generics, GENERIC);
    }
    let input = input(signature)?;
    match &signature.output {
        ReturnType::Type(_, output) => Ok((input, output)),
        ReturnType::Default => refuse(signature, "a skill returns `Result<Output, Failure>`"),
    }
}

fn input(signature: &Signature) -> syn::Result<&Type> {
    match signature.inputs.first() {
        Some(FnArg::Receiver(receiver)) => {
            refuse(receiver, "a skill is a free function, not a method")
        }
        Some(FnArg::Typed(argument)) if signature.inputs.len() == 1 => match &*argument.ty {
            Type::Reference(_) => refuse(&argument.ty, "a skill owns its input: remove the `&`"),
            Type::ImplTrait(_) => refuse(&argument.ty, GENERIC),
            input => Ok(input),
        },
        _ => refuse(
            signature,
            "a skill takes exactly one argument: put its inputs in a struct that derives \
             `Deserialize` and `JsonSchema`",
        ),
    }
}

pub(crate) fn refuse<T>(tokens: impl ToTokens, message: &str) -> syn::Result<T> {
    Err(Error::new_spanned(tokens, message))
}
