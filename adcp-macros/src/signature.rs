//! Checks of method signatures. Each reports a mistake and repairs it.

use syn::punctuated::Punctuated;
use syn::{
    Error, FnArg, GenericArgument, ImplItem, PathArguments, ReturnType, Signature, Token, Type,
    parse_quote,
};

use crate::Expansion;

fn signatures(items: &mut [ImplItem]) -> impl Iterator<Item = &mut Signature> {
    items.iter_mut().filter_map(|item| match item {
        ImplItem::Fn(method) => Some(&mut method.sig),
        _ => None,
    })
}

/// The generic arguments of `ty`, if it is a path that ends in `name<..>`.
pub fn arguments_of<'a>(
    ty: &'a Type,
    name: &str,
) -> Option<&'a Punctuated<GenericArgument, Token![,]>> {
    let Type::Path(path) = ty else { return None };
    match &path.path.segments.last().filter(|last| last.ident == name)?.arguments {
        PathArguments::AngleBracketed(arguments) => Some(&arguments.args),
        _ => None,
    }
}

/// Every method is `async`, or returns a future.
pub fn require_async(expansion: &mut Expansion) {
    for signature in signatures(&mut expansion.block.items) {
        let ReturnType::Type(_, output) = &signature.output else { continue };
        let gives_result =
            ["Reply", "Result"].iter().any(|name| arguments_of(output, name).is_some());
        if gives_result && signature.asyncness.is_none() {
            let message = format!("write `async fn {}`", signature.ident);
            expansion.errors.push(Error::new_spanned(signature.fn_token, message));
            signature.asyncness = Some(Token![async](signature.fn_token.span));
        }
    }
}

/// Every method borrows its context, which is `TestOnly` in the controller and nowhere else.
pub fn require_context(expansion: &mut Expansion, trait_name: &str) {
    let sdk = &expansion.sdk;
    let is_controller = trait_name == "Controller";
    for signature in signatures(&mut expansion.block.items) {
        let Some(FnArg::Typed(last)) = signature.inputs.last_mut() else { continue };
        let (shared, context) = match &*last.ty {
            Type::Reference(reference) => (reference.mutability.is_none(), &*reference.elem),
            owned => (false, owned),
        };
        let Some(arguments) = arguments_of(context, "Ctx") else { continue };
        let test_only = arguments.iter().skip(1).any(|argument| {
            matches!(argument, GenericArgument::Type(Type::Path(state))
                if state.path.segments.last().is_some_and(|last| last.ident == "TestOnly"))
        });
        let message = match (is_controller, test_only, shared) {
            (true, false, _) | (true, _, false) => {
                "controller methods take `&Ctx<Self, TestOnly>`".to_owned()
            }
            (false, true, _) => {
                format!("`{trait_name}` serves every mode, so its methods take `&Ctx<Self>`")
            }
            (false, _, false) => {
                "take the context as `&Ctx<Self>`: it is borrowed for one request".to_owned()
            }
            _ => continue,
        };
        expansion.errors.push(Error::new_spanned(&last.ty, message));
        let state = is_controller.then(|| quote::quote!(#sdk::platform::TestOnly));
        *last.ty = parse_quote!(&#sdk::platform::Ctx<Self, #state>);
    }
}
