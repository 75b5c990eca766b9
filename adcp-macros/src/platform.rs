//! `impl Platform`: the default types, the jobs and the search for domain traits.

use quote::{quote, quote_spanned};
use syn::parse_quote;
use syn::spanned::Spanned;

use crate::arguments::{Arguments, Job};
use crate::{Expansion, signature};

pub fn expand(expansion: &mut Expansion, arguments: &Arguments) {
    let sdk = expansion.sdk.clone();
    signature::require_async(expansion);
    if !expansion.has_type("Account") {
        expansion.block.items.push(parse_quote!(
            type Account = ();
        ));
    }
    if !expansion.has_type("Upstream") {
        expansion.block.items.push(parse_quote!(type Upstream = #sdk::upstream::Http;));
    }

    let mut additions = Vec::new();
    for (index, Job { path, name, is_timer }) in arguments.jobs.iter().enumerate() {
        if arguments.jobs[..index].iter().any(|earlier| earlier.name == *name) {
            expansion.fail(
                path,
                format!(
                    "two jobs are stored as `{name}`; list each once, or name one with `= \"..\"`"
                ),
            );
            continue;
        }
        let listed = expansion.implement(
            quote!(#sdk::platform::HasJob<#path>),
            quote!(const NAME: &'static str = #name;),
        );
        expansion.beside.extend(listed);
        additions.push(match is_timer {
            true => quote_spanned!(path.span()=> __routes.timer::<#path>();),
            false => quote_spanned!(path.span()=> __routes.job::<#path>();),
        });
    }

    // Under generic bounds the search could miss a trait whose impl has other bounds, so they must be named.
    if arguments.domains.is_none() && !expansion.block.generics.params.is_empty() {
        let generics = expansion.block.generics.clone();
        expansion.fail(
            generics,
            "a generic platform must list its traits: `#[adcp::platform(domains(Sales, ..))]`",
        );
    }
    for domain in arguments.domains.iter().flatten() {
        let private = quote!(#sdk::platform::__private);
        additions
            .push(quote!(<#private::domain::#domain as #private::Domain<Self>>::add(__routes);));
    }

    expansion.block.items.push(parse_quote! {
        const ADD_THE_ADCP_PLATFORM_ATTRIBUTE: fn(&mut #sdk::platform::__private::Routes<Self>) = |__routes| {
            use #sdk::__probe_domains as probe;
            #(#additions)*
            #sdk::types::for_each_tool!(probe [__routes]);
        };
    });
}
