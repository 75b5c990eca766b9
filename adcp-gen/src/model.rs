//! The named types that a release's schemas come to, before any Rust is written.

use serde_json::Value;

/// The type of a member, an item or a union's arm.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Ty {
    Text,
    Integer,
    Number,
    Bool,
    Url,
    DateTime,
    Date,
    /// Any JSON: the schema gives no shape.
    Json,
    /// An index into the definitions.
    Named(usize),
    List(Box<Ty>),
    Map(Box<Ty>),
    OneOrMany(Box<Ty>),
    OrNull(Box<Ty>),
}

impl Ty {
    /// The type inside all lists, maps and nulls.
    pub fn leaf(&self) -> &Ty {
        match self {
            Ty::List(ty) | Ty::Map(ty) | Ty::OneOrMany(ty) | Ty::OrNull(ty) => ty.leaf(),
            leaf => leaf,
        }
    }

    /// This type, with each definition that it names replaced.
    pub fn map_named(&self, replace: &impl Fn(usize) -> usize) -> Ty {
        let inner = |ty: &Ty| Box::new(ty.map_named(replace));
        match self {
            Ty::Named(index) => Ty::Named(replace(*index)),
            Ty::List(ty) => Ty::List(inner(ty)),
            Ty::Map(ty) => Ty::Map(inner(ty)),
            Ty::OneOrMany(ty) => Ty::OneOrMany(inner(ty)),
            Ty::OrNull(ty) => Ty::OrNull(inner(ty)),
            other => other.clone(),
        }
    }

    /// The Rust spelling of this type.
    pub fn rust(&self, defs: &[Def]) -> String {
        match self {
            Ty::Text => "String".into(),
            Ty::Integer => "i64".into(),
            Ty::Number => "f64".into(),
            Ty::Bool => "bool".into(),
            Ty::Url => "Url".into(),
            Ty::DateTime => "DateTime".into(),
            Ty::Date => "Date".into(),
            Ty::Json => "Value".into(),
            Ty::Named(index) => defs[*index].name.clone(),
            Ty::List(ty) => format!("Vec<{}>", ty.rust(defs)),
            Ty::Map(ty) => format!("BTreeMap<String, {}>", ty.rust(defs)),
            Ty::OneOrMany(ty) => format!("OneOrMany<{}>", ty.rust(defs)),
            Ty::OrNull(ty) => format!("Option<{}>", ty.rust(defs)),
        }
    }
}

/// A named type.
#[derive(Debug)]
pub(crate) struct Def {
    pub name: String,
    /// Where the schemas define it: `file.json#/pointer`.
    pub origin: String,
    /// The member whose schema declares it inline, if one does.
    pub member: String,
    /// The schema's description, which only a full release has.
    pub prose: Option<String>,
    pub deprecated: bool,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Id,
    Enum(Vec<String>),
    Struct(Struct),
    Union(Vec<Arm>),
    Alias(Ty),
}

impl Kind {
    /// The types that this one holds directly.
    pub fn children(&self) -> Vec<&Ty> {
        match self {
            Kind::Id | Kind::Enum(_) => Vec::new(),
            Kind::Struct(body) => body.fields.iter().map(|field| &field.ty).collect(),
            Kind::Union(arms) => arms.iter().filter_map(Arm::ty).collect(),
            Kind::Alias(ty) => vec![ty],
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Struct {
    /// Required members with one possible value, which are no field.
    pub tags: Vec<(String, Value)>,
    pub fields: Vec<Field>,
    /// The members that `new` takes, in order.
    pub parameters: Vec<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub name: String,
    pub ty: Ty,
    /// Whether a document that lacks it is refused.
    pub required: bool,
    /// Whether `new` fills it with a fresh idempotency key.
    pub minted: bool,
    /// Whether the protocol's envelope alone declares it.
    pub envelope: bool,
    /// Sentences on its constraints.
    pub facts: String,
    pub prose: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct Arm {
    pub name: String,
    pub payload: Payload,
    pub guard: Guard,
}

impl Arm {
    pub fn ty(&self) -> Option<&Ty> {
        match &self.payload {
            Payload::Typed(ty) => Some(ty),
            Payload::Constant(_) => None,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Payload {
    Typed(Ty),
    Constant(Value),
}

/// What every value of an arm satisfies, and where its schemas are.
#[derive(Clone, Debug)]
pub(crate) struct Guard {
    pub kinds: u8,
    pub tags: Vec<(String, Value)>,
    pub required: Vec<String>,
    /// Members that the arm rules out.
    pub banned: Vec<String>,
    /// The members that it declares, each with the strings that it lists for it or its items.
    pub members: Vec<(String, Vec<String>)>,
    /// Whether it allows no other members.
    pub closed: bool,
    pub schemas: Vec<String>,
}

impl Guard {
    /// Whether one object can have the tags and the required members of both.
    pub fn overlaps(&self, other: &Guard) -> bool {
        let differ = |(key, value): &(String, Value)| {
            let required = self.required.contains(key) || other.required.contains(key);
            required && other.tags.iter().any(|tag| tag.0 == *key && tag.1 != *value)
        };
        self.kinds & other.kinds & kinds::OBJECT != 0 && !self.tags.iter().any(differ)
    }
}

/// Sets of JSON types, as bits.
pub(crate) mod kinds {
    pub const NULL: u8 = 1;
    pub const BOOL: u8 = 2;
    pub const INTEGER: u8 = 4;
    pub const NUMBER: u8 = INTEGER | 8;
    pub const STRING: u8 = 16;
    pub const ARRAY: u8 = 32;
    pub const OBJECT: u8 = 64;
    pub const ANY: u8 = 127;
}

/// Follows aliases to the type that they stand for.
pub(crate) fn unalias(defs: &[Def], ty: &Ty) -> Ty {
    ty.map_named(&|index| target(defs, index))
}

/// Follows aliases to the definition that they stand for.
pub(crate) fn target(defs: &[Def], index: usize) -> usize {
    match defs[index].kind {
        Kind::Alias(Ty::Named(next)) => target(defs, next),
        _ => index,
    }
}

/// The struct that a definition is, or those that its arms are.
pub(crate) fn structs(defs: &[Def], index: usize) -> Vec<usize> {
    let index = target(defs, index);
    let Kind::Union(arms) = &defs[index].kind else { return vec![index] };
    let held = arms.iter().filter_map(|arm| match arm.ty()? {
        Ty::Named(held) => Some(*held),
        _ => None,
    });
    held.flat_map(|held| structs(defs, held)).collect()
}

/// Each field of a definition, after the definition's name.
pub(crate) fn fields(def: &Def) -> impl Iterator<Item = (&str, &Field)> {
    let all = if let Kind::Struct(body) = &def.kind { &body.fields[..] } else { &[] };
    all.iter().map(|field| (&*def.name, field))
}
