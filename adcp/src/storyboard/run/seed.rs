//! Puts a storyboard's fixtures in place: by seeding them, or by finding the agent's own that fit.

use serde_json::{Value, json};

use super::agent::{Agent, CONTROLLER, Seen};
use super::clauses::matches;
use super::gates::phase_unmet;
use super::{Flow, Stop, Turn};
use crate::storyboard::format::model::{Resolution, Seed, Strategy};
use crate::storyboard::format::{SEEDING_PHASE, Storyboard};
use crate::storyboard::report::Skip;
use crate::storyboard::report::SkipReason::*;
use crate::storyboard::value::items;

const MAX_PAGES: usize = 100;

/// What keeps the fixtures from being seeded at all.
pub(super) fn obstacle(story: &Storyboard, agent: &Agent) -> Option<Skip> {
    let (seeding, phases) =
        story.file.phases.split_first().filter(|(first, _)| first.id.value == SEEDING_PHASE)?;
    if !phases.is_empty()
        && phases
            .iter()
            .all(|phase| phase.steps.is_empty() || phase_unmet(story, agent, phase).is_some())
    {
        return Some(PhaseSkipped.because("no phase applies to the agent"));
    }
    let seeds = seeding.steps.iter().filter_map(|step| step.value.seed.as_ref());
    seeds
        .filter(|seed| seed.resolution.is_none())
        .find_map(|seed| cannot_seed(agent, seed.scenario))
}

fn cannot_seed(agent: &Agent, scenario: &str) -> Option<Skip> {
    if !agent.has(CONTROLLER) {
        return Some(
            MissingTestController.because("the agent has no test controller to seed fixtures with"),
        );
    }
    (agent.has_scenario(scenario) == Some(false)).then(|| unsupported(scenario))
}

fn unsupported(scenario: &str) -> Skip {
    FixtureSeedUnsupported.because(format!("the controller has no `{scenario}`"))
}

