//! The `#[skill]` and `#[init]` attributes. Use them through `skillhost-sdk`.

mod init;
mod signature;

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{Error, ItemFn, spanned::Spanned};

/// Exports a `fn(Input) -> Result<Output, Failure>` as the crate's skill.
///
/// `Input` implements `Deserialize` and `JsonSchema`, and `Output` implements `Serialize` and
/// `JsonSchema`. They give the skill its schemas, and the function's doc comment gives its
/// description. The function is left as it is, so tests can call it.
#[proc_macro_attribute]
pub fn skill(
    arguments: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    let item = TokenStream::from(item);
    // The item is kept beside an error, so that its users do not report errors of their own.
    let exports = exports(arguments.into(), item.clone()).unwrap_or_else(Error::into_compile_error);
    quote!(#item #exports).into()
}

/// Marks the function that builds what every call needs, such as regexes or tables.
///
/// A `fn name() -> T`, or one that returns `Result<T, E>`, becomes `fn name() -> &'static T`.
/// `skillhost build` runs it once and saves the result in the component. In a test, or after a
/// plain `cargo build`, it runs on first use. A crate has at most one, and `T` is `Send` and `Sync`.
///
/// It may compute and log. The build fails if it panics, returns an error, prints, or uses a clock,
/// random numbers, files, the network, settings, state or the call's context.
#[proc_macro_attribute]
pub fn init(
    arguments: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    let item = TokenStream::from(item);
    let expanded = init::expand(arguments.into(), item.clone()).unwrap_or_else(|error| {
        let error = error.into_compile_error();
        quote!(#item #error)
    });
    expanded.into()
}

fn exports(arguments: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    if !arguments.is_empty() {
        return Err(Error::new_spanned(
            arguments,
            "#[skill] takes no arguments: the name, version and limits go in skill.yaml",
        ));
    }
    let function: ItemFn = syn::parse2(item)
        .map_err(|error| Error::new(error.span(), "#[skill] goes on a function"))?;
    let (input, output) = signature::types(&function.sig)?;
    let name = &function.sig.ident;
    let docs = function
        .attrs
        .iter()
        .filter(|attribute| attribute.path().is_ident("doc"))
        .filter_map(|attribute| attribute.meta.require_name_value().ok())
        .map(|doc| &doc.value);

    // With these spans, a missing trait is reported at the type that lacks it.
    let check_input =
        quote_spanned!(input.span()=> ::skillhost_sdk::export::check_input::<#input>(););
    let check_output =
        quote_spanned!(output.span()=> ::skillhost_sdk::export::check_output::<#output>(););
    Ok(quote! {
        const _: () = { #check_input #check_output };
        ::skillhost_sdk::export_skill!(#name, &[#(#docs),*]);
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_misuse_says_what_to_write() {
        let cases = [
            (
                quote!(
                    struct Greet;
                ),
                "goes on a function",
            ),
            (
                quote!(
                    async fn f(i: I) -> R {}
                ),
                "remove `async`",
            ),
            (
                quote!(
                    unsafe fn f(i: I) -> R {}
                ),
                "cannot be `unsafe`",
            ),
            (
                quote!(
                    fn f<T>(i: T) -> R {}
                ),
                "cannot be generic",
            ),
            (
                quote!(
                    fn f(i: impl Input) -> R {}
                ),
                "cannot be generic",
            ),
            (
                quote!(
                    fn f() -> R {}
                ),
                "exactly one argument",
            ),
            (
                quote!(
                    fn f(a: A, b: B) -> R {}
                ),
                "exactly one argument",
            ),
            (
                quote!(
                    fn f(&self) -> R {}
                ),
                "not a method",
            ),
            (
                quote!(
                    fn f(i: &I) -> R {}
                ),
                "remove the `&`",
            ),
            (
                quote!(
                    fn f(i: I) {}
                ),
                "Result<Output, Failure>",
            ),
        ];
        for (item, advice) in cases {
            let message = exports(quote!(), item).unwrap_err().to_string();
            assert!(message.contains(advice), "{message}");
        }
    }

    #[test]
    fn arguments_are_sent_to_the_manifest() {
        let error = exports(
            quote!(name = "x"),
            quote!(
                fn f(i: I) -> R {}
            ),
        )
        .unwrap_err();
        assert!(error.to_string().contains("skill.yaml"));
    }
}
