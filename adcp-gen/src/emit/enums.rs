//! Open enums of strings.

use super::{Emitter, declare, list};
use crate::ReleaseError;
use crate::model::{Def, Kind};

/// An enum whose name ends so converts from each other such enum whose values it has all of.
pub(super) const STATUS: &str = "Status";

/// With fewer values than this, such an overlap is chance.
const FEWEST_STATUSES: usize = 4;

impl Emitter<'_> {
    pub(super) fn enumeration(
        &self,
        def: &Def,
        values: &[String],
        out: &mut String,
    ) -> Result<(), ReleaseError> {
        let name = &def.name;
        let mut variants = Vec::new();
        emit!(out, "#[derive(Clone)]\n#[non_exhaustive]\npub enum {name} {{");
        for (value, label) in values.iter().zip(declare::labels(values)) {
            let variant = &self.declared(def, &label)?.ident;
            emit!(out, "    #[doc = {:?}]\n    {variant},", format!(" `{value}`"));
            variants.push((variant, value));
        }
        emit!(out, "    /// A value that this release of the protocol does not list.");
        emit!(out, "    Unrecognized(String),\n}}");
        let texts =
            list(variants.iter().map(|(variant, value)| format!("Self::{variant} => {value:?}")));
        let parsed =
            list(variants.iter().map(|(variant, value)| format!("{value:?} => Self::{variant}")));
        emit!(out, "impl {name} {{\n    /// The value as the wire spells it.");
        emit!(
            out,
            "    pub fn as_str(&self) -> &str {{ match self {{ {texts}, Self::Unrecognized(text) => text }} }}\n}}"
        );
        emit!(out, "impl From<&str> for {name} {{");
        emit!(
            out,
            "    fn from(text: &str) -> Self {{ match text {{ {parsed}, _ => Self::Unrecognized(String::from(text)) }} }}\n}}"
        );
        emit!(out, "open_enum!({name});");
        for twin in self.statuses.iter().filter(|own| own.name != *name && name.ends_with(STATUS)) {
            if let Kind::Enum(theirs) = &twin.kind
                && theirs.len() >= FEWEST_STATUSES
                && theirs.iter().all(|own| values.contains(own))
            {
                let other = &twin.name;
                emit!(
                    out,
                    "impl From<{other}> for {name} {{ fn from(status: {other}) -> Self {{ status.as_str().into() }} }}"
                );
            }
        }
        Ok(())
    }
}
