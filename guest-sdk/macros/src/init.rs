//! Turns a function that builds a value into one that lends it.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, GenericArgument, ItemFn, PathArguments, ReturnType, Signature, Type};

use crate::signature::refuse;

pub(crate) fn expand(arguments: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    if !arguments.is_empty() {
        return refuse(arguments, "#[init] takes no arguments");
    }
    let ItemFn {
        attrs,
        vis,
        sig,
        block,
    } = syn::parse2(item)
        .map_err(|error| Error::new(error.span(), "#[init] goes on a function"))?;
    let (name, returned) = (&sig.ident, returned(&sig)?);
    let (value, build) = match success(returned) {
        Some(value) => (
            value,
            quote!(|| ::skillhost_sdk::init::succeeded(::std::stringify!(#name), #name())),
        ),
        None => (returned, quote!(#name)),
    };
    if matches!(value, Type::Tuple(tuple) if tuple.elems.is_empty()) {
        return refuse(value, NO_VALUE);
    }
    Ok(quote! {
        #(#attrs)*
        #vis fn #name() -> &'static #value {
            #sig #block
            static SKILLHOST_BUILT: ::std::sync::OnceLock<#value> = ::std::sync::OnceLock::new();
            SKILLHOST_BUILT.get_or_init(#build)
        }
        ::skillhost_sdk::export_init!(#name);
    })
}

/// A function that only had effects would never run in a test, or in a plain `cargo build`.
const NO_VALUE: &str =
    "an init function returns what it builds, and the skill calls it to get that";

fn returned(signature: &Signature) -> syn::Result<&Type> {
    if signature.asyncness.is_some() || signature.unsafety.is_some() {
        return refuse(signature, "an init function cannot be `async` or `unsafe`");
    }
    if !signature.generics.params.is_empty() {
        return refuse(&signature.generics, "an init function cannot be generic");
    }
    if !signature.inputs.is_empty() {
        return refuse(
            &signature.inputs,
            "an init function takes no arguments: it runs before any call",
        );
    }
    match &signature.output {
        ReturnType::Type(_, returned) => Ok(returned),
        ReturnType::Default => refuse(signature, NO_VALUE),
    }
}

/// The `T` of a `Result<T>` or a `Result<T, E>`.
fn success(returned: &Type) -> Option<&Type> {
    let Type::Path(path) = returned else {
        return None;
    };
    let last = path.path.segments.last()?;
    let PathArguments::AngleBracketed(arguments) = &last.arguments else {
        return None;
    };
    match arguments.args.first()? {
        GenericArgument::Type(value) if last.ident == "Result" => Some(value),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_misuse_says_what_to_write() {
        for (item, advice) in [
            ("static T: u8 = 0;", "goes on a function"),
            ("async fn f() -> T {}", "cannot be `async`"),
            ("fn f<T>() -> T {}", "cannot be generic"),
            ("fn f(i: I) -> T {}", "takes no arguments"),
            ("fn f() {}", "returns what it builds"),
            ("fn f() -> Result<(), E> {}", "returns what it builds"),
        ] {
            let error = expand(quote!(), item.parse().unwrap()).unwrap_err();
            assert!(error.to_string().contains(advice), "{item}: {error}");
        }
    }
}
