//! The `#[adcp::platform]` attribute. Use it through the `adcp` crate.
//!
//! It knows no schema: tools and domains come from the table that `adcp` generates. Each mistake that it finds is
//! reported once and then repaired in the emitted impl, so that no second error follows and editors keep working.

mod arguments;
mod domain;
mod fields;
mod platform;
mod resume;
mod signature;
mod steps;

use proc_macro::TokenStream;
use proc_macro2::TokenStream as Tokens;
use quote::{ToTokens, quote};
use syn::{Error, ItemImpl, Path};

use arguments::Arguments;

/// Marks an impl of `Platform`, of a domain trait such as `Sales`, of `Controller` or of `Resume`.
///
/// The methods written become the agent's dispatch table, its `tools/list` and its capabilities.
///
/// | argument | on | meaning |
/// |---|---|---|
/// | `jobs(A, B = "name")` | `Platform` | the jobs that handlers defer, each stored under its type's name or the given one |
/// | `timers(A, B = "name")` | `Platform` | the timers that handlers set, named likewise |
/// | `domains(Sales, ..)` | `Platform` | the domain traits that a generic platform implements |
/// | `crate = path` | any | where the SDK is, if it is reached through another crate |
///
/// A tool's method declares the optional request fields that it carries out. The others are refused before it runs.
///
/// | attribute | meaning |
/// |---|---|
/// | `#[applies(pacing, packages(start_time))]` | the handler sends these to the upstream |
/// | `#[by_hand(canceled)]` | the seller's staff carry these out, while the buyer waits on a task |
/// | `#[refuses(paused)]` | the upstream cannot do these, though a handler gets them by default |
///
/// A method that calls `cx.step` makes every write in a step. One that calls it only through other functions says so with `#[steps]`.
#[proc_macro_attribute]
pub fn platform(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let item = Tokens::from(item);
    let Ok(mut block) = syn::parse2::<ItemImpl>(item.clone()) else {
        // The compiler has already reported a syntax error inside an impl.
        let is_impl = item.clone().into_iter().any(|token| token.to_string() == "impl");
        let error =
            (!is_impl).then(|| misplaced(proc_macro2::Span::call_site()).into_compile_error());
        return quote!(#error #item).into();
    };
    let mut errors = Vec::new();
    let arguments = Arguments::parse(arguments.into(), &mut errors);
    let mut expansion =
        Expansion { sdk: arguments.sdk(), block: &mut block, errors, beside: Tokens::new() };
    expansion.expand(&arguments);
    let Expansion { errors, beside, .. } = expansion;
    let errors = errors.into_iter().map(Error::into_compile_error);
    quote!(#block #beside #(#errors)*).into()
}

/// An impl being rewritten.
struct Expansion<'a> {
    /// The path of the `adcp` crate.
    sdk: Path,
    block: &'a mut ItemImpl,
    errors: Vec<Error>,
    /// Items that go beside the impl.
    beside: Tokens,
}

impl Expansion<'_> {
    fn expand(&mut self, arguments: &Arguments) {
        let Some(name) = self.block.trait_.as_ref().and_then(|(_, path, _)| path.segments.last())
        else {
            return self.errors.push(misplaced(self.block.impl_token.span));
        };
        let name = name.ident.to_string();
        if name == "Platform" {
            return platform::expand(self, arguments);
        }
        for keyword in &arguments.platform_only {
            self.fail(keyword, format!("`{keyword}(..)` belongs on the `Platform` impl"));
        }
        match name.as_str() {
            "Resume" => resume::expand(self),
            "Timer" => signature::require_async(self),
            name => domain::expand(self, name),
        }
    }

    fn fail(&mut self, at: impl ToTokens, message: impl std::fmt::Display) {
        self.errors.push(Error::new_spanned(at, message));
    }

    /// `impl TRAIT for Self { BODY }`, with the block's generics.
    fn implement(&self, of: Tokens, body: Tokens) -> Tokens {
        let (generics, _, bounds) = self.block.generics.split_for_impl();
        let platform = &self.block.self_ty;
        quote!(#[diagnostic::do_not_recommend] impl #generics #of for #platform #bounds { #body })
    }

    fn has_type(&self, name: &str) -> bool {
        self.block
            .items
            .iter()
            .any(|item| matches!(item, syn::ImplItem::Type(item) if item.ident == name))
    }
}

fn misplaced(at: proc_macro2::Span) -> Error {
    Error::new(at, "`#[adcp::platform]` goes on a trait impl, such as `impl Sales for MySeller`")
}
