//! Steps that a file implies without writing them: seeding, and request-signing vectors.

use serde_json::Value;
use serde_saphyr::{Location, Spanned};

use super::lint::Mistake;
use super::model::{File, Object, Phase, Resolution, Seed, StepSpec};
use super::{SEEDING_PHASE, line_of};
use crate::Result;
use crate::storyboard::bundle::Release;
use crate::storyboard::probe::Probe;
use crate::storyboard::run::agent::CONTROLLER;

const VECTORS: &str = "test-vectors/request-signing";

/// Puts a phase first that seeds each fixture, those that others refer to before them.
pub(super) fn seeding(file: &mut File) -> Result<(), Mistake> {
    let (all, resolutions) = (&file.fixtures, file.fixture_resolution.as_ref());
    let kinds: [(_, _, &[&str]); 8] = [
        (&all.accounts, "seed_account", &["account_id"]),
        (&all.buyer_agents, "seed_buyer_agent", &["agent_url"]),
        (&all.products, "seed_product", &["product_id"]),
        (&all.pricing_options, "seed_pricing_option", &["product_id", "pricing_option_id"]),
        (&all.creative_formats, "seed_creative_format", &["format_id"]),
        (&all.creatives, "seed_creative", &["creative_id"]),
        (&all.plans, "seed_plan", &["plan_id"]),
        (&all.media_buys, "seed_media_buy", &["media_buy_id"]),
    ];
    let mut steps = Vec::new();
    for (fixtures, scenario, keys) in kinds {
        let declared = resolutions.and_then(|declared| match scenario {
            "seed_product" => Some(&declared.products[..]),
            "seed_pricing_option" => Some(&declared.pricing_options[..]),
            _ => None,
        });
        if declared.is_some() || file.prerequisites.controller_seeding {
            for fixture in fixtures {
                steps.push(seed_step(fixture, scenario, keys, declared)?);
            }
        }
    }
    if !steps.is_empty() {
        let phase = Phase {
            id: unplaced(SEEDING_PHASE.to_owned()),
            title: "Seeding".to_owned(),
            optional: false,
            skip_if: None,
            requires_capability: None,
            depends_on: None,
            branch_set: None,
            steps,
            other: Object::new(),
        };
        file.phases.insert(0, phase);
    }
    Ok(())
}

fn seed_step(
    fixture: &Spanned<Object>,
    scenario: &'static str,
    keys: &[&str],
    declared: Option<&[Resolution]>,
) -> Result<Spanned<StepSpec>, Mistake> {
    let (mut rest, mut params, mut ids) = (fixture.value.clone(), Object::new(), Vec::new());
    for key in keys {
        let Some(Value::String(id)) = rest.shift_remove(*key) else {
            return Err((line_of(fixture), format!("this fixture needs a text `{key}`")));
        };
        params.insert((*key).to_owned(), id.as_str().into());
        ids.push(id);
    }
    let wrapped = rest.len() == 1 && rest.contains_key("fixture");
    if wrapped || scenario == "seed_buyer_agent" {
        params.extend(rest);
    } else {
        params.insert("fixture".to_owned(), rest.into());
    }
    let resolution = declared.map(|declared| {
        let names = |one: &&Resolution| one.product_handle.iter().chain([&one.handle]).eq(&ids);
        declared.iter().find(names).cloned().unwrap_or_default()
    });
    let inner_first: Vec<_> = ids.iter().rev().map(String::as_str).collect();
    let step = StepSpec {
        id: format!("{scenario}.{}", ids.join(".")),
        title: format!("S{} {}", scenario[1..].replace('_', " "), inner_first.join(" on ")),
        task: CONTROLLER.to_owned(),
        seed: Some(Seed { scenario, params, resolution }),
        ..StepSpec::default()
    };
    Ok(Spanned::new(step, fixture.referenced, fixture.defined))
}

/// In a storyboard whose test kit holds signing keys, gives each empty phase a step for every
/// vector in the folder that the first word of its id names, such as `positive`.
pub(super) fn signing_vectors(file: &mut File, release: &Release) -> Result<()> {
    let empty = file.phases.iter().any(|phase| phase.steps.is_empty());
    let Some(kit) = file.prerequisites.test_kit.as_ref().filter(|_| empty) else { return Ok(()) };
    if !release.data(kit).is_ok_and(|kit| kit.get("runner_signing_keys").is_some()) {
        return Ok(());
    }
    // An early bundle has a few vectors of the 3.2 profile, and a released one has a counterpart of nearly each.
    let count = |folder: &str| release.names_in(&format!("{VECTORS}/{folder}")).len();
    let is_mirrored = 2 * count("profile-3.2/negative") > count("negative");
    for phase in file.phases.iter_mut().filter(|phase| phase.steps.is_empty()) {
        let group = phase.id.value.split('_').next().unwrap_or_default();
        let mut letters = group.chars();
        let label: String =
            letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect();
        let folders = [("", group.to_owned()), ("profile-3.2-", format!("profile-3.2/{group}"))];
        let folders = folders.iter().take(if is_mirrored { 2 } else { 1 });
        for (prefix, folder, name) in folders.flat_map(|(prefix, folder)| {
            let folder = format!("{VECTORS}/{folder}");
            release.names_in(&folder).into_iter().map(move |name| (prefix, folder.clone(), name))
        }) {
            let Some(stem) = name.strip_suffix(".json") else { continue };
            let vector = release.data(&format!("{folder}/{name}"))?;
            let step = StepSpec {
                id: format!("{prefix}{group}-{stem}"),
                needs_digests: is_mirrored.then_some(!prefix.is_empty()),
                title: format!("{label}: {}", vector["name"].as_str().unwrap_or(stem)),
                task: Probe::SIGNING.to_owned(),
                vector: Some(vector),
                ..StepSpec::default()
            };
            phase.steps.push(Spanned::new(step, phase.id.referenced, phase.id.defined));
        }
    }
    Ok(())
}

fn unplaced<T>(value: T) -> Spanned<T> {
    Spanned::new(value, Location::UNKNOWN, Location::UNKNOWN)
}
