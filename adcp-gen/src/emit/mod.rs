//! Writes the Rust source: one declaration after another, readable without a formatter.

/// Appends a formatted line to a `String`.
macro_rules! emit {
    ($out:expr, $($format:tt)*) => {{
        $out.push_str(&format!($($format)*));
        $out.push('\n');
    }};
}

mod builders;
mod declare;
mod enums;
mod structs;
pub(crate) mod tools;
mod unions;

use heck::ToSnakeCase;
use serde_json::Value;

use self::declare::{Declarations, Member};
use crate::model::{Def, Kind, Ty, target, unalias};
use crate::overrides::Overrides;
use crate::{Release, ReleaseError};

struct Emitter<'a> {
    defs: &'a [Def],
    declarations: Declarations,
    release: &'a Release,
    overrides: &'a Overrides,
    /// The definitions that some `OneOrMany` holds.
    repeated: Vec<Ty>,
    /// The chosen definitions that are named as statuses.
    statuses: Vec<&'a Def>,
}

/// The source of the `chosen` definitions.
pub(crate) fn types(
    defs: &[Def],
    chosen: &[usize],
    release: &Release,
    overrides: &Overrides,
) -> Result<String, ReleaseError> {
    let held = chosen.iter().flat_map(|&index| defs[index].kind.children());
    let repeated = held.filter(|ty| ty.rust(defs).contains("OneOrMany<"));
    let repeated = repeated.map(|ty| unalias(defs, ty.leaf())).collect();
    let declarations = declare::declare(defs, chosen)?;
    let statuses = chosen.iter().map(|&index| &defs[index]);
    let statuses = statuses.filter(|def| def.name.ends_with(enums::STATUS)).collect();
    let emitter = Emitter { defs, declarations, release, overrides, repeated, statuses };
    let mut out = String::new();
    for &index in chosen {
        let def = &defs[index];
        emitter.heading(def, &mut out);
        match &def.kind {
            Kind::Id => emit!(
                out,
                "#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]\npub struct {0}(Arc<str>);\nid!({0});",
                def.name
            ),
            Kind::Alias(ty) => emit!(out, "pub type {} = {};", def.name, ty.rust(defs)),
            Kind::Enum(values) => emitter.enumeration(def, values, &mut out)?,
            Kind::Struct(body) => emitter.structure(def, body, &mut out)?,
            Kind::Union(arms) => emitter.union(index, arms, &mut out)?,
        }
        out.push('\n');
    }
    Ok(out)
}

impl Emitter<'_> {
    /// A type's documentation.
    fn heading(&self, def: &Def, out: &mut String) {
        let (file, pointer) = def.origin.split_once('#').unwrap_or_default();
        let words = def.name.to_snake_case().replace('_', " ");
        match (self.overrides.lines.types.get(&def.name), &def.kind) {
            (Some(line), _) => emit!(out, "/// {line}"),
            (None, Kind::Id) => {
                emit!(out, "/// A {words}, which no other kind of id can stand in for.")
            }
            (None, _) if def.member.is_empty() => emit!(out, "/// The protocol's {words}."),
            (None, _) => emit!(out, "/// The {words}, found under `{}`.", def.member),
        }
        prose(def.prose.as_deref(), "", out);
        if def.deprecated {
            emit!(out, "///\n/// **Deprecated** in the protocol.");
        }
        if !matches!(def.kind, Kind::Id) {
            let at = if pointer.is_empty() { String::new() } else { format!(" at `{pointer}`") };
            let url =
                format!("https://adcontextprotocol.org/schemas/{}/{file}", self.release.version());
            emit!(out, "///\n/// Schema: [`{file}`]({url}){at}.");
        }
        for former in self.overrides.former_names(&def.name) {
            emit!(out, "#[doc(alias = {former:?})]");
        }
    }

    /// How typify declares the member or variant `name` of `def`.
    fn declared(&self, def: &Def, name: &str) -> Result<&Member, ReleaseError> {
        let found = self.declarations.get(&def.name).and_then(|members| members.get(name));
        found.ok_or_else(|| {
            ReleaseError::new(
                &def.origin,
                format!("typify did not declare `{name}` in `{}`", def.name),
            )
        })
    }

    /// What a named type is, behind any alias.
    fn kind(&self, ty: &Ty) -> Option<&Kind> {
        match ty {
            Ty::Named(index) => Some(&self.defs[target(self.defs, *index)].kind),
            _ => None,
        }
    }
}

/// A full release's description, as a paragraph in which nothing is markup.
fn prose(text: Option<&str>, indent: &str, out: &mut String) {
    let Some(text) = text else { return };
    let mut line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    for special in ["\\", "<", "[", "~~~", "```"] {
        line = line.replace(special, &format!("\\{special}"));
    }
    emit!(out, "{indent}///\n{indent}#[doc = {:?}]", format!(" {line}"));
}

/// A constant as the runtime's `Constant`.
fn constant(value: &Value) -> String {
    match value {
        Value::String(text) => format!("Constant::Text({text:?})"),
        other => format!("Constant::Json({:?})", other.to_string()),
    }
}

/// Tags as a slice of the runtime's `(&str, Constant)`.
fn tags(tags: &[(String, Value)]) -> String {
    let tags = tags.iter().map(|(key, value)| format!("({key:?}, {})", constant(value)));
    format!("&[{}]", list(tags))
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}