impl Turn<'_> {
    pub(super) async fn seed(&mut self, seed: &Seed) -> Flow<()> {
        let done = match &seed.resolution {
            Some(resolution) => self.resolve(seed, resolution).await,
            None => self.send_seed(seed).await,
        };
        let unseeded = &mut self.context.run.unseeded;
        match &done {
            Ok(()) => {}
            Err(Stop::Fail(_)) => {
                *unseeded =
                    Some(ControllerSeedingFailed.because(format!("`{}` failed", self.step.id())))
            }
            Err(Stop::Skip(skip)) if skip.reason == FixtureUnsatisfied => {
                _ = unseeded.get_or_insert(StoryboardStopped.because(&skip.detail))
            }
            Err(Stop::Skip(skip)) => *unseeded = Some(skip.clone()),
        }
        done
    }

    async fn send_seed(&mut self, seed: &Seed) -> Flow<()> {
        // The storyboard's own account is not there until it is seeded.
        let account = if seed.scenario == "seed_account" {
            self.runner.account()
        } else {
            self.fixture_account()
        };
        let mut request = json!({
            "account": account, "scenario": seed.scenario, "params": seed.params,
            "context": { "correlation_id": format!("{}--__seeding__", self.step.story.id()) },
        });
        self.bind(&mut request);
        self.agent.stamp(&mut request);
        self.guard(&self.agent.client, CONTROLLER, &request).await?;
        self.result.request = Some(request.clone());
        let seen = self.agent.ask(CONTROLLER, request).await?;
        self.record(&seen);
        match seen.data["success"] == true {
            true => Ok(()),
            false if seen.data["error"] == "UNKNOWN_SCENARIO" => {
                Err(unsupported(seed.scenario).into())
            }
            false => Err(seen.complaint().into()),
        }
    }

    /// Tries each strategy in turn. One that is offered and fails is not hidden by the next.
    async fn resolve(&mut self, seed: &Seed, resolution: &Resolution) -> Flow<()> {
        let handle = |key: &str| seed.params.get(key).and_then(Value::as_str);
        let (product, price) =
            (handle("product_id").unwrap_or_default(), handle("pricing_option_id"));
        let name = price.map_or_else(|| product.to_owned(), |price| format!("{product}/{price}"));
        let parent = self.context.run.bindings.get(product).cloned();
        let strategies = resolution.strategies.as_deref().unwrap_or(&[Strategy::Seed]);
        let kind = if price.is_some() { "pricing_option" } else { "product" };
        let mut record = json!({
            "fixture_type": kind, "handle": price.unwrap_or(product), "requirements": resolution.clauses,
            "status": "unsatisfied",
        });
        if price.is_some() {
            record["product_handle"] = product.into();
        }
        let unfound = format!("{kind}:{name} can be neither seeded nor found");
        let (mut done, mut attempts) =
            (Err(FixtureUnsatisfied.because(unfound).into()), Vec::new());
        for strategy in strategies.iter().filter(|_| price.is_none() || parent.is_some()) {
            let found = match strategy {
                Strategy::Seed if cannot_seed(self.agent, seed.scenario).is_some() => Ok(None),
                Strategy::Seed => match self.send_seed(seed).await {
                    Err(Stop::Skip(skip)) if skip.reason == FixtureSeedUnsupported => Ok(None),
                    sent => sent.map(|()| Some(price.unwrap_or(product).to_owned())),
                },
                Strategy::Construct => Ok(None),
                Strategy::Discover => {
                    self.discover(resolution, price.and(parent.as_deref()).map(|id| (product, id)))
                        .await
                }
            };
            let (disposition, detail) = match &found {
                Ok(Some(id)) => ("resolved", format!("the agent has it as {id}")),
                Ok(None) => ("unavailable", "the agent offers nothing this way".to_owned()),
                Err(Stop::Skip(skip)) => ("failed", skip.detail.clone()),
                Err(Stop::Fail(why)) => ("failed", why.clone()),
            };
            attempts.push(
                json!({ "strategy": strategy, "disposition": disposition, "detail": detail }),
            );
            let Some(found) = found.transpose() else { continue };
            record["status"] = disposition.into();
            done = found.map(|id| {
                record["strategy"] = json!(strategy);
                record["seller_ids"] = match price {
                    Some(_) => json!({ "product_id": parent, "pricing_option_id": id }),
                    None => json!({ "product_id": id }),
                };
                self.context.run.bindings.insert(name, id);
            });
            break;
        }
        record["strategies_attempted"] = attempts.into();
        self.result.resolution = Some(record);
        done
    }

    /// The least id, not yet taken, of a product that fits, or of a price of the `parent` product's handle and id.
    async fn discover(
        &mut self,
        resolution: &Resolution,
        parent: Option<(&str, &str)>,
    ) -> Flow<Option<String>> {
        if !self.agent.has("get_products") {
            return Ok(None);
        }
        self.result.task = "get_products".to_owned();
        let mut request = json!({ "buying_mode": "wholesale", "account": self.account() });
        let mut fitting = Vec::new();
        for _ in 0..MAX_PAGES {
            let seen: Seen = self.agent.ask("get_products", request.clone()).await?;
            let products = seen.data["products"]
                .as_array()
                .filter(|_| seen.ok)
                .ok_or_else(|| seen.complaint())?;
            let (candidates, key) = match parent {
                Some((_, id)) => {
                    let product = products.iter().find(|product| product["product_id"] == id);
                    (
                        product.map_or(&[][..], |product| items(&product["pricing_options"])),
                        "pricing_option_id",
                    )
                }
                None => (&products[..], "product_id"),
            };
            let fit = candidates.iter().filter(|candidate| matches(&resolution.clauses, candidate));
            fitting.extend(fit.filter_map(|candidate| candidate[key].as_str().map(str::to_owned)));
            if seen.data["pagination"]["has_more"] != true {
                let is_sibling = |name: &str| {
                    name.split_once('/').map(|(product, _)| product)
                        == parent.map(|(handle, _)| handle)
                };
                let is_taken = |id: &String| {
                    self.context
                        .run
                        .bindings
                        .iter()
                        .any(|(name, own)| own == id && is_sibling(name))
                };
                return Ok(fitting
                    .into_iter()
                    .filter(|id| resolution.allow_reuse || !is_taken(id))
                    .min());
            }
            let cursor = seen.data["pagination"]["cursor"]
                .as_str()
                .ok_or("`has_more` is true, and there is no cursor")?;
            request["pagination"] = json!({ "cursor": cursor });
        }
        Err(format!("the agent lists over {MAX_PAGES} pages of products").into())
    }

    /// Replaces the handles of products and prices with the agent's own ids.
    pub(super) fn bind(&self, value: &mut Value) {
        let bindings = &self.context.run.bindings;
        let rename = |id: &mut Value, name: String| {
            if let Some(own) = bindings.get(&name) {
                *id = own.as_str().into();
            }
        };
        match value {
            _ if bindings.is_empty() => {}
            Value::Array(list) => list.iter_mut().for_each(|item| self.bind(item)),
            Value::Object(members) => {
                let product = members
                    .get("product_id")
                    .and_then(Value::as_str)
                    .unwrap_or_default()
                    .to_owned();
                let text = |id: &Value| id.as_str().unwrap_or_default().to_owned();
                for (key, value) in members {
                    match (key.as_str(), value) {
                        ("context" | "ext", _) => {}
                        ("product_id", id) => rename(id, product.clone()),
                        ("pricing_option_id", id) => rename(id, format!("{product}/{}", text(id))),
                        ("product_ids", Value::Array(ids)) => {
                            ids.iter_mut().for_each(|id| rename(id, text(id)))
                        }
                        (_, other) => self.bind(other),
                    }
                }
            }
            _ => {}
        }
    }
}
