//! Takes secrets out of results.

use serde_json::{Map, Value};

use super::{Outcome, StepResult};

const MARK: &str = "[redacted]";

/// The runner contract's names, and then the protocol's other credentials and its bank details, without their separators.
const SECRET_KEYS: &str = "authorization credential credentials token apikey xapikey password secret \
    clientsecret refreshtoken accesstoken authtoken bearer sessiontoken offeringtoken cookie setcookie \
    checkouttoken usertoken continuationtoken rightskey sealedcredentials governancecontext \
    bank iban accountnumber routingnumber";

/// A shorter value would be found in ordinary text.
const SHORTEST: usize = 6;

pub(crate) fn is_secret_key(key: &str) -> bool {
    let letters =
        || key.bytes().filter(|byte| !b"-_".contains(byte)).map(|byte| byte.to_ascii_lowercase());
    SECRET_KEYS.split(' ').any(|secret| letters().eq(secret.bytes()))
}

/// The values that no result may show.
#[derive(Clone, Debug, Default)]
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    pub fn add(&mut self, secret: &str) {
        if secret.len() >= SHORTEST
            && self.0.len() < 256
            && !self.0.iter().any(|known| known == secret)
        {
            self.0.push(secret.to_owned());
        }
    }

    /// Adds the text under every secret key of a value.
    pub fn learn(&mut self, value: &Value) {
        crate::storyboard::value::anywhere(value, &mut |key, value| {
            value.as_str().filter(|_| is_secret_key(key)).inspect(|secret| self.add(secret));
            false
        });
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub fn text(&self, text: &mut String) {
        for secret in self.iter() {
            if text.contains(secret) {
                *text = text.replace(secret, MARK);
            }
        }
    }

    pub fn value(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.text(text),
            Value::Array(list) => list.iter_mut().for_each(|item| self.value(item)),
            Value::Object(members) => self.object(members),
            _ => {}
        }
    }

    fn object(&self, members: &mut Map<String, Value>) {
        if members.keys().any(|key| self.iter().any(|secret| key.contains(secret))) {
            let renamed = std::mem::take(members).into_iter().map(|(mut key, value)| {
                self.text(&mut key);
                (key, value)
            });
            *members = renamed.collect();
        }
        for (key, value) in members {
            if is_secret_key(key) { *value = MARK.into() } else { self.value(value) }
        }
    }

    pub fn step(&self, step: &mut StepResult) {
        let values = [&mut step.request, &mut step.response, &mut step.resolution];
        values.into_iter().flatten().for_each(|value| self.value(value));
        self.object(&mut step.needs);
        self.text(&mut step.place.text);
        step.error.iter_mut().for_each(|error| self.text(error));
        if let super::Verdict::Skipped(skip) = &mut step.verdict {
            self.text(&mut skip.detail);
        }
        for check in &mut step.checks {
            check.place.iter_mut().for_each(|place| self.text(&mut place.text));
            let hidden =
                check.pointer.iter().flat_map(|pointer| pointer.split('/')).any(is_secret_key);
            match &mut check.outcome {
                Outcome::Failed { expected, actual } => {
                    if hidden && !actual.is_null() {
                        *actual = MARK.into();
                    }
                    self.value(expected);
                    self.value(actual);
                }
                Outcome::NotApplicable(why) => self.text(why),
                Outcome::Passed => {}
            }
        }
    }
}
