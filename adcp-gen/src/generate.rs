//! The whole generation: from a release to the source of `adcp-types`.

use std::collections::BTreeSet;

use crate::catalogue::{Catalogue, Tool};
use crate::emit::{self, tools::Signature};
use crate::model::{Def, Kind, Ty, target};
use crate::normalise::Normaliser;
use crate::normalise::names::Names;
use crate::overrides::Overrides;
use crate::{Release, ReleaseError};

/// The Rust source for a release.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Generated {
    /// The wire types.
    pub types: String,
    /// The tool table, the tools' markers and the macros that list them.
    pub tools: String,
}

/// Generates the types of the domains that `features` name, such as `media-buy`.
///
/// The same release and features always give the same text, and a type has the same name whatever
/// the features.
///
/// # Errors
///
/// A schema that the generator cannot turn into a type is an error that names its file and pointer.
pub fn generate(release: &Release, features: &[&str]) -> Result<Generated, ReleaseError> {
    let overrides = Overrides::load()?;
    let Model { catalogue, defs, signatures, roots } = Model::read(release, &overrides)?;
    let enabled = roots.into_iter().filter(|(domain, _)| catalogue.is_enabled(domain, features));
    let chosen = reachable(&defs, enabled.map(|(_, root)| root).collect());
    let mut tools =
        emit::tools::table(release, &catalogue, &defs, &signatures, features, &overrides.meanings);
    emit::tools::files(&defs, &chosen, &mut tools);
    Ok(Generated { types: emit::types(&defs, &chosen, release, &overrides)?, tools })
}

/// The tools and the types of a release, in every domain.
pub(crate) struct Model<'a> {
    pub catalogue: Catalogue<'a>,
    pub defs: Vec<Def>,
    /// One for each tool.
    pub signatures: Vec<Signature>,
    /// The definitions that a domain needs, each after that domain's name.
    roots: Vec<(String, usize)>,
}

impl<'a> Model<'a> {
    pub fn read(release: &'a Release, overrides: &'a Overrides) -> Result<Self, ReleaseError> {
        let catalogue = Catalogue::read(release, overrides)?;
        let mut normaliser =
            Normaliser::new(release, overrides, names(release, overrides, &catalogue));
        let (mut roots, mut signatures) = (Vec::new(), Vec::new());
        for tool in &catalogue.tools {
            let (signature, documents) = signature(&mut normaliser, tool)?;
            roots.extend(documents.into_iter().map(|root| (tool.domain.clone(), root)));
            signatures.push(signature);
        }
        for (domain, prefixes) in &overrides.documents.entries {
            let listed = |file: &&String| prefixes.iter().any(|prefix| file.starts_with(prefix));
            for file in release.files.keys().filter(listed) {
                roots.push((domain.clone(), normaliser.document(file)?));
            }
        }
        Ok(Model { catalogue, defs: normaliser.finish(), signatures, roots })
    }
}

/// Names the files. The tools' schemas choose first, then `core/`, then the rest.
fn names<'a>(release: &Release, overrides: &'a Overrides, catalogue: &Catalogue<'_>) -> Names<'a> {
    let of_tools: BTreeSet<_> = catalogue.tools.iter().flat_map(Tool::schemas).collect();
    let mut files: Vec<_> = release.files.keys().collect();
    files.sort_by_key(|file| (!of_tools.contains(file), !file.starts_with("core/")));
    Names::new(overrides, files.into_iter().map(String::as_str), catalogue.reserved())
}

/// Types a tool's schemas, and lists the definitions that it needs.
fn signature(
    normaliser: &mut Normaliser<'_>,
    tool: &Tool,
) -> Result<(Signature, Vec<usize>), ReleaseError> {
    let documents = tool.schemas().map(|file| normaliser.document(file));
    let mut documents = documents.collect::<Result<Vec<_>, _>>()?;
    let mut alias = |suffix: &str, index: usize, file: &str| {
        normaliser.alias(&(tool.marker() + suffix), Ty::Named(index), &format!("{file}#"))
    };
    let request = alias("Request", documents[0], &tool.request_schema);
    let response = alias("Response", documents[1], &tool.response_schema);

    let defs = normaliser.defs();
    let arms = match &defs[target(defs, response)].kind {
        Kind::Union(arms) => arms.as_slice(),
        _ => &[],
    };
    let deferrable = arms.iter().any(|arm| arm.name == "Submitted")
        || tool.async_response_schemas.iter().any(|file| file.ends_with("-submitted.json"));
    let output = match arms.iter().find(|arm| arm.name == "Success").and_then(|arm| arm.ty()) {
        Some(success) => {
            let (success, origin) = (success.clone(), format!("{}#", tool.response_schema));
            normaliser.alias(&(tool.marker() + "Success"), success, &origin)
        }
        None => response,
    };
    documents.extend([request, response, output]);
    Ok((Signature { request, response, output, deferrable }, documents))
}

/// The definitions that `pending` hold at any depth, in the order of their names.
pub(crate) fn reachable(defs: &[Def], mut pending: Vec<usize>) -> Vec<usize> {
    let mut found = BTreeSet::new();
    while let Some(index) = pending.pop() {
        if found.insert(index) {
            pending.extend(defs[index].kind.children().into_iter().filter_map(
                |ty| match ty.leaf() {
                    Ty::Named(child) => Some(*child),
                    _ => None,
                },
            ));
        }
    }
    let mut found: Vec<_> = found.into_iter().collect();
    found.sort_by_key(|&index| &defs[index].name);
    found
}
