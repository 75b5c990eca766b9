//! The attribute's arguments.

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::TokenStream;
use quote::format_ident;
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Error, Ident, LitStr, Path, Token, TypePath, parenthesized, parse_quote};

#[derive(Default)]
pub struct Arguments {
    sdk: Option<Path>,
    pub jobs: Vec<Job>,
    pub domains: Option<Vec<Ident>>,
    /// The keywords given that only a `Platform` impl takes.
    pub platform_only: Vec<Ident>,
}

/// `Approval`, or `Approval = "stored name"`.
pub struct Job {
    pub path: TypePath,
    pub name: String,
    pub is_timer: bool,
}

impl Parse for Job {
    fn parse(input: ParseStream) -> syn::Result<Job> {
        let path: TypePath = input.parse()?;
        let name = match input.parse::<Option<Token![=]>>()? {
            Some(_) => input.parse::<LitStr>()?.value(),
            None => {
                path.path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default()
            }
        };
        Ok(Job { path, name, is_timer: false })
    }
}

impl Arguments {
    /// Reads what it can, and adds any mistake to `errors`.
    pub fn parse(tokens: TokenStream, errors: &mut Vec<Error>) -> Arguments {
        let mut arguments = Arguments::default();
        let parser = syn::meta::parser(|meta| {
            let keyword = meta.path.require_ident()?.clone();
            if keyword == "crate" {
                arguments.sdk = Some(meta.value()?.parse()?);
                return Ok(());
            } else if keyword == "jobs" {
                arguments.jobs.extend(list(meta.input)?);
            } else if keyword == "timers" {
                let timers = list(meta.input)?.into_iter();
                arguments.jobs.extend(timers.map(|own| Job { is_timer: true, ..own }));
            } else if keyword == "domains" {
                arguments.domains = Some(list(meta.input)?);
            } else {
                return Err(meta.error(
                    "unknown argument; expected `jobs(..)`, `timers(..)`, `domains(..)` or `crate = path`",
                ));
            }
            arguments.platform_only.push(keyword);
            Ok(())
        });
        errors.extend(parser.parse2(tokens).err());
        arguments
    }

    /// The path of the SDK: the stated one, else its name in the adopter's manifest.
    pub fn sdk(&self) -> Path {
        self.sdk.clone().unwrap_or_else(|| {
            let name = match crate_name("adcp") {
                Ok(FoundCrate::Name(name)) => format_ident!("{name}"),
                Ok(FoundCrate::Itself) | Err(_) => format_ident!("adcp"),
            };
            parse_quote!(::#name)
        })
    }
}

fn list<T: Parse>(input: ParseStream) -> syn::Result<Vec<T>> {
    let content;
    parenthesized!(content in input);
    Ok(content.parse_terminated(T::parse, Token![,])?.into_iter().collect())
}
