//! An impl of a domain trait, or of `Controller`: records which methods were written.

use quote::quote;
use syn::{ImplItem, parse_quote};

use crate::fields::Declared;
use crate::{Expansion, signature, steps};

pub fn expand(expansion: &mut Expansion, name: &str) {
    let sdk = expansion.sdk.clone();
    signature::require_async(expansion);
    signature::require_context(expansion, name);

    let mut written = Vec::new();
    let mut markers = Vec::new();
    let mut declarations = Vec::new();
    let mut with_steps = Vec::new();
    let methods = expansion.block.items.iter_mut().filter_map(|item| match item {
        ImplItem::Fn(method) => {
            with_steps.extend(steps::take(method).then(|| method.sig.ident.to_string()));
            Some(Declared::take(method, &mut expansion.errors))
        }
        _ => None,
    });
    let mut declared = methods.collect::<Vec<_>>().into_iter();
    for item in &expansion.block.items {
        let ImplItem::Fn(method) = item else { continue };
        let declared = declared.next().unwrap_or_default();
        let conditions: Vec<_> =
            method.attrs.iter().filter(|attribute| attribute.path().is_ident("cfg")).collect();
        let (tool, text) = (&method.sig.ident, method.sig.ident.to_string());
        written.push(quote!(#(#conditions)* #text));
        // The glob shadows the stand-in for every real tool, so a misspelt method gets only the compiler's own error.
        let tool =
            syn::Ident::new(&tool.to_string().replace("r#", "_"), proc_macro2::Span::call_site());
        let handles = expansion.implement(quote!(#sdk::platform::Handles<#tool>), quote!());
        let check = declared.check(&sdk, &tool);
        if let Some(list) = declared.list(&sdk) {
            declarations.push(quote!(#(#conditions)* (#text, #list)));
        }
        markers.push(quote! {
            #(#conditions)*
            #[allow(dead_code, unused_imports, non_camel_case_types, non_local_definitions)]
            const _: () = {
                struct #tool;
                {
                    use #sdk::platform::__private::by_method::*;
                    #handles
                    #check
                }
            };
        });
    }
    expansion.beside.extend(markers);
    // A hold and a controller's scenario have no journal, so a step there is a plain call.
    if !with_steps.is_empty() && !["Holds", "Controller"].contains(&name) {
        expansion.block.items.push(parse_quote! {
            const METHODS_WITH_STEPS: &'static [&'static str] = &[#(#with_steps),*];
        });
    }
    if !declarations.is_empty() {
        expansion.block.items.push(parse_quote! {
            const DECLARED_FIELDS: &'static [(&'static str, &'static [#sdk::platform::__private::Declaration])] =
                &[#(#declarations),*];
        });
    }
    expansion.block.items.push(parse_quote! {
        const ADD_THE_ADCP_PLATFORM_ATTRIBUTE: &'static [&'static str] = &[#(#written),*];
    });
}
