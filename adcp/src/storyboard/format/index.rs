//! What a run needs to know of a whole storyboard, gathered once.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::accounts::{named_account, own_account};
use super::model::File;
use crate::storyboard::probe::Probe;
use crate::storyboard::run::assets::DIRECTIVE;
use crate::storyboard::value::anywhere;

#[derive(Debug, Default)]
pub(crate) struct Index {
    pub line_starts: Vec<usize>,
    /// The steps whose answers are quoted with `{{prior_step.…}}`.
    pub quoted: HashSet<String>,
    /// Each step that inspects a preview, and the step before it, whose answer has that preview.
    pub previews: HashMap<String, String>,
    pub needs_receiver: bool,
    /// Each step that builds assets, with the format that it builds them for.
    pub asset_formats: Vec<(String, Value)>,
    /// How many of a step's webhooks to refuse, and with which status.
    pub refusals: HashMap<String, (usize, u16)>,
    /// How many stateful steps each phase has.
    pub stateful: HashMap<String, usize>,
    /// The steps that another can stand in for.
    pub replaceable: HashSet<String>,
    /// The phases that read OAuth metadata.
    pub oauth_phases: HashSet<String>,
    /// The branch set of each phase that is in one.
    pub branch_sets: HashMap<String, String>,
    /// The sandbox account that the storyboard seeds for its steps, and that they name.
    pub own_account: Option<Value>,
    /// The first account that its steps name, which stands in for one of its own.
    pub named_account: Option<Value>,
}

impl Index {
    pub fn new(file: &File, text: &str) -> Index {
        let breaks = text.match_indices('\n').map(|(at, _)| at + 1);
        let quotes = text.split("{{prior_step.").skip(1).filter_map(|rest| rest.split('.').next());
        let mut index = Index {
            line_starts: std::iter::once(0).chain(breaks).collect(),
            quoted: quotes.map(str::to_owned).collect(),
            own_account: own_account(file),
            named_account: named_account(file),
            ..Index::default()
        };
        let mut before = "";
        for phase in &file.phases {
            let id = &phase.id.value;
            let steps = || phase.steps.iter().map(|step| &step.value);
            index.stateful.insert(id.clone(), steps().filter(|step| step.stateful).count());
            let implied =
                steps().find_map(|step| step.contributes_to.clone()).filter(|_| phase.optional);
            let set = phase.branch_set.as_ref().map(|set| set.id.clone()).or(implied);
            index.branch_sets.extend(set.map(|set| (id.clone(), set)));
            for step in steps() {
                index.replaceable.extend(step.stands_in_for().map(str::to_owned));
                match (Probe::named(&step.task), &step.triggered_by) {
                    (Some(Probe::ResourceMetadata | Probe::IssuerMetadata), _) => {
                        index.oauth_phases.insert(id.clone());
                    }
                    (Some(Probe::WebhookRetries), Some(trigger)) => {
                        let retry = step.retry_trigger;
                        index.refusals.insert(
                            trigger.clone(),
                            (retry.refusals(), retry.http_status.unwrap_or(503)),
                        );
                    }
                    (Some(Probe::Substitution), _) => {
                        index.previews.insert(step.id.clone(), before.to_owned());
                        index.quoted.insert(before.to_owned());
                    }
                    _ => before = &step.id,
                }
                for value in step.sample_request.iter().flat_map(|request| request.values()) {
                    anywhere(value, &mut |key, value| {
                        index.needs_receiver |=
                            value.as_str().is_some_and(|text| text.contains("{{runner."));
                        if key == DIRECTIVE {
                            index.asset_formats.push((step.id.clone(), value.clone()));
                        }
                        false
                    });
                }
            }
        }
        index
    }
}
