//! Makes seeded requests, valid and spoilt, from the samples in `samples.json`.
//!
//! In a sample, `a|b` and `{"|": [a, b]}` are choices, and `$ord` is an id with that prefix which
//! the official mock gave out lately.

use std::collections::HashMap;

use fastrand::Rng;
use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub target: String,
    pub headers: Vec<(String, String)>,
    pub body: String,
}

pub struct Generator {
    pub rng: Rng,
    /// The platform's entry in the samples.
    pub platform: Value,
    /// What each `$name` may stand for, oldest first.
    pub known: HashMap<String, Vec<String>>,
}

impl Generator {
    /// A request from a sample: `[route, body or form, query]`. With `spoil`, it may be made wrong.
    pub fn request(&mut self, sample: &Value, spoil: bool) -> Request {
        let tenants = self.platform["tenants"].clone();
        let tenant = if spoil && self.one_in(5) { self.pick(&tenants) } else { tenants[0].clone() };
        self.known.insert("tenant".into(), vec![tenant.as_str().unwrap().into()]);
        let route =
            sample[0].as_str().unwrap().replace('~', self.platform["base"].as_str().unwrap());
        let (method, path) = route.split_once(' ').unwrap();
        let segments: Vec<String> = path.split('/').map(|segment| self.text(segment)).collect();
        let mut query = reqwest::Url::parse("http://127.0.0.1/").unwrap();
        for (name, value) in sample[2].as_object().into_iter().flatten() {
            if spoil && self.one_in(2) {
                query.query_pairs_mut().append_pair(name, &self.text(value.as_str().unwrap()));
            }
        }
        let query = query.query().map(|query| format!("?{query}")).unwrap_or_default();

        let mut body = self.fill(&sample[1]);
        let form = path == "/oauth/token";
        while spoil && !form && body.get("delay_ms").is_none() && self.one_in(3) {
            self.spoil_member(&mut body);
        }
        let mut request = Request {
            method: method.into(),
            target: segments.join("/") + &query,
            headers: self.headers(),
            body: match body {
                Value::Null => String::new(),
                Value::Array(fields) if form => {
                    fields.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("&")
                }
                body => body.to_string(),
            },
        };
        if spoil && self.one_in(8) {
            self.spoil_envelope(&mut request);
        }
        request
    }

    fn headers(&mut self) -> Vec<(String, String)> {
        let newest = |name: &str| self.known.get(name).and_then(|all| all.last().cloned());
        let bearer = newest("tok").or_else(|| newest("key")).unwrap();
        [
            ("authorization", format!("Bearer {bearer}")),
            (self.platform["header"].as_str().unwrap_or("x-unused"), newest("tenant").unwrap()),
            ("x-mock-control-token", newest("ctrl").unwrap()),
            ("signature", "sig1=:bm9uc2Vuc2U=:".into()),
            ("x-request-id", "request-1".into()),
        ]
        .map(|(name, value)| (name.to_owned(), value))
        .into()
    }

    pub fn one_in(&mut self, chances: u32) -> bool {
        self.rng.u32(..chances) == 0
    }

    pub fn pick(&mut self, choices: &Value) -> Value {
        self.rng.choice(choices.as_array().unwrap()).unwrap().clone()
    }

    fn text(&mut self, choices: &str) -> String {
        let chosen = self.rng.choice(choices.split('|').collect::<Vec<_>>()).unwrap();
        let Some((before, name)) = chosen.split_once('$') else { return chosen.into() };
        let (name, after) = name.split_at(name.find('/').unwrap_or(name.len()));
        let reach = if self.one_in(3) { 6 } else { 1 };
        let all = self.known.get(name).map_or(&[][..], Vec::as_slice);
        let value = self.rng.choice(&all[all.len().saturating_sub(reach)..]);
        format!("{before}{}{after}", value.map_or("unknown", String::as_str))
    }

    fn fill(&mut self, sample: &Value) -> Value {
        match sample {
            Value::String(choices) => self.text(choices).into(),
            Value::Array(items) => items.iter().map(|item| self.fill(item)).collect(),
            Value::Object(members) if members.contains_key("|") => {
                let chosen = self.pick(&members["|"]);
                self.fill(&chosen)
            }
            // A name that ends in `?` is there half the time.
            Value::Object(members) => members
                .iter()
                .filter_map(|(name, value)| match name.strip_suffix('?') {
                    Some(name) => self.rng.bool().then(|| (name, self.fill(value))),
                    None => Some((name.as_str(), self.fill(value))),
                })
                .collect(),
            other => other.clone(),
        }
    }

    /// Drops one member at any depth, or gives it a wrong value.
    fn spoil_member(&mut self, value: &mut Value) {
        let inner = match value {
            Value::Object(members) if !members.is_empty() => {
                let name = members.keys().nth(self.rng.usize(..members.len())).unwrap().clone();
                if self.one_in(3) {
                    members.shift_remove(&name);
                    return;
                }
                &mut members[&name]
            }
            Value::Array(items) if !items.is_empty() => self.rng.choice(items).unwrap(),
            _ => return,
        };
        if (inner.is_object() || inner.is_array()) && !self.one_in(3) {
            return self.spoil_member(inner);
        }
        let wrong = json!([null, true, false, 0, -5, 2.5, 1e21, "", "sent é<\"'&\u{0}😀", [], [null, 1, "x"], {}, { "b": 1, "a": [2.0] }]);
        *inner = self.pick(&wrong);
    }

    fn spoil_envelope(&mut self, request: &mut Request) {
        match self.rng.u8(..6) {
            0 => drop(request.headers.remove(self.rng.usize(..3))),
            1 => {
                request.headers[self.rng.usize(..3)].1 = self.text("|wrong|Bearer wrong|Basic eDp5")
            }
            2 => request.method = self.text("GET|POST|PUT|PATCH|DELETE|OPTIONS"),
            // What Node makes of a date that is not ISO 8601 is a guess of its own.
            3 if request.target.contains("/delivery?") => {}
            3 => request.target += &self.text("/|//|/more|x|%ZZ|%E9|%2F"),
            _ if request.method == "GET" => {}
            // A form with a broken escape ends the official mock's process.
            _ if request.target == "/oauth/token" => request.body = self.text("| |{}|a=b&&c"),
            _ => request.body = self.text("| |{|[]|null|7|\"text\"|{}x|{}|\u{feff}{}|a=%ZZ"),
        }
    }
}
