//! Unions whose arms differ in shape. Those that differ only in what they require are structs.

use serde_json::Value;

use super::layer::{Group, Layer, constant, groups, own_members};
use super::{Normaliser, Result, Site, variants};
use crate::model::{Arm, Guard, Kind, Payload, Ty, kinds};

/// One arm before it has a name and a type.
pub(super) struct Draft<'a> {
    /// The arm's schemas together with those that all arms share.
    pub site: Site<'a>,
    pub guard: Guard,
    /// The schema that the arm refers to, when that gives its whole shape.
    pub whole: Option<Layer<'a>>,
}

impl<'a> Normaliser<'a> {
    /// The first union of `site` that needs a Rust enum.
    pub(super) fn shaping_group(&self, site: &Site<'a>) -> Result<Option<Group<'a>>> {
        let shared = own_members(&site.layers);
        let answer = variants::is_answer(&site.top);
        for group in groups(&site.layers, &site.settled) {
            for arm in &group.arms {
                let layers = self.arm_layers(arm)?;
                let adds = !self.members(&layers)?.is_subset(&shared);
                let shapes = if shared.is_empty() {
                    let typed = |layer: &Layer<'_>| layer.has("type") || layer.has("const");
                    adds || layers.iter().any(typed)
                } else if answer {
                    adds || variants::outcome(&self.guard(&layers, &[])?).is_some()
                } else {
                    group.exclusive && (adds || self.gives_shape(&site.layers, &layers)?)
                };
                if shapes {
                    return Ok(Some(group));
                }
            }
        }
        Ok(None)
    }

    /// Whether an arm gives members to a member that its union leaves free.
    fn gives_shape(&self, shared: &[Layer<'a>], arm: &[Layer<'a>]) -> Result<bool> {
        for name in own_members(arm) {
            let members = |layers| self.members(&self.flatten(&self.declarations(layers, name))?);
            if members(shared)?.is_empty() && !members(arm)?.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(super) fn union(&mut self, site: &Site<'a>, allowed: u8) -> Result<Ty> {
        if let Some(one) = self.one_or_many(site)? {
            let one = Layer { name: self.names.item(&one.name), ..one };
            return Ok(Ty::OneOrMany(Box::new(self.resolve(&[one])?)));
        }
        self.define(site, site.key(allowed), |this, site| {
            let mut drafts = Vec::new();
            this.drafts(site, allowed, &[], &mut drafts)?;
            let names = variants::names(&site.top, &drafts);
            let arms = drafts.into_iter().zip(names);
            let arms = arms.map(|(draft, name)| this.arm(&site.top.name, &name, draft));
            arms.collect::<Result<_>>().map(Kind::Union)
        })
    }

    /// The type that a union holds for one arm, when a reference points straight at that arm.
    pub(super) fn referred_arm(&mut self, layer: &Layer<'a>) -> Result<Option<Ty>> {
        let Some((file, index)) = layer.path.split_once("#/oneOf/") else { return Ok(None) };
        if !layer.referenced || index.contains('/') {
            return Ok(None);
        }
        let Ty::Named(union) = self.resolve(&[self.follow(file, &layer.path)?])? else {
            return Ok(None);
        };
        let Kind::Union(arms) = &self.defs[union].kind else { return Ok(None) };
        Ok(arms
            .iter()
            .find(|arm| arm.guard.schemas == [layer.path.clone()])
            .and_then(Arm::ty)
            .cloned())
    }

    /// The first arm of a union whose second is a list of the same.
    fn one_or_many(&self, site: &Site<'a>) -> Result<Option<Layer<'a>>> {
        let Some(group) = self.shaping_group(site)? else { return Ok(None) };
        let [one, many] = &group.arms[..] else { return Ok(None) };
        let same = |keyword| one.schema.get(keyword) == many.schema["items"].get(keyword);
        let plain = one.has("$ref") || one.schema["type"] == "string";
        Ok((plain && ["$ref", "type", "enum", "format"].into_iter().all(same)).then(|| one.clone()))
    }

    /// Lists the arms of `site`, with those of the unions written inside them.
    fn drafts(
        &self,
        site: &Site<'a>,
        allowed: u8,
        schemas: &[String],
        out: &mut Vec<Draft<'a>>,
    ) -> Result<()> {
        let draft = |site: Site<'a>, kinds, schemas: &[String], whole| {
            let guard = self.guard(&site.layers, schemas)?;
            Ok::<_, crate::ReleaseError>(Draft { guard: Guard { kinds, ..guard }, site, whole })
        };
        let Some(group) = self.shaping_group(site)? else {
            // No union, or none any more: one arm for each JSON type.
            for kind in [kinds::BOOL, kinds::NUMBER, kinds::STRING, kinds::ARRAY, kinds::OBJECT] {
                if allowed & kind != 0 {
                    out.push(draft(site.clone(), allowed & kind, schemas, None)?);
                }
            }
            return Ok(());
        };
        for arm in group.arms {
            let own = self.arm_layers(&arm)?;
            let mut inner = site.clone();
            inner.settled.push(group.path.clone());
            inner.layers.extend(own.iter().cloned());
            let kinds = self.kinds(&inner.layers, &inner.settled)? & allowed;
            let schemas = [schemas, std::slice::from_ref(&arm.path)].concat();
            let whole = self.whole(&inner, &own)?;
            inner.top = Layer { name: site.top.name.clone(), member: site.top.member, ..arm };
            if kinds != 0 && whole.is_some() {
                out.push(draft(inner, kinds, &schemas, whole)?);
            } else if kinds != 0 {
                self.drafts(&inner, kinds, &schemas, out)?;
            }
        }
        Ok(())
    }

    /// The schema that an arm refers to, if nothing else adds a member or a tag to it.
    fn whole(&self, arm: &Site<'a>, own: &[Layer<'a>]) -> Result<Option<Layer<'a>>> {
        let Some(referred) = own.iter().find(|layer| layer.referenced) else { return Ok(None) };
        let layers = self.arm_layers(referred)?;
        let mut members = own_members(&arm.layers);
        members.extend(self.members(own)?);
        let same_tags =
            self.guard(&layers, &[])?.tags.len() == self.guard(&arm.layers, &[])?.tags.len();
        Ok((same_tags && members == self.members(&layers)?).then(|| referred.clone()))
    }

    fn guard(&self, layers: &[Layer<'a>], schemas: &[String]) -> Result<Guard> {
        let mut tags: Vec<(String, Value)> = Vec::new();
        for (name, _) in layers.iter().flat_map(Layer::properties) {
            if tags.iter().all(|(known, _)| known != name)
                && let Some(value) = constant(&self.flatten(&self.declarations(layers, name))?)
            {
                tags.push((name.to_owned(), value.clone()));
            }
        }
        let required = self.required(layers).into_iter();
        let required = required.filter(|name| !self.once_optional(layers, name));
        let required: Vec<_> = required.map(str::to_owned).collect();
        // An arm that does not ask for a `status` gets the envelope's, whatever its schema says.
        tags.retain(|(name, _)| name != "status" || required.contains(name));
        let banned = super::objects::banned(layers).into_iter().map(str::to_owned).collect();
        let closed = layers.iter().any(|layer| {
            layer.schema["additionalProperties"] == false && !layer.has("patternProperties")
        });
        let mut members = Vec::new();
        for name in own_members(layers) {
            let mut declared = self.flatten(&self.declarations(layers, name))?;
            let items = declared
                .iter()
                .filter_map(|layer| Some(layer.below("items", layer.schema.get("items")?)));
            declared.extend(self.flatten(&items.collect::<Vec<_>>())?);
            let listed =
                declared.iter().flat_map(|layer| layer.list("enum")).filter_map(Value::as_str);
            members.push((name.to_owned(), listed.map(str::to_owned).collect()));
        }
        Ok(Guard {
            kinds: kinds::ANY,
            tags,
            required,
            banned,
            members,
            closed,
            schemas: schemas.to_vec(),
        })
    }

    fn arm(&mut self, union: &str, variant: &str, draft: Draft<'a>) -> Result<Arm> {
        let Draft { mut site, guard, whole } = draft;
        let (name, held) = self.names.arm(union, variant);
        let place = site.top.path.clone();
        for layer in site.layers.iter_mut().chain([&mut site.top]) {
            if layer.path == place || layer.path.starts_with(&format!("{place}/")) {
                layer.name.clone_from(&held);
            }
        }
        let payload = match (constant(&site.layers), whole) {
            (Some(value), _) => Payload::Constant(value.clone()),
            (None, Some(whole)) => Payload::Typed(self.resolve(&[whole])?),
            (None, None)
                if guard.kinds == kinds::OBJECT && !own_members(&site.layers).is_empty() =>
            {
                let key = format!("{union}::{name}");
                Payload::Typed(
                    self.define(&site, key, |this, site| this.fields(site).map(Kind::Struct))?,
                )
            }
            (None, None) => Payload::Typed(self.shape(&site, &[], guard.kinds)?),
        };
        Ok(Arm { name, payload, guard })
    }
}
