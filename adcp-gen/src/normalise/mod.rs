//! Turns JSON Schema into named structs, enums and unions that typify accepts.
//!
//! A value's schemas are first flattened into layers. Keywords that only validate are left to the
//! validator, a narrowed reference is the type referred to, and each union arm gets the members
//! that its union declares for all.

mod keywords;
mod layer;
pub(crate) mod names;
mod objects;
mod twins;
mod unions;
mod variants;

use std::collections::BTreeMap;

use serde_json::Value;

use self::layer::{Layer, groups};
use self::names::Names;
use crate::model::{Def, Kind, Ty, kinds};
use crate::overrides::Overrides;
use crate::{Release, ReleaseError};

type Result<T> = std::result::Result<T, ReleaseError>;

pub(crate) struct Normaliser<'a> {
    release: &'a Release,
    overrides: &'a Overrides,
    names: Names<'a>,
    defs: Vec<Def>,
    /// The definition made from each combination of schemas.
    made: BTreeMap<String, usize>,
    /// The lists and maps being typed, to catch one that holds only itself.
    open: Vec<String>,
}

/// A value whose type is being worked out.
#[derive(Clone)]
struct Site<'a> {
    /// Its most specific schema, which names its type.
    top: Layer<'a>,
    layers: Vec<Layer<'a>>,
    /// The unions of which an arm is already among the layers.
    settled: Vec<String>,
}

impl Site<'_> {
    /// What two sites share exactly when they come to the same type.
    fn key(&self, kinds: u8) -> String {
        let shaping = ["properties", "oneOf", "anyOf", "enum"];
        let layers = self.layers.iter().filter(|layer| shaping.iter().any(|word| layer.has(word)));
        let paths: Vec<_> = layers.map(|layer| layer.path.as_str()).collect();
        let paths = if paths.is_empty() { vec![self.top.path.as_str()] } else { paths };
        format!("{kinds} {} {}", paths.join(" "), self.settled.join(" "))
    }
}

impl<'a> Normaliser<'a> {
    pub fn new(release: &'a Release, overrides: &'a Overrides, names: Names<'a>) -> Self {
        let (defs, made, open) = Default::default();
        Normaliser { release, overrides, names, defs, made, open }
    }

    /// The definition for a whole file, under the file's own name.
    pub fn document(&mut self, file: &str) -> Result<usize> {
        let root = self.follow(file, "manifest.json")?;
        let ty = self.resolve(std::slice::from_ref(&root))?;
        Ok(self.alias(&root.name, ty, &root.path))
    }

    /// Makes `ty` known as `name`, unless a type has that name already.
    pub fn alias(&mut self, name: &str, ty: Ty, origin: &str) -> usize {
        if !self.names.claim_exactly(name)
            && let Some(index) = self.defs.iter().position(|def| def.name == name)
        {
            return index;
        }
        self.push(name.to_owned(), origin, Kind::Alias(ty))
    }

    pub fn defs(&self) -> &[Def] {
        &self.defs
    }

    pub fn finish(mut self) -> Vec<Def> {
        twins::merge(&mut self.defs);
        self.defs
    }

    fn push(&mut self, name: String, origin: &str, kind: Kind) -> usize {
        let (origin, member) = (origin.to_owned(), String::new());
        self.defs.push(Def { name, origin, member, prose: None, deprecated: false, kind });
        self.defs.len() - 1
    }

