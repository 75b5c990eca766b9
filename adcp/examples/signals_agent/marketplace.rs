//! The marketplace's records, and what they are in AdCP. Replace this with your own platform's.

use adcp::types::*;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
pub struct Cohorts {
    pub cohorts: Vec<Cohort>,
}

#[derive(Deserialize)]
pub struct Cohort {
    pub cohort_id: String,
    pub pricing: Vec<Price>,
    name: String,
    description: String,
    member_count: f64,
    total_universe: f64,
    data_provider_domain: String,
    data_provider_id: String,
    data_provider_name: String,
    value_type: SignalValueType,
    range: Option<Box<SignalRange>>,
}

#[derive(Deserialize)]
pub struct Price {
    pub pricing_id: String,
    cpm_amount: f64,
    currency: String,
    minimum_spend: Option<f64>,
}

impl Price {
    /// What this many activations commit. Impressions are paid for as they are used.
    pub fn minimum(&self, activations: usize) -> adcp::Result<adcp::Money> {
        adcp::Money::rounded(self.minimum_spend.unwrap_or(0.0) * activations as f64, &self.currency)
    }
}

impl Cohort {
    /// How many of its words are in a brief, which is in lower case.
    pub fn relevance(&self, brief: &str) -> usize {
        let text = format!("{} {}", self.name, self.description).to_lowercase();
        text.split(|letter: char| !letter.is_alphanumeric())
            .filter(|word| word.len() > 3 && brief.contains(word))
            .count()
    }

    pub fn signal(&self, deployments: impl Iterator<Item = Deployment>) -> Signal {
        let prices = self.pricing.iter();
        let prices = prices.map(|price| {
            VendorPricingOptionCpm::new(&*price.pricing_id, price.cpm_amount, &price.currency)
        });
        let mut signal = Signal::new(
            &self.cohort_id,
            &self.name,
            self.description_with_minimums(),
            SignalCatalogType::Marketplace,
            deployments,
        )
        .signal_ref(SignalRefDataProvider::new(&self.data_provider_domain, &self.data_provider_id))
        .data_provider(&self.data_provider_name)
        .value_type(self.value_type.clone())
        .coverage_percentage(100.0 * self.member_count / self.total_universe.max(1.0))
        .pricing_options(prices);
        signal.range = self.range.clone();
        signal
    }

    /// A signal's price has no field for a minimum spend, so the description states it.
    fn description_with_minimums(&self) -> String {
        let minimums = self.pricing.iter().filter_map(|price| {
            let (id, least, currency) = (&price.pricing_id, price.minimum_spend?, &price.currency);
            Some(format!(" The price {id} has a minimum spend of {least} {currency}."))
        });
        self.description.clone() + &minimums.collect::<String>()
    }
}

/// Where the marketplace can deliver for one operator.
#[derive(Deserialize)]
pub struct Outlets {
    destinations: Vec<Outlet>,
}

#[derive(Deserialize)]
pub struct Outlet {
    pub destination_id: String,
    platform_code: Option<String>,
    agent_url: Option<Url>,
}

impl Outlets {
    pub fn all(&self) -> Vec<Destination> {
        let destination = |outlet: &Outlet| match (&outlet.agent_url, &outlet.platform_code) {
            (Some(url), _) => Some(DestinationAgent::new(url.clone()).into()),
            (None, code) => Some(DestinationPlatform::new(code.as_ref()?).into()),
        };
        self.destinations.iter().filter_map(destination).collect()
    }

    pub fn of_agent(&self, url: &Url) -> Option<&Outlet> {
        self.destinations.iter().find(|outlet| outlet.agent_url.as_ref() == Some(url))
    }

    pub fn of_platform(&self, code: &str) -> Option<&Outlet> {
        self.destinations.iter().find(|outlet| outlet.platform_code.as_deref() == Some(code))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Activation {
    pub activation_id: String,
    pub cohort_id: String,
    pub destination_id: String,
    status: String,
    expires_at: DateTime,
    platform_segment_id: Option<String>,
    agent_activation_key: Option<AgentKey>,
}

#[derive(Serialize, Deserialize)]
struct AgentKey {
    agent_segment: String,
}

impl Activation {
    pub fn is_pending(&self) -> bool {
        matches!(&*self.status, "pending" | "in_progress")
    }

    pub fn has_expired(&self) -> bool {
        self.expires_at.timestamp().is_ok_and(|end| end <= Timestamp::now())
    }

    fn is_live(&self) -> bool {
        self.status == "active" && !self.has_expired()
    }

    fn key(&self) -> Option<ActivationKey> {
        match (&self.agent_activation_key, &self.platform_segment_id) {
            (Some(key), _) => {
                Some(ActivationKeyValue::new("agent_segment", &key.agent_segment).into())
            }
            (None, segment) => Some(ActivationKeySegmentId::new(segment.as_ref()?).into()),
        }
    }
}

/// A cohort's state at a destination, named as the buyer named it. The seat there is always the operator's own.
pub fn deployment(to: &Destination, activation: Option<&Activation>) -> Option<Deployment> {
    let live = activation.is_some_and(Activation::is_live);
    let key = activation.and_then(Activation::key).map(Box::new);
    match to {
        Destination::Platform(to) => {
            let mut deployment = DeploymentPlatform::new(&to.platform, live);
            deployment.activation_key = key;
            Some(deployment.into())
        }
        Destination::Agent(to) => {
            let mut deployment = DeploymentAgent::new(to.agent_url.clone(), live);
            deployment.activation_key = key;
            Some(deployment.into())
        }
        _ => None,
    }
}
