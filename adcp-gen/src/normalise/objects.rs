//! Objects with declared members.

use serde_json::Value;

use super::layer::{Layer, constant, groups, is_never, own_members};
use super::{Normaliser, Result, Site, keywords};
use crate::model::{Field, Kind, Struct, Ty, kinds};

impl<'a> Normaliser<'a> {
    pub(super) fn object(&mut self, site: &Site<'a>) -> Result<Ty> {
        self.define(site, site.key(kinds::OBJECT), |this, site| this.fields(site).map(Kind::Struct))
    }

    /// The members that `layers` require. The envelope's are the server's to add.
    pub(super) fn required(&self, layers: &[Layer<'a>]) -> Vec<&'a str> {
        let own = layers.iter().filter(|layer| !self.overrides.is_envelope(&layer.path));
        let mut names = Vec::new();
        for name in own.flat_map(Layer::required) {
            names.extend((!names.contains(&name)).then_some(name));
        }
        names
    }

    /// Whether peers on an earlier release may leave out a member that is required now.
    pub(super) fn once_optional(&self, layers: &[Layer<'a>], name: &str) -> bool {
        let listed = &self.overrides.once_optional.entries;
        layers.iter().filter_map(|layer| listed.get(&layer.path)).flatten().any(|old| old == name)
    }

    pub(super) fn fields(&mut self, site: &Site<'a>) -> Result<Struct> {
        let required = self.required(&site.layers);
        let banned = banned(&site.layers);
        let mut layers = site.layers.clone();
        layers.sort_by_key(|layer| self.overrides.is_envelope(&layer.path));
        let conditional = self.conditional(site)?;
        let mut names = Vec::new();
        for (name, _) in layers.iter().chain(&conditional).flat_map(Layer::properties) {
            let dropped = banned.contains(&name) && !required.contains(&name);
            names.extend((!names.contains(&name) && !dropped).then_some(name));
        }

        let mut body = Struct::default();
        for name in names {
            let mut tops = self.declarations(&site.layers, name);
            if tops.is_empty() {
                // Only a condition or some arms declare it, and it is typed if they agree.
                tops = self.declarations(&conditional, name);
                tops.retain(|top| !is_never(top.schema));
                let Some(first) = tops.first().cloned() else { continue };
                let kinds = self.kinds(&self.arm_layers(&first)?, &[])?;
                for top in &tops {
                    if self.kinds(&self.arm_layers(top)?, &[])? != kinds {
                        return Err(top.fault(format!("its type is not that of {}", first.path)));
                    }
                }
                tops.truncate(1);
            }
            let declared = self.flatten(&tops)?;
            let demanded = required.contains(&name);
            let must = demanded && !self.once_optional(&site.layers, name);
            if let Some(value) = constant(&declared).filter(|_| must) {
                body.tags.push((name.to_owned(), value.clone()));
                continue;
            }
            let ty = self.resolve(&tops)?;
            body.fields.push(Field {
                name: name.to_owned(),
                required: must,
                minted: must && name == "idempotency_key" && site.top.name.ends_with("Request"),
                envelope: tops.iter().all(|top| self.overrides.is_envelope(&top.path)),
                facts: keywords::facts(&declared),
                prose: keywords::prose(&declared),
                ty,
            });
        }
        let taken =
            |name: &&str| body.fields.iter().any(|field| field.name == *name && !field.minted);
        body.parameters = required.into_iter().filter(taken).map(str::to_owned).collect();
        Ok(body)
    }

    /// The schemas that apply only at times, and declare members that no other does.
    fn conditional(&self, site: &Site<'a>) -> Result<Vec<Layer<'a>>> {
        let mut found: Vec<Layer<'a>> = Vec::new();
        let mut pending = sometimes(&site.layers, &site.settled);
        while !pending.is_empty() {
            let mut layers = self.flatten(&pending)?;
            layers.retain(|layer| found.iter().all(|seen| seen.path != layer.path));
            pending = sometimes(&layers, &[]);
            found.extend(layers);
        }
        let known = own_members(&site.layers);
        found.retain(|layer| layer.properties().any(|(name, _)| !known.contains(name)));
        Ok(found)
    }
}

/// The arms and the branches of conditions in `layers`.
fn sometimes<'a>(layers: &[Layer<'a>], settled: &[String]) -> Vec<Layer<'a>> {
    let arms = groups(layers, settled).into_iter().flat_map(|group| group.arms);
    let branches = layers.iter().flat_map(|layer| {
        ["then", "else"].map(|keyword| Some(layer.below(keyword, layer.schema.get(keyword)?)))
    });
    arms.chain(branches.flatten()).collect()
}

/// The members that `layers` rule out whatever else is present.
pub(super) fn banned<'a>(layers: &[Layer<'a>]) -> Vec<&'a str> {
    let mut names = Vec::new();
    for layer in layers {
        names.extend(
            layer.properties().filter(|(_, schema)| is_never(schema)).map(|(name, _)| name),
        );
        let not = &layer.schema["not"];
        let each = not["anyOf"].as_array().filter(|_| is_single(not));
        for case in each.map_or(std::slice::from_ref(not), Vec::as_slice) {
            if let Some([Value::String(name)]) = case["required"].as_array().map(Vec::as_slice)
                && is_single(case)
            {
                names.push(name);
            }
        }
    }
    names
}

fn is_single(schema: &Value) -> bool {
    let constraints = |keywords: &serde_json::Map<String, Value>| {
        keywords.keys().filter(|keyword| !adcp_schemas::is_annotation(keyword)).count()
    };
    schema.as_object().is_some_and(|keywords| constraints(keywords) == 1)
}
