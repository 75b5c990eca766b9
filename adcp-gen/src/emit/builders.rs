//! A builder for each struct whose `new` has too many arguments to tell apart.

use super::structs::Slot;
use super::{Emitter, list};

/// The fewest arguments of `new` for which a struct gets a builder.
const MANY: usize = 5;

impl Emitter<'_> {
    /// The builder has a flag for each of the `required` fields, so `build` compiles only once all are set.
    /// That runs the statements `minted` on the value `new`.
    pub(super) fn builder(
        &self,
        name: &str,
        required: &[&Slot<'_>],
        minted: &str,
        out: &mut String,
    ) {
        if required.len() < MANY {
            return;
        }
        let flag =
            |slot: &Slot<'_>| format!("HAS_{}", slot.field.name.to_uppercase().replace('$', ""));
        let flags =
            |spell: &dyn Fn(&Slot<'_>) -> String| list(required.iter().map(|own| spell(own)));
        let declared = flags(&|slot| format!("const {}: bool", flag(slot)));
        let names = flags(&|slot| format!("`{}`", slot.field.name));
        emit!(
            out,
            "/// Makes a [`{name}`] from its required fields, by name. Each flag says whether one is set: {names}."
        );
        emit!(out, "#[must_use]\npub struct {name}Builder<{declared}>({name});");
        emit!(
            out,
            "impl {name} {{\n    /// Like [`new`](Self::new), with a setter for each argument. `build` compiles once all are set."
        );
        emit!(
            out,
            "    pub fn builder() -> {name}Builder<{}> {{ {name}Builder(Self::blank()) }}\n}}",
            flags(&|_| "false".into())
        );
        emit!(out, "impl<{declared}> {name}Builder<{}> {{", flags(&flag));
        for slot in required {
            let (ident, (parameter, made)) = (&slot.ident, slot.parameter(self.defs));
            let after = flags(&|own| if own.ident == *ident { "true".into() } else { flag(own) });
            emit!(out, "    /// Sets `{}`.", slot.field.name);
            emit!(
                out,
                "    pub fn {ident}(mut self, {ident}: {parameter}) -> {name}Builder<{after}> {{ self.0.{ident} = {made}; {name}Builder(self.0) }}"
            );
        }
        emit!(out, "}}");
        let all = flags(&|_| "true".into());
        let made = if minted.is_empty() {
            "self.0".into()
        } else {
            format!("let mut new = self.0; {minted}new")
        };
        emit!(
            out,
            "impl {name}Builder<{all}> {{\n    /// The value, whose optional fields can then be set."
        );
        emit!(out, "    pub fn build(self) -> {name} {{ {made} }}\n}}");
    }
}
