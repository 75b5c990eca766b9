//! Structs, with `new`, setters, a reader and a writer.

use super::{Emitter, list, prose, tags};
use crate::ReleaseError;
use crate::model::{Def, Field, Kind, Struct, Ty};

/// The writer has this many bits to note a struct's fields in.
const MOST_FIELDS: usize = 256;

/// Whether a struct is compared field by field. The others are compared through their JSON, which
/// is slower to run and much quicker to compile.
fn is_often_compared(name: &str, fields: usize) -> bool {
    fields <= 3 || name.ends_with("Id") || name.ends_with("Ref")
}

/// How a field is spelt and stored.
pub(super) struct Slot<'a> {
    pub field: &'a Field,
    pub ident: String,
    /// The type without its null.
    pub ty: &'a Ty,
    pub nullable: bool,
    pub boxed: bool,
    /// Whether it is a list of `Shared` items.
    pub shared: bool,
}

impl Slot<'_> {
    /// The spelling of an item of the field's list.
    fn item(&self, item: &Ty, defs: &[Def]) -> String {
        if self.shared { format!("Shared<{}>", item.rust(defs)) } else { item.rust(defs) }
    }

    /// The spelling of the field's value.
    pub fn value(&self, defs: &[Def]) -> String {
        match self.ty {
            Ty::List(item) => format!("Vec<{}>", self.item(item, defs)),
            ty => ty.rust(defs),
        }
    }

    fn rust(&self, defs: &[Def]) -> String {
        let ty = self.value(defs);
        let ty = if self.boxed { format!("Box<{ty}>") } else { ty };
        match (self.field.required, self.nullable) {
            (true, false) => ty,
            (false, true) => format!("Nullable<{ty}>"),
            _ => format!("Option<{ty}>"),
        }
    }

    /// The type of a parameter that fills the field, and the field's value made from `value`.
    fn argument(&self, defs: &[Def], value: &str) -> (String, String) {
        let (parameter, made) = match self.ty {
            Ty::Bool => ("bool".to_owned(), value.to_owned()),
            Ty::List(item) => (
                format!("impl IntoIterator<Item = impl Into<{}>>", self.item(item, defs)),
                format!("list({value})"),
            ),
            Ty::Map(item) => (
                format!(
                    "impl IntoIterator<Item = (impl Into<String>, impl Into<{}>)>",
                    item.rust(defs)
                ),
                format!("map({value})"),
            ),
            ty => (format!("impl Into<{}>", ty.rust(defs)), format!("{value}.into()")),
        };
        let made = if self.boxed { format!("Box::new({made})") } else { made };
        match (self.field.required, self.nullable) {
            (true, false) => (parameter, made),
            (false, true) => (parameter, format!("Nullable::Value({made})")),
            _ => (parameter, format!("Some({made})")),
        }
    }

    /// The same for `new`, where `None` stands for null.
    pub fn parameter(&self, defs: &[Def]) -> (String, String) {
        if !self.nullable {
            return self.argument(defs, &self.ident);
        }
        let boxing = if self.boxed { ".map(Box::new)" } else { "" };
        let made = format!("{}.into(){boxing}", self.ident);
        let made = if self.field.required { made } else { format!("Nullable::from({made})") };
        (format!("impl Into<Option<{}>>", self.value(defs)), made)
    }

    /// The statement of a setter. One call of a shared function compiles faster than an assignment.
    fn setting(&self, made: &str) -> String {
        let shared = match (self.field.required || self.nullable, self.boxed, self.ty) {
            (false, false, Ty::List(_)) => "set_list",
            (true, ..) | (_, _, Ty::List(_) | Ty::Map(_)) => {
                return format!("self.{} = {made}", self.ident);
            }
            (_, true, _) => "set_boxed",
            _ => "set",
        };
        format!("{shared}(&mut self.{}, value)", self.ident)
    }
}

impl<'a> Emitter<'a> {
    pub(super) fn slots(&self, def: &Def, body: &'a Struct) -> Result<Vec<Slot<'a>>, ReleaseError> {
        let slot = |field: &'a Field| {
            let declared = self.declared(def, &field.name)?;
            let (ty, nullable) = match &field.ty {
                Ty::OrNull(ty) => (&**ty, true),
                ty => (ty, false),
            };
            // Every optional object is boxed, whatever its size, so that no bump changes a field's type.
            let object = matches!(self.kind(ty), Some(Kind::Struct(_) | Kind::Union(_)));
            let taken = ["extra", "new"].contains(&declared.ident.as_str());
            let ident = format!("{}{}", declared.ident, if taken { "_" } else { "" });
            Ok(Slot {
                field,
                ident,
                ty,
                nullable,
                boxed: declared.boxed || (object && !field.required),
                shared: self.overrides.is_shared(&def.name, &field.name),
            })
        };
        body.fields.iter().map(slot).collect()
    }

