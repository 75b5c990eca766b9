//! Has typify declare the normalised types, and reads its declarations with syn.
//!
//! typify spells the members and variants, composes their types and boxes the cycles. Its derives
//! and conversions are dropped: they lose data, and they are most of a build's time.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::ToTokens;
use serde_json::{Map, Value, json};
use typify::{TypeSpace, TypeSpaceSettings};

use crate::ReleaseError;
use crate::model::{Def, Kind, Ty, target};
use crate::normalise::names::pascal;

/// A field or a variant, as typify declares it.
pub(super) struct Member {
    pub ident: String,
    /// Whether typify boxed it, to break a cycle.
    pub boxed: bool,
}

/// The members of each type, by the names that they have in its normalised schema.
pub(super) type Declarations = BTreeMap<String, BTreeMap<String, Member>>;

pub(super) fn declare(defs: &[Def], chosen: &[usize]) -> Result<Declarations, ReleaseError> {
    let fault = |cause: &dyn std::fmt::Display| ReleaseError::new("typify", cause);
    let mut schemas = Vec::new();
    for def in chosen.iter().map(|&index| &defs[index]) {
        let schema = serde_json::from_value(schema(defs, def));
        schemas.push((&def.name, schema.map_err(|error| ReleaseError::new(&def.origin, error))?));
    }
    let mut space = TypeSpace::new(&TypeSpaceSettings::default());
    space.add_ref_types(schemas).map_err(|error| fault(&error))?;
    let file: syn::File =
        syn::parse2(without_impls(space.to_stream())).map_err(|error| fault(&error))?;

    let mut declarations = Declarations::new();
    for item in &file.items {
        let (name, members) = match item {
            syn::Item::Struct(item) => {
                let named = item.fields.iter().filter_map(|field| {
                    Some(member(field.ident.as_ref()?, &field.attrs, Some(&field.ty)))
                });
                (&item.ident, named.collect())
            }
            syn::Item::Enum(item) => {
                let variants = item.variants.iter().map(|variant| {
                    let held = variant.fields.iter().next().map(|field| &field.ty);
                    member(&variant.ident, &variant.attrs, held)
                });
                (&item.ident, variants.collect())
            }
            _ => continue,
        };
        declarations.insert(name.to_string(), members);
    }
    Ok(declarations)
}

/// The normalised schema of a definition. Whether a member may be absent or null is decided after
/// typify, which would give both one meaning.
fn schema(defs: &[Def], def: &Def) -> Value {
    let object = |properties: Map<String, Value>| {
        let required: Vec<_> = properties.keys().collect();
        json!({"type": "object", "required": required, "properties": properties, "additionalProperties": false})
    };
    match &def.kind {
        Kind::Id => json!({"type": "string"}),
        Kind::Alias(ty) => use_of(defs, ty),
        Kind::Enum(values) => json!({"type": "string", "enum": labels(values)}),
        Kind::Struct(body) => object(
            body.fields.iter().map(|field| (field.name.clone(), use_of(defs, &field.ty))).collect(),
        ),
        Kind::Union(arms) => {
            let arms = arms.iter().map(|arm| match arm.ty() {
                Some(ty) => object(Map::from_iter([(arm.name.clone(), use_of(defs, ty))])),
                None => json!({"type": "string", "enum": [arm.name]}),
            });
            json!({"oneOf": arms.collect::<Vec<_>>()})
        }
    }
}

fn use_of(defs: &[Def], ty: &Ty) -> Value {
    match ty {
        Ty::Text | Ty::Url | Ty::DateTime | Ty::Date => json!({"type": "string"}),
        Ty::Integer => json!({"type": "integer"}),
        Ty::Number => json!({"type": "number"}),
        Ty::Bool => json!({"type": "boolean"}),
        Ty::Json => json!(true),
        Ty::Named(index) => {
            json!({"$ref": format!("#/definitions/{}", defs[target(defs, *index)].name)})
        }
        Ty::List(ty) | Ty::OneOrMany(ty) => json!({"type": "array", "items": use_of(defs, ty)}),
        Ty::Map(ty) => json!({"type": "object", "additionalProperties": use_of(defs, ty)}),
        Ty::OrNull(ty) => use_of(defs, ty),
    }
}

/// An enum's values as typify gets them: changed where their names would collide, as those of
/// `clickTag` and `clickTAG` do.
pub(super) fn labels(values: &[String]) -> Vec<String> {
    let mut taken = BTreeSet::from(["Unrecognized".to_owned()]);
    let label = |value: &String| {
        let mut label = pascal(&value.replace('+', " plus "));
        if !value.starts_with(char::is_alphabetic) && value.contains(['.', ':']) {
            // `1.0` and `10` must differ.
            label = pascal(&value.replace('.', "p").replace(':', "x"));
        }
        while !taken.insert(label.clone()) {
            label.push_str(if value.contains(char::is_uppercase) { "Upper" } else { "Value" });
        }
        label
    };
    values.iter().map(label).collect()
}

fn member(
    ident: &syn::Ident,
    attrs: &[syn::Attribute],
    ty: Option<&syn::Type>,
) -> (String, Member) {
    let mut name = ident.to_string();
    for attr in attrs.iter().filter(|attr| attr.path().is_ident("serde")) {
        if let Ok(syn::MetaNameValue { path, value: syn::Expr::Lit(value), .. }) = attr.parse_args()
            && let (true, syn::Lit::Str(renamed)) = (path.is_ident("rename"), value.lit)
        {
            name = renamed.value();
        }
    }
    let boxed = matches!(ty, Some(syn::Type::Path(ty)) if ty.path.segments.last().is_some_and(|last| last.ident == "Box"));
    (name, Member { ident: ident.to_token_stream().to_string(), boxed })
}

/// Drops the `impl` blocks, so that syn need not parse them.
fn without_impls(items: TokenStream) -> TokenStream {
    let mut in_impl = false;
    let keep = |token: &TokenTree| {
        in_impl |= matches!(token, TokenTree::Ident(word) if word == "impl");
        let kept = !in_impl;
        in_impl &= !matches!(token, TokenTree::Group(body) if body.delimiter() == Delimiter::Brace);
        kept
    };
    items.into_iter().filter(keep).collect()
}
