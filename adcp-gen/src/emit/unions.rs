//! Unions, with conversions from their arms and getters for what the arms share.

use super::structs::Slot;
use super::{Emitter, constant, list, tags};
use crate::ReleaseError;
use crate::model::{Arm, Def, Kind, Payload, Ty, kinds, target, unalias};

/// An arm, as typify declares it.
struct Variant<'a> {
    arm: &'a Arm,
    ident: &'a str,
    boxed: bool,
}

impl<'a> Emitter<'a> {
    pub(super) fn union(
        &self,
        index: usize,
        arms: &[Arm],
        out: &mut String,
    ) -> Result<(), ReleaseError> {
        let def = &self.defs[index];
        let name = &def.name;
        let mut variants = Vec::new();
        emit!(out, "#[derive(Clone, PartialEq)]\n#[non_exhaustive]\npub enum {name} {{");
        for arm in arms {
            let declared = self.declared(def, &arm.name)?;
            let ident = declared.ident.as_str();
            match &arm.payload {
                Payload::Constant(value) => emit!(out, "    /// `{value}`\n    {ident},"),
                Payload::Typed(ty) => {
                    let held = ty.rust(self.defs);
                    let held = if declared.boxed { format!("Box<{held}>") } else { held };
                    emit!(out, "    /// {}\n    {ident}({held}),", describe(arm));
                }
            }
            variants.push(Variant { arm, ident, boxed: declared.boxed });
        }
        emit!(out, "    /// A value that fits no arm of this release of the protocol.");
        emit!(out, "    Unrecognized(Value),\n}}");
        self.getters(def, &variants, out)?;
        self.conversions(index, &variants, out);
        codec(name, &variants, out);
        Ok(())
    }

    /// A getter for each tag and each member that every arm has alike.
    fn getters(
        &self,
        def: &Def,
        variants: &[Variant<'_>],
        out: &mut String,
    ) -> Result<(), ReleaseError> {
        let mut arms = Vec::new();
        for variant in variants {
            let Some(Ty::Named(index)) = variant.arm.ty() else { return Ok(()) };
            let held = &self.defs[target(self.defs, *index)];
            let Kind::Struct(body) = &held.kind else { return Ok(()) };
            arms.push((variant.ident, body, self.slots(held, body)?));
        }
        let Some((_, first, slots)) = arms.first() else { return Ok(()) };
        emit!(out, "impl {} {{", def.name);
        for (key, _) in &first.tags {
            let cases = arms.iter().map(|(ident, body, _)| {
                let (_, value) = body.tags.iter().find(|tag| tag.0 == *key)?;
                Some(format!("Self::{ident}(_) => Some({:?})", value.as_str()?))
            });
            let plain = key.chars().all(|letter| letter.is_ascii_lowercase() || letter == '_');
            if let Some(cases) = cases.collect::<Option<Vec<_>>>().filter(|_| plain) {
                let keyword = syn::parse_str::<syn::Ident>(key).is_err();
                emit!(out, "    /// The `{key}`, also of an unrecognized arm.");
                emit!(
                    out,
                    "    pub fn {key}{}(&self) -> Option<&str> {{ match self {{ {}, Self::Unrecognized(value) => value[{key:?}].as_str() }} }}",
                    if keyword { "_" } else { "" },
                    cases.join(", ")
                );
            }
        }
        for slot in slots.iter().filter(|slot| !slot.field.envelope) {
            let alike = |other: &&Slot<'_>| {
                other.ident == slot.ident
                    && unalias(self.defs, other.ty) == unalias(self.defs, slot.ty)
            };
            let cases = arms.iter().map(|(ident, _, slots)| {
                Some(format!("Self::{ident}(arm) => {}", borrow(slots.iter().find(alike)?)))
            });
            if let Some(cases) = cases.collect::<Option<Vec<_>>>() {
                emit!(out, "    /// The `{}` of whichever known arm this is.", slot.field.name);
                emit!(
                    out,
                    "    pub fn {}(&self) -> Option<&{}> {{ match self {{ {}, Self::Unrecognized(_) => None }} }}",
                    slot.ident,
                    slot.value(self.defs),
                    cases.join(", ")
                );
            }
        }
        emit!(out, "}}");
        Ok(())
    }