    pub(super) fn structure(
        &self,
        def: &Def,
        body: &'a Struct,
        out: &mut String,
    ) -> Result<(), ReleaseError> {
        let (name, slots) = (&def.name, self.slots(def, body)?);
        if slots.len() > MOST_FIELDS {
            return Err(ReleaseError::new(
                &def.origin,
                format!("it has over {MOST_FIELDS} members"),
            ));
        }
        for (key, value) in &body.tags {
            emit!(out, "///\n/// Always has `\"{key}\": {value}`, which is no field.");
        }
        let by_field = is_often_compared(name, slots.len());
        let derived = if by_field { "Clone, PartialEq" } else { "Clone" };
        emit!(out, "#[derive({derived})]\n#[non_exhaustive]\npub struct {name} {{");
        for slot in &slots {
            let field = slot.field;
            let presence = match (field.required, body.parameters.contains(&field.name)) {
                _ if field.minted => "Required. `new` makes a fresh one; keep it across retries.",
                _ if field.envelope => "Part of the protocol's envelope, which the SDK fills.",
                (true, _) if slot.nullable => "Required; `None` is written as `null`.",
                (true, _) => "Required.",
                (false, true) => "Required, but peers on earlier releases leave it out.",
                (false, false) => "Optional.",
            };
            if let Some(meaning) = self.overrides.meanings.of(name, &field.name) {
                emit!(out, "    /// {meaning}\n    ///");
            }
            let doc = format!(" {presence}{}", field.facts);
            if doc.contains(char::is_control) {
                emit!(out, "    #[doc = {doc:?}]");
            } else {
                emit!(out, "    ///{doc}");
            }
            prose(field.prose.as_deref(), "    ", out);
            emit!(out, "    pub {}: {},", slot.ident, slot.rust(self.defs));
        }
        emit!(
            out,
            "    /// The members that the schema does not declare.\n    pub extra: Extra,\n}}"
        );
        if !by_field {
            emit!(
                out,
                "impl PartialEq for {name} {{ fn eq(&self, other: &Self) -> bool {{ equal([self, other]) }} }}"
            );
        }
        self.constructors(name, body, &slots, out);
        codec(name, body, &slots, out);
        Ok(())
    }

    fn constructors(&self, name: &str, body: &Struct, slots: &[Slot<'_>], out: &mut String) {
        let (mut parameters, mut steps) = (Vec::new(), String::new());
        let named = |name: &String| slots.iter().find(|slot| slot.field.name == *name);
        let required = Vec::from_iter(body.parameters.iter().filter_map(named));
        for slot in &required {
            let (parameter, made) = slot.parameter(self.defs);
            parameters.push(format!("{}: {parameter}", slot.ident));
            steps.push_str(&format!("new.{} = {made}; ", slot.ident));
        }
        let minted = slots.iter().filter(|slot| slot.field.minted);
        let minted =
            String::from_iter(minted.map(|slot| format!("new.{} = fresh_key(); ", slot.ident)));
        steps.push_str(&minted);
        let made = if steps.is_empty() {
            "Self::blank()".into()
        } else {
            format!("let mut new = Self::blank(); {steps}new")
        };
        emit!(out, "impl {name} {{\n    /// Makes one from its required members.");
        emit!(out, "    pub fn new({}) -> Self {{ {made} }}", parameters.join(", "));
        for slot in slots.iter().filter(|slot| !body.parameters.contains(&slot.field.name)) {
            let (ident, key) = (&slot.ident, &slot.field.name);
            let (parameter, made) = slot.argument(self.defs, "value");
            emit!(out, "    /// Sets `{key}`.");
            emit!(
                out,
                "    pub fn {ident}(mut self, value: {parameter}) -> Self {{ {}; self }}",
                slot.setting(&made)
            );
            if slot.nullable && !slot.field.required {
                emit!(out, "    /// Sets `{key}` to `null`.");
                emit!(
                    out,
                    "    pub fn clear_{ident}(mut self) -> Self {{ self.{ident} = Nullable::Null; self }}"
                );
            }
        }
        emit!(out, "}}");
        if parameters.is_empty() {
            emit!(out, "impl Default for {name} {{ fn default() -> Self {{ Self::new() }} }}");
        }
        self.builder(name, &required, &minted, out);
    }
}

/// The reader and the writer, which leave the work to functions that all structs share.
fn codec(name: &str, body: &Struct, slots: &[Slot<'_>], out: &mut String) {
    let each = |spell: &dyn Fn(&Slot<'_>) -> String| list(slots.iter().map(spell));
    let keys = each(&|slot| {
        format!("({:?}, {})", format!(",\"{}\":", slot.field.name), slot.field.required)
    });
    let blanks = each(&|slot| match (slot.field.required, slot.nullable) {
        (true, false) => format!("{}: Codec::blank()", slot.ident),
        (false, true) => format!("{}: Nullable::Absent", slot.ident),
        _ => format!("{}: None", slot.ident),
    });
    let comma = if slots.is_empty() { "" } else { ", " };
    emit!(
        out,
        "impl Shaped for {name} {{ const SHAPE: &Shape = &Shape {{ tags: {}, keys: &[{keys}] }}; }}",
        tags(&body.tags)
    );
    emit!(out, "impl Codec for {name} {{");
    emit!(out, "    fn blank() -> Self {{ Self {{ {blanks}{comma}extra: Extra::new() }} }}");
    emit!(
        out,
        "    fn fill(&mut self, node: Node<'_>, reading: &mut Reading) -> Filled {{ Self::SHAPE.fill(node, reading, &mut [{}], &mut self.extra) }}",
        each(&|slot| format!("&mut self.{}", slot.ident))
    );
    let puts = slots.iter().enumerate().map(|(index, slot)| {
        let put = if slot.field.required { "put" } else { "put_any" };
        format!("{put}(to, {index}, &self.{}); ", slot.ident)
    });
    emit!(
        out,
        "    fn put(&self, out: &mut Out) {{ let to = &mut Self::SHAPE.open(out); {}to.close(&self.extra) }}",
        puts.collect::<String>()
    );
    emit!(out, "}}\ncomposite!({name});");
}
