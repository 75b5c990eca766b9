//! Replaces `$context.…`, `$generate:…`, `$test_kit.…` and `{{…}}` with their values.

use serde_json::Value;

use super::{Context, Flow, Turn, assets};
use crate::storyboard::report::SkipReason;
use crate::storyboard::value::{Path, uuid};

/// A token that has no value.
pub(crate) enum Unresolved {
    /// An earlier step should have left it.
    Earlier(String),
    /// The run was not set up with it.
    Setup(String),
    /// The test kit has no asset for a slot.
    Asset(String),
}

/// The context key that a path starts with.
fn key_of(path: &str) -> &str {
    path.split(['.', '[']).next().unwrap_or(path)
}

impl Context {
    /// The value at a key, or at a path that starts with one.
    pub(crate) fn at(&self, path: &str) -> Option<&Value> {
        let (key, rest) = path.split_at(key_of(path).len());
        Path(rest).get(self.get(key)?)
    }

    pub(crate) fn alias(&mut self, name: &str) -> String {
        self.run.aliases.entry(name.to_owned()).or_insert_with(uuid).clone()
    }
}

impl Turn<'_> {
    /// `value` with its tokens replaced. The step is skipped if one has no value, so none is ever sent.
    pub fn resolved(&mut self, mut value: Value) -> Flow<Value> {
        let mut missing = Vec::new();
        self.substitute(&mut value, &mut missing);
        let is_moot = |token: &str| {
            let path = token.strip_prefix("$context.");
            path.is_some_and(|path| self.context.run.moot.contains(key_of(path)))
        };
        let skips = missing.iter().map(|token| match token {
            Unresolved::Earlier(token) if is_moot(token) => SkipReason::NotApplicable
                .because(format!("the step that gives `{token}` a value did not apply")),
            Unresolved::Earlier(token) => SkipReason::PrerequisiteFailed
                .because(format!("no earlier step gave `{token}` a value")),
            Unresolved::Setup(token) => {
                SkipReason::NotApplicable.because(format!("this run has no value for `{token}`"))
            }
            Unresolved::Asset(why) => SkipReason::FixtureUnavailable.because(why),
        });
        skips
            .min_by_key(|skip| skip.reason != SkipReason::PrerequisiteFailed)
            .map_or(Ok(value), |skip| Err(skip.into()))
    }

    /// Replaces the tokens that have a value, and lists the others. What is put in is not read again.
    pub fn substitute(&mut self, value: &mut Value, missing: &mut Vec<Unresolved>) {
        match value {
            Value::String(text) => match self.token(text) {
                Ok(Some(found)) => *value = found,
                Ok(None) => {}
                Err(token) => missing.push(token),
            },
            Value::Array(list) => list.iter_mut().for_each(|item| self.substitute(item, missing)),
            Value::Object(members) => {
                let known = missing.len();
                members.values_mut().for_each(|item| self.substitute(item, missing));
                if let Some(format) =
                    members.shift_remove(assets::DIRECTIVE).filter(|_| missing.len() == known)
                {
                    match assets::build(&format, self.context, self.kit) {
                        Ok(built) => members.extend(built),
                        Err(token) => missing.push(token),
                    }
                }
            }
            _ => {}
        }
    }

    fn token(&mut self, text: &str) -> Result<Option<Value>, Unresolved> {
        if let Some(path) = text.strip_prefix("$context.") {
            let found =
                self.context.at(path).ok_or_else(|| Unresolved::Earlier(text.to_owned()))?.clone();
            self.needs(key_of(path));
            return Ok(Some(found));
        }
        if let Some(path) = text.strip_prefix("$test_kit.") {
            return Path(path)
                .present(self.kit)
                .cloned()
                .map(Some)
                .ok_or_else(|| Unresolved::Setup(text.to_owned()));
        }
        if let Some(generator) = text.strip_prefix("$generate:") {
            let (kind, alias) = generator.split_once('#').unzip();
            return match kind.unwrap_or(generator) {
                "uuid_v4" | "opaque_id" => {
                    Ok(Some(alias.map_or_else(uuid, |alias| self.context.alias(alias)).into()))
                }
                _ => Err(Unresolved::Setup(text.to_owned())),
            };
        }
        if !text.contains("{{") {
            return Ok(None);
        }
        let mut pieces = text.split("{{");
        let mut whole = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            // Other braces, such as an ad server's macros, are the storyboard's own text.
            match piece
                .split_once("}}")
                .filter(|(name, _)| name.starts_with("runner.") || name.starts_with("prior_step."))
            {
                Some((name, rest)) => match self.braced(name)? {
                    found if name.len() + 4 == text.len() => return Ok(Some(found)),
                    Value::String(found) => whole.extend([&found, rest]),
                    found => whole.extend([&found.to_string(), rest]),
                },
                None => whole.extend(["{{", piece]),
            }
        }
        Ok(Some(whole.into()))
    }

    fn braced(&self, name: &str) -> Result<Value, Unresolved> {
        let token = || format!("{{{{{name}}}}}");
        let run = self.context.run.id.as_deref().unwrap_or_default();
        if let Some((step, path)) =
            name.strip_prefix("prior_step.").and_then(|rest| rest.split_once('.'))
        {
            let trace = self.context.run.steps.get(step);
            let found = trace.and_then(|trace| Path(path).present(&trace.answer)).cloned();
            let routed = trace.filter(|_| path == "operation_id").map(|_| run.into());
            return found.or(routed).ok_or_else(|| Unresolved::Earlier(token()));
        }
        match (&self.runner.listener, name.strip_prefix("runner.webhook_url:")) {
            (Some(listener), Some(step)) => Ok(listener
                .open(run, step, self.step.story.index().refusals.get(step).copied())
                .into()),
            (Some(listener), None) if name == "runner.webhook_base" => Ok(listener.url().into()),
            _ => Err(Unresolved::Setup(token())),
        }
    }
}