    /// Defines the type of `site` once. `build` may meet the type again, as its own member.
    fn define(
        &mut self,
        site: &Site<'a>,
        key: String,
        build: impl FnOnce(&mut Self, &Site<'a>) -> Result<Kind>,
    ) -> Result<Ty> {
        if let Some(&index) = self.made.get(&key) {
            return Ok(Ty::Named(index));
        }
        let name = self.names.claim(&site.top.name, &site.top.path);
        let mut named = site.clone();
        for layer in named.layers.iter_mut().chain([&mut named.top]) {
            if layer.name == site.top.name {
                layer.name.clone_from(&name);
            }
        }
        let index = self.push(name, &site.top.path, Kind::Id);
        self.made.insert(key, index);
        let kind = build(self, &named)?;
        let def = &mut self.defs[index];
        def.kind = kind;
        def.member = site.top.member.to_owned();
        def.prose = keywords::prose(std::slice::from_ref(&site.top));
        def.deprecated = site.top.schema["deprecated"] == true;
        Ok(Ty::Named(index))
    }

    /// The type of a value that satisfies all of `tops`, of which the last is the most specific.
    fn resolve(&mut self, tops: &[Layer<'a>]) -> Result<Ty> {
        let Some(top) = tops.last().cloned() else { return Ok(Ty::Json) };
        if tops.iter().any(|top| self.overrides.raw.entries.contains(&top.path)) {
            return Ok(Ty::Json);
        }
        if let [only] = tops
            && let Some(arm) = self.referred_arm(only)?
        {
            return Ok(arm);
        }
        let mut site = Site { top, layers: self.flatten(tops)?, settled: Vec::new() };
        let allowed = self.kinds(&site.layers, &[])?;
        if allowed == 0 {
            return Err(site.top.fault("no value can satisfy this schema"));
        }
        if allowed == kinds::ANY || allowed == kinds::NULL {
            return Ok(Ty::Json);
        }
        // A union of one arm and null is that arm.
        for group in groups(&site.layers, &[]) {
            let mut arms = group.arms.iter().filter(|arm| arm.schema["type"] != "null");
            if let (Some(arm), None) = (arms.next(), arms.next()) {
                site.layers.extend(self.arm_layers(arm)?);
                site.settled.push(group.path);
            }
        }
        Ok(match self.shape(&site, tops, allowed & !kinds::NULL)? {
            Ty::OrNull(ty) if allowed & kinds::NULL == 0 => *ty,
            ty @ (Ty::OrNull(_) | Ty::Json) => ty,
            ty if allowed & kinds::NULL != 0 => Ty::OrNull(Box::new(ty)),
            ty => ty,
        })
    }

    /// The type of the values of `site` that are of the `allowed` JSON types.
    fn shape(&mut self, site: &Site<'a>, tops: &[Layer<'a>], allowed: u8) -> Result<Ty> {
        match allowed {
            kinds::BOOL => return Ok(Ty::Bool),
            kinds::INTEGER => return Ok(Ty::Integer),
            kinds::NUMBER => return Ok(Ty::Number),
            kinds::ARRAY if site.layers.iter().any(|layer| layer.has("items")) => {
                let items = |layer: &Layer<'a>| Some(("items".into(), layer.schema.get("items")?));
                return Ok(Ty::List(Box::new(self.contents(site, items)?)));
            }
            _ => {}
        }
        if let Some(whole) = self.narrowed(site, tops, allowed)? {
            return self.resolve(&[whole]);
        }
        if allowed == kinds::STRING {
            return self.text(site);
        }
        if self.shaping_group(site)?.is_some() || ![kinds::OBJECT, kinds::ARRAY].contains(&allowed)
        {
            return self.union(site, allowed);
        }
        if allowed == kinds::ARRAY {
            return Ok(Ty::List(Box::new(Ty::Json)));
        }
        if !self.members(&site.layers)?.is_empty() {
            return self.object(site);
        }
        Ok(match self.contents(site, Layer::values)? {
            Ty::Json => Ty::Json,
            values => Ty::Map(Box::new(values)),
        })
    }

    /// The type of a list's items or a map's values.
    fn contents(
        &mut self,
        site: &Site<'a>,
        find: impl Fn(&Layer<'a>) -> Option<(String, &'a Value)>,
    ) -> Result<Ty> {
        let found = site.layers.iter().filter_map(|layer| {
            let (step, schema) = find(layer)?;
            Some(Layer { name: self.names.item(&layer.name), ..layer.below(&step, schema) })
        });
        let tops: Vec<_> = found.collect();
        let Some(top) = tops.last() else { return Ok(Ty::Json) };
        // A struct or a union on the way back to here ends the descent the second time round.
        if self.open.iter().filter(|path| **path == top.path).count() > 16 {
            return Err(top.fault("a list or a map holds nothing but itself"));
        }
        self.open.push(top.path.clone());
        let ty = self.resolve(&tops);
        self.open.pop();
        ty
    }

    /// The schema among the layers that gives the whole shape, when the others only narrow it.
    fn narrowed(
        &self,
        site: &Site<'a>,
        tops: &[Layer<'a>],
        allowed: u8,
    ) -> Result<Option<Layer<'a>>> {
        let referenced = site.layers.iter().skip(1).filter(|layer| layer.referenced);
        let candidates: Vec<_> = referenced.chain(tops.iter().filter(|_| tops.len() > 1)).collect();
        if candidates.is_empty() {
            return Ok(None);
        }
        let members = self.members(&site.layers)?;
        for candidate in candidates {
            let layers = self.arm_layers(candidate)?;
            let has = |keyword| layers.iter().any(|layer| layer.has(keyword));
            let shaped = !members.is_empty() || has("enum") || has("oneOf") || has("anyOf");
            if shaped
                && layers.len() < site.layers.len()
                && self.kinds(&layers, &[])? & !kinds::NULL == allowed
                && self.members(&layers)? == members
            {
                return Ok(Some(candidate.clone()));
            }
        }
        Ok(None)
    }

    /// The type of a string: an enum, an id, a URL, a time or plain text.
    fn text(&mut self, site: &Site<'a>) -> Result<Ty> {
        if let Some(listed) = site.layers.iter().find(|layer| layer.has("enum")) {
            let values = listed.list("enum").iter().filter_map(Value::as_str);
            let values = values.map(str::to_owned).collect();
            return self.define(site, site.key(kinds::STRING), |_, _| Ok(Kind::Enum(values)));
        }
        if let Some(group) = groups(&site.layers, &site.settled).first() {
            let (mut values, mut listed, mut free) = (Vec::new(), Vec::new(), false);
            for arm in &group.arms {
                let layers = self.arm_layers(arm)?;
                if layers.iter().any(|layer| layer.schema["format"] == "date-time") {
                    return self.union(site, kinds::STRING);
                }
                let own = self.listed_values(&layers)?;
                free |= own.is_empty();
                listed.extend((!own.is_empty()).then_some(arm));
                for value in own {
                    values.extend((!values.contains(&value)).then_some(value));
                }
            }
            match listed[..] {
                _ if free && values.len() <= 1 => {}
                [only] => return self.resolve(std::slice::from_ref(only)),
                _ => return self.define(site, site.key(0), |_, _| Ok(Kind::Enum(values))),
            }
        }
        if let Some(id) = self.id(site) {
            return Ok(id);
        }
        Ok(match site.layers.iter().find_map(|layer| layer.schema["format"].as_str()) {
            Some("uri") => Ty::Url,
            Some("date-time") => Ty::DateTime,
            Some("date") => Ty::Date,
            _ => Ty::Text,
        })
    }

    /// The strings that `layers` name, in any arm.
    fn listed_values(&self, layers: &[Layer<'a>]) -> Result<Vec<String>> {
        let listed =
            layers.iter().flat_map(|layer| layer.list("enum")).chain(layer::constant(layers));
        let mut values: Vec<_> = listed.filter_map(Value::as_str).map(str::to_owned).collect();
        for arm in groups(layers, &[]).iter().flat_map(|group| &group.arms) {
            values.extend(self.listed_values(&self.arm_layers(arm)?)?);
        }
        Ok(values)
    }

    fn id(&mut self, site: &Site<'a>) -> Option<Ty> {
        let member = site.top.member.strip_suffix('s').unwrap_or(site.top.member);
        let entity = site.layers.iter().find_map(|layer| layer.schema["x-entity"].as_str());
        let (name, _) = self.overrides.ids.entries.iter().find(|(_, id)| match entity {
            Some(entity) => id.entities.iter().any(|known| known == entity),
            None => id.member == member,
        })?;
        if !self.made.contains_key(name) {
            self.names.claim_exactly(name);
            let index = self.push(name.clone(), &site.top.path, Kind::Id);
            self.made.insert(name.clone(), index);
        }
        Some(Ty::Named(self.made[name]))
    }
}