    fn conversions(&self, index: usize, variants: &[Variant<'_>], out: &mut String) {
        let name = &self.defs[index].name;
        let held = |variant: &Variant<'_>| variant.arm.ty().map(|ty| unalias(self.defs, ty));
        for variant in variants {
            let (Some(ty), ident) = (held(variant), variant.ident) else { continue };
            if variants.iter().filter(|other| held(other).as_ref() == Some(&ty)).count() > 1 {
                continue;
            }
            let rust = ty.rust(self.defs);
            let made =
                format!("{name}::{ident}({})", if variant.boxed { "Box::new(arm)" } else { "arm" });
            if ty != Ty::Text && ty != Ty::Json {
                emit!(
                    out,
                    "impl From<{rust}> for {name} {{ fn from(arm: {rust}) -> Self {{ {made} }} }}"
                );
                if self.repeated.contains(&Ty::Named(index)) {
                    emit!(
                        out,
                        "impl From<{rust}> for OneOrMany<{name}> {{ fn from(arm: {rust}) -> Self {{ Self::One({made}) }} }}"
                    );
                }
            }
            if ty == Ty::DateTime {
                emit!(
                    out,
                    "impl From<jiff::Timestamp> for {name} {{ fn from(time: jiff::Timestamp) -> Self {{ Self::{ident}(time.into()) }} }}"
                );
            }
        }
        let mut texts = variants.iter().filter(|variant| {
            held(variant).is_some_and(|ty| {
                matches!(ty, Ty::Text | Ty::Url | Ty::DateTime | Ty::Date)
                    || matches!(self.kind(&ty), Some(Kind::Enum(_) | Kind::Id))
            })
        });
        if let (Some(text), None) = (texts.next(), texts.next()) {
            let constants = variants.iter().filter_map(|variant| match &variant.arm.payload {
                Payload::Constant(value) => {
                    Some(format!("{:?} => Self::{}, ", value.as_str()?, variant.ident))
                }
                Payload::Typed(_) => None,
            });
            let (constants, ident) = (constants.collect::<String>(), text.ident);
            emit!(
                out,
                "impl From<&str> for {name} {{ fn from(text: &str) -> Self {{ match text {{ {constants}_ => Self::{ident}(text.into()) }} }} }}"
            );
            emit!(
                out,
                "impl From<String> for {name} {{ fn from(text: String) -> Self {{ Self::from(text.as_str()) }} }}"
            );
        }
    }
}

/// An `Option<&T>` of a field of `arm`.
fn borrow(slot: &Slot<'_>) -> String {
    let ident = &slot.ident;
    match (slot.field.required, slot.nullable, slot.boxed) {
        (true, false, _) => format!("Some(&arm.{ident})"),
        (false, true, true) => format!("arm.{ident}.value().map(|boxed| &**boxed)"),
        (false, true, false) => format!("arm.{ident}.value()"),
        (_, _, true) => format!("arm.{ident}.as_deref()"),
        (_, _, false) => format!("arm.{ident}.as_ref()"),
    }
}

fn describe(arm: &Arm) -> String {
    let guard = &arm.guard;
    if !guard.tags.is_empty() {
        format!(
            "Has {}.",
            list(guard.tags.iter().map(|(key, value)| format!("`\"{key}\": {value}`")))
        )
    } else if !guard.required.is_empty() {
        format!("Has {}.", list(guard.required.iter().map(|key| format!("`{key}`"))))
    } else {
        format!("Is a JSON {}.", kind_names(guard.kinds).join(" or ").to_lowercase())
    }
}

/// The runtime's names for a set of JSON types.
fn kind_names(allowed: u8) -> Vec<&'static str> {
    let names = [
        (kinds::BOOL, "Bool"),
        (kinds::NUMBER, "Number"),
        (kinds::STRING, "String"),
        (kinds::ARRAY, "Array"),
        (kinds::OBJECT, "Object"),
    ];
    names.into_iter().filter(|(kind, _)| allowed & kind != 0).map(|(_, name)| name).collect()
}

fn codec(name: &str, variants: &[Variant<'_>], out: &mut String) {
    let (mut reads, mut writes) = (String::new(), String::new());
    emit!(out, "impl {name} {{\n    const ARMS: &[Arm] = &[");
    for (index, Variant { arm, ident, .. }) in variants.iter().enumerate() {
        let is = match &arm.payload {
            Payload::Constant(value) => {
                reads.push_str(&format!("Some({index}) => Self::{ident}, "));
                writes.push_str(&format!("Self::{ident} => &{}, ", constant(value)));
                format!("Some({})", constant(value))
            }
            Payload::Typed(_) => {
                reads.push_str(&format!("Some({index}) => Self::{ident}(Codec::blank()), "));
                writes.push_str(&format!("Self::{ident}(arm) => arm, "));
                "None".to_owned()
            }
        };
        let guard = &arm.guard;
        let contested =
            variants.iter().any(|other| other.ident != *ident && guard.overlaps(&other.arm.guard));
        let members = guard.members.iter().filter(|_| contested);
        let kinds = list(kind_names(guard.kinds).into_iter().map(|kind| format!("Kind::{kind}")));
        emit!(
            out,
            "        Arm {{ kinds: &[{kinds}], is: {is}, tags: {}, required: &{:?}, banned: &{:?}, members: &[{}], closed: {}, schemas: &{:?} }},",
            tags(&guard.tags),
            guard.required,
            guard.banned,
            list(members.map(|(key, listed)| format!("({key:?}, &{listed:?})"))),
            guard.closed && contested,
            guard.schemas
        );
    }
    let typed = variants.iter().filter(|variant| variant.arm.ty().is_some());
    let fills: String =
        typed.map(|variant| format!("Self::{}(arm) => arm, ", variant.ident)).collect();
    let constants = if variants.iter().all(|variant| variant.arm.ty().is_some()) {
        ""
    } else {
        ", _ => return Ok(())"
    };
    emit!(out, "    ];\n}}\nimpl Codec for {name} {{");
    emit!(out, "    fn blank() -> Self {{ Self::Unrecognized(Value::Null) }}");
    emit!(out, "    fn fill(&mut self, node: Node<'_>, reading: &mut Reading) -> Filled {{");
    emit!(
        out,
        "        let (chosen, doubtful) = choose(Self::ARMS, node, reading);\n        *self = match chosen {{ {reads}_ => Self::blank() }};"
    );
    emit!(
        out,
        "        let arm: &mut dyn Codec = match self {{ {fills}Self::Unrecognized(arm) => arm{constants} }};"
    );
    emit!(
        out,
        "        match arm.fill(node, reading) {{ Err(_) if doubtful => Ok(*self = Self::Unrecognized(node.to_value())), filled => filled }}\n    }}"
    );
    emit!(
        out,
        "    fn put(&self, out: &mut Out) {{ let arm: &dyn Codec = match self {{ {writes}Self::Unrecognized(arm) => arm }}; arm.put(out) }}"
    );
    emit!(out, "}}\ncomposite!({name});");
}
