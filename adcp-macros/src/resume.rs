//! `impl Resume<Job>`: takes the job's tool from the return type of `resume`.

use quote::quote_spanned;
use syn::spanned::Spanned;
use syn::{ImplItem, ReturnType};

use crate::{Expansion, signature};

pub fn expand(expansion: &mut Expansion) {
    let sdk = expansion.sdk.clone();
    signature::require_async(expansion);
    signature::require_context(expansion, "Resume");
    if expansion.has_type("Tool") {
        return;
    }
    let reply = expansion.block.items.iter().find_map(|item| match item {
        ImplItem::Fn(method) if method.sig.asyncness.is_some() => match &method.sig.output {
            ReturnType::Type(_, reply) => Some(reply.clone()),
            ReturnType::Default => None,
        },
        _ => None,
    });
    // Without a return type to read, the compiler's own error names what is missing.
    if let Some(reply) = reply {
        let tool = match signature::arguments_of(&reply, "Reply")
            .and_then(|arguments| arguments.first())
        {
            Some(tool) => quote_spanned!(tool.span()=> #tool),
            None => {
                quote_spanned!(reply.span()=> <#reply as #sdk::platform::__private::ReplyOf>::Tool)
            }
        };
        expansion
            .block
            .items
            .push(ImplItem::Verbatim(quote_spanned!(reply.span()=> type Tool = #tool;)));
    }
}
