//! `refs_resolve`: every reference in one set names a member of another.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::Evidence;
use crate::storyboard::format::model::RefSet;
use crate::storyboard::report::Outcome;
use crate::storyboard::value::Path;
use crate::wire::canonical_url::CanonicalUrl;

/// An agent's address without what tells its transports apart.
fn agent_of(url: &str) -> String {
    let canonical =
        CanonicalUrl::parse(url).map_or_else(|_| url.to_owned(), |url| url.as_str().to_owned());
    let suffixes =
        ["/", "/.well-known/agent-card.json", "/.well-known/agent.json", "/mcp", "/a2a", "/sse"];
    suffixes
        .iter()
        .fold(canonical.as_str(), |url, suffix| url.strip_suffix(suffix).unwrap_or(url))
        .to_owned()
}

fn comparable(key: &str, value: &Value) -> Value {
    value
        .as_str()
        .filter(|_| key.ends_with("url"))
        .map_or_else(|| value.clone(), |url| agent_of(url).into())
}

pub(super) fn resolve(on: &Evidence<'_>) -> Outcome {
    let (check, data) = (on.check, &on.seen.data);
    let (Some(source), Some(target)) = (&check.source, &check.target) else {
        return Outcome::moot("it names no sets");
    };
    let kept = Value::Object(
        on.turn
            .context
            .run
            .implied
            .clone()
            .into_iter()
            .chain(on.turn.context.values.clone())
            .collect(),
    );
    let members = |set: &RefSet| {
        let found = Path(&set.path).all(if set.from == "context" { &kept } else { data });
        found.into_iter().filter(|member| member.is_object())
    };
    let identity = |member: &Value| -> Map<_, _> {
        check.match_keys.iter().map(|key| (key.clone(), comparable(key, &member[key]))).collect()
    };
    let known: HashSet<_> =
        members(target).map(identity).filter(|keys| !keys.values().any(Value::is_null)).collect();
    let is_in_scope = |member: &Value| {
        check.scope.as_ref().is_none_or(|scope| {
            let own = if scope.equals == "$agent_url" {
                on.turn.agent.endpoint.as_str()
            } else {
                &scope.equals
            };
            comparable(&scope.key, &member[&scope.key]) == comparable(&scope.key, &own.into())
        })
    };
    let is_strict = check.on_out_of_scope.as_deref() == Some("fail");
    let mut listed = HashSet::new();
    let missing = members(source).filter(|member| {
        if is_in_scope(member) { !known.contains(&identity(member)) } else { is_strict }
    });
    let missing: Vec<_> =
        missing.map(identity).filter(|keys| listed.insert(keys.clone())).take(100).collect();
    if !missing.is_empty() && target.from != "context" && data["pagination"]["has_more"] == true {
        return Outcome::moot("what is missing may be on a later page");
    }
    Outcome::of(
        missing.is_empty(),
        format!("each of `{}` among `{}`", source.path, target.path),
        json!({ "missing": missing }),
    )
}
