//! The tool table, the tools' markers and the macros that list them.

use std::collections::BTreeMap;

use crate::Release;
use crate::catalogue::{Catalogue, Tool};
use crate::meanings::Meanings;
use crate::model::{Def, Field, Kind, fields, structs, target};
use crate::normalise::names::pascal;

/// The definitions of a tool's types.
pub(crate) struct Signature {
    pub request: usize,
    pub response: usize,
    pub output: usize,
    pub deferrable: bool,
}

pub(crate) fn table(
    release: &Release,
    catalogue: &Catalogue<'_>,
    defs: &[Def],
    signatures: &[Signature],
    features: &[&str],
    meanings: &Meanings,
) -> String {
    let mut out = String::new();
    emit!(out, "/// The release of the protocol that these types were generated from.");
    emit!(out, "pub const SPEC_VERSION: &str = {:?};\n", release.version());
    emit!(
        out,
        "/// Every tool of the protocol, whatever the features, in the order of their names."
    );
    emit!(out, "pub static TOOLS: &[ToolInfo] = TABLE;\nconst TABLE: &[ToolInfo] = &[");
    for (index, (tool, signature)) in catalogue.tools.iter().zip(signatures).enumerate() {
        info(index, tool, signature, defs, meanings, &mut out);
    }
    emit!(out, "];\n\npub(crate) const RECOVERIES: &[(&str, &str)] = &[");
    for (code, entry) in release.manifest["error_codes"].as_object().into_iter().flatten() {
        if let Some(recovery) = entry["recovery"].as_str() {
            emit!(out, "    ({code:?}, {recovery:?}),");
        }
    }
    emit!(out, "];\n\n/// A marker for each tool of the enabled domains.\npub mod tools {{");
    for (index, (tool, signature)) in catalogue.tools.iter().zip(signatures).enumerate() {
        if catalogue.is_enabled(&tool.domain, features) {
            marker(index, tool, signature, defs, &mut out);
        }
    }
    emit!(out, "}}\n");
    macros(catalogue, features, &mut out);
    out
}

fn summary(tool: &Tool) -> String {
    tool.summary.clone().unwrap_or_else(|| format!("The AdCP task {}.", tool.name))
}

/// The member `name` of a struct, or of the first arm of a union that has it.
fn field<'a>(defs: &'a [Def], index: usize, name: &str) -> Option<&'a Field> {
    let all = structs(defs, index).into_iter().flat_map(|held| fields(&defs[held]));
    all.map(|(_, field)| field).find(|field| field.name == name)
}

fn info(
    index: usize,
    tool: &Tool,
    signature: &Signature,
    defs: &[Def],
    meanings: &Meanings,
    out: &mut String,
) {
    let need = |name, absent| match field(defs, signature.request, name) {
        Some(field) if field.required => "Required",
        Some(_) => "Optional",
        None => absent,
    };
    // Manifests before 3.2 do not state it.
    let idempotency =
        tool.idempotency_requirement.as_deref().unwrap_or(need("idempotency_key", "None"));
    emit!(
        out,
        "    ToolInfo {{ index: {index}, name: {:?}, domain: {:?}, summary: {:?}, inputs: &{:?}, request_schema: {:?}, \
         response_schema: {:?}, async_schemas: &{:?}, mutating: {}, idempotency: Idempotency::{}, \
         account: AccountField::{}, deferrable: {}, has_sandbox_flag: {}, deprecated_in: {:?} }},",
        tool.name,
        tool.domain,
        summary(tool),
        Vec::from_iter(meanings.of_request(defs, signature.request)),
        tool.request_schema,
        tool.response_schema,
        tool.async_response_schemas,
        tool.mutating,
        pascal(idempotency),
        need("account", "Absent"),
        signature.deferrable,
        field(defs, signature.output, "sandbox").is_some(),
        tool.deprecated_in
    );
}

fn marker(index: usize, tool: &Tool, signature: &Signature, defs: &[Def], out: &mut String) {
    let marker = tool.marker();
    emit!(out, "    #[doc = {:?}]", format!(" `{}`: {}", tool.name, summary(tool)));
    emit!(out, "    #[derive(Clone, Copy, Debug)]\n    pub struct {marker};");
    emit!(out, "    impl crate::Tool for {marker} {{");
    for (role, def) in [
        ("Request", signature.request),
        ("Response", signature.response),
        ("Output", signature.output),
    ] {
        emit!(out, "        type {role} = crate::{};", defs[def].name);
    }
    emit!(out, "        const INFO: &'static crate::ToolInfo = &super::TABLE[{index}];\n    }}");
    if signature.deferrable {
        emit!(out, "    impl crate::Deferrable for {marker} {{}}");
    }
}

fn macros(catalogue: &Catalogue<'_>, features: &[&str], out: &mut String) {
    let mut domains: BTreeMap<&str, Vec<&Tool>> = BTreeMap::new();
    for tool in catalogue.tools.iter().filter(|tool| catalogue.is_enabled(&tool.domain, features)) {
        domains.entry(&tool.domain).or_default().push(tool);
    }
    open_macro("for_each_tool", "Trait \"domain\" { Marker method Request \"summary\"; ... }", out);
    for (domain, tools) in &domains {
        emit!(out, "        {} {domain:?} {{", catalogue.trait_name(domain));
        for tool in tools {
            emit!(
                out,
                "            {0} {1} {0}Request {2:?};",
                tool.marker(),
                tool.name,
                summary(tool)
            );
        }
        emit!(out, "        }}");
    }
    emit!(out, "    }} }};\n}}\n");

    open_macro("for_each_specialism", "Marker \"name\" \"domain\" [Tool ...]", out);
    let enabled = |name: &String| domains.values().flatten().any(|tool| tool.name == *name);
    for specialism in &catalogue.specialisms {
        if catalogue.is_enabled(&specialism.domain, features)
            && specialism.tools.iter().all(enabled)
        {
            let tools: Vec<_> = specialism.tools.iter().map(|tool| pascal(tool)).collect();
            let (name, domain) = (&specialism.name, &specialism.domain);
            emit!(out, "        {} {name:?} {domain:?} [{}]", pascal(name), tools.join(" "));
        }
    }
    emit!(out, "    }} }};\n}}");
}

/// The macro that lists the types which stand for a whole schema file.
pub(crate) fn files(defs: &[Def], chosen: &[usize], out: &mut String) {
    open_macro("for_each_schema", "Type \"file.json\"", out);
    for &index in chosen {
        let def = &defs[index];
        let named = !matches!(defs[target(defs, index)].kind, Kind::Alias(_) | Kind::Id);
        if let Some(file) =
            def.origin.strip_suffix('#').filter(|_| named && !def.name.ends_with("Success"))
        {
            emit!(out, "        {} {file:?}", def.name);
        }
    }
    emit!(out, "    }} }};\n}}");
}

fn open_macro(name: &str, row: &str, out: &mut String) {
    emit!(
        out,
        "/// Calls a macro with the table of the enabled domains, after any `[tokens]` that follow its name."
    );
    emit!(out, "///\n/// Each row is `{row}`.\n#[macro_export]\nmacro_rules! {name} {{");
    emit!(out, "    ($callback:ident $([$($extra:tt)*])?) => {{ $callback! {{ $([$($extra)*])?");
}
