//! The fields that a certification tries, each with its sample values.

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

const PACKAGES: &str = pointer!(CreateMediaBuyRequest.packages);

/// The probes, as `probes.yaml` explains them.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Probes {
    left_out: Vec<String>,
    create: Vec<Probe>,
    update: Vec<Probe>,
    both: Vec<Probe>,
    last: Vec<Probe>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Probe {
    /// Its pointer, without indexes.
    pub field: String,
    /// What it does, where its name does not say so.
    pub about: Option<String>,
    pub values: Vec<Value>,
    pub usual: bool,
    pub in_first: bool,
    pub pending: bool,
    /// Whether an agent that applies the field may still leave this value to its staff.
    pub may_wait: bool,
}

pub(super) static PROBES: LazyLock<Probes> = LazyLock::new(|| {
    serde_saphyr::from_str(include_str!("probes.yaml")).expect("the probes are valid")
});

impl Probes {
    pub fn of_create(&self) -> impl Iterator<Item = &Probe> + Clone {
        self.create.iter().chain(&self.both)
    }

    pub fn of_update(&self) -> impl Iterator<Item = &Probe> + Clone {
        self.update.iter().chain(&self.both).chain(&self.last)
    }

    /// Those of the `declared` fields that no probe tries. An object is tried through its fields.
    pub fn untried<'a>(
        &self,
        declared: impl Iterator<Item = &'a String> + Clone,
        probes: impl Iterator<Item = &'a Probe> + Clone,
    ) -> Vec<&'a String> {
        // These are tried whole.
        let wholes =
            [pointer!(PackageRequest.creatives), pointer!(UpdateMediaBuyRequest.new_packages)];
        let is_untried = |field: &&String| {
            !self.left_out.contains(field)
                && probes.clone().all(|probe| probe.field != **field)
                && declared.clone().all(|other| !is_within(other, field))
                && wholes.iter().all(|whole| !field.contains(&format!("{whole}/")))
        };
        declared.clone().filter(is_untried).collect()
    }
}

/// Whether one pointer leads into the object at the other.
pub(super) fn is_within(pointer: &str, outer: &str) -> bool {
    pointer.strip_prefix(outer).is_some_and(|rest| rest.starts_with('/'))
}

impl Probe {
    pub fn of(field: &str) -> Probe {
        Probe { field: field.to_owned(), usual: true, ..Probe::default() }
    }

    /// Its field as a buyer would write it, such as `packages.budget`.
    pub fn name(&self) -> String {
        self.field.trim_start_matches('/').replace('/', ".")
    }

    /// Its pointer in a request or a media buy, where it is of the first package.
    pub fn place(&self) -> String {
        match self.field.strip_prefix(PACKAGES).filter(|_| self.is_of_package()) {
            Some(rest) => format!("{PACKAGES}/0{rest}"),
            None => self.field.clone(),
        }
    }

    pub fn is_of_package(&self) -> bool {
        is_within(&self.field, PACKAGES)
    }

    /// Puts a value in a request, which has a first package if the field is of one.
    pub fn set(&self, request: &mut Value, value: Value) {
        let slot = self.place().split('/').skip(1).fold(request, |outer, name| match name {
            "0" => &mut outer[0],
            name => &mut outer[name],
        });
        *slot = value;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::domain::fields::{self, Fields, Handling};
    use crate::schema::Schemas;
    use crate::types::json::Doc;
    use crate::types::tools::{CreateMediaBuy, UpdateMediaBuy};
    use crate::types::{Tool, ToolInfo, Wire};

    fn check<'a>(tool: &ToolInfo, request: &Value, probes: impl Iterator<Item = &'a Probe>) {
        let schema = Schemas::pinned().get(tool.request_schema).unwrap();
        for probe in probes {
            let mut known = Fields::basics(fields::table_of(tool).unwrap());
            known.declare((Handling::Applies, probe.field.clone().leak())).unwrap();
            for value in probe.values.iter().filter(|own| !own.to_string().contains("$context")) {
                let mut request = request.clone();
                probe.set(&mut request, value.clone());
                let text = request.to_vec();
                let verdict = schema.validate(Doc::parse(&text).unwrap().root());
                assert!(verdict.is_ok(), "{}: {verdict:?}", probe.field);
            }
        }
    }

    #[test]
    fn each_probe_is_a_field_of_its_request_with_valid_samples() {
        let (key, account) = ("0123456789abcdef", json!({ "account_id": "a" }));
        let create = json!({
            "idempotency_key": key, "account": account, "brand": { "domain": "brand.example" },
            "start_time": "asap", "end_time": "2099-01-01T00:00:00Z",
            "packages": [{ "product_id": "p", "pricing_option_id": "o", "budget": 1 }],
        });
        check(CreateMediaBuy::INFO, &create, PROBES.of_create());
        let update = json!({
            "idempotency_key": key, "account": account, "media_buy_id": "m", "packages": [{ "package_id": "p" }],
        });
        check(UpdateMediaBuy::INFO, &update, PROBES.of_update());
    }
}
