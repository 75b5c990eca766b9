//! Serving callers of earlier releases. Handlers and rules know only the current one.

mod outline;
mod respell;
mod trim;

use std::sync::LazyLock;

use serde_json::{Value, json};

use self::outline::Outline;
pub(crate) use self::outline::Release;
use self::respell::list;
pub(crate) use self::trim::with_node;
use crate::schema::{Issue, Schemas};
use crate::types::json::Node;
use crate::types::{ErrorCode, ToolInfo, Wire};
use crate::wire::Version;
use crate::{Error, Result};

/// Lists of what is on offer. An offer that a release cannot express is none for its callers.
const OFFERS: [&str; 6] =
    ["available_actions", "formats", "products", "proposals", "signals", "transformers"];

/// The release that the types were generated from.
pub(crate) fn current() -> &'static Release {
    static CURRENT: LazyLock<Release> = LazyLock::new(|| Release::new(Schemas::pinned().clone()));
    &CURRENT
}

fn earlier(version: Version) -> Option<&'static Release> {
    static EARLIER: LazyLock<Vec<(Version, Release)>> = LazyLock::new(|| {
        let versions = Version::supported().filter(|version| *version < Version::current());
        versions
            .filter_map(|version| {
                Some((version, Release::new(Schemas::earlier(&version.to_string())?)))
            })
            .collect()
    });
    let found =
        (version < Version::current()).then(|| EARLIER.iter().find(|(own, _)| *own == version));
    found.flatten().map(|(_, release)| release)
}

/// The discovery of a buyer from before version 3, with the `buying_mode` that the spec gives it.
pub(super) fn before_version_3(tool: &str, request: Node<'_>) -> Option<Vec<u8>> {
    let newer = ["buying_mode", "adcp_version", "adcp_major_version"];
    if tool != "get_products" || newer.iter().any(|key| request.get(key).is_some()) {
        return None;
    }
    let mut request = request.to_value();
    request.as_object_mut()?.insert(newer[0].into(), "brief".into());
    Some(request.to_vec())
}

/// Whether a request that has `issues` under the current release is good under its own.
pub(super) fn admits(
    version: Version,
    tool: &ToolInfo,
    request: Node<'_>,
    issues: &[Issue],
) -> Result<bool> {
    let Some(release) = earlier(version) else { return Ok(false) };
    let (Some(then), Some(now)) =
        (release.file(tool.request_schema), current().file(tool.request_schema))
    else {
        return Ok(false);
    };
    // 3.0 lets an account have several governance agents, and all but one would go unconsulted.
    let overgoverned = issues.iter().any(|issue| issue.pointer.ends_with("/governance_agents"));
    // Earlier schemas leave it to their prose that a buy is of something.
    let empty = tool.name == "create_media_buy"
        && ["packages", "proposal_id"].iter().all(|key| request.get(key).is_none());
    // 3.0 had no `adcp_version`, and some of its schemas are closed.
    let valid = then.issues(request).iter().all(|issue| issue.pointer == "/adcp_version");
    // The controller's `account` was free in 3.0, and the resolver's mode is what gates it.
    let exempt = tool.name == "comply_test_controller";
    Ok(!overgoverned
        && !empty
        && valid
        && (exempt || newer_members_hold(release, request, &then, &now)?))
}

/// An earlier release lets anything pass under a name that it does not know, but a handler reads
/// such a member as the current release defines it.
fn newer_members_hold(
    release: &Release,
    node: Node<'_>,
    then: &Outline,
    now: &Outline,
) -> Result<bool> {
    if then.is_empty() || now.accepts(node) {
        return Ok(true);
    }
    for item in node.items() {
        if !newer_members_hold(release, item, &*release.items(then)?, &*current().items(now)?)? {
            return Ok(false);
        }
    }
    for (key, member) in node.entries() {
        let now = current().member(now, key)?;
        let holds = if then.declares(key) {
            newer_members_hold(release, member, &*release.member(then, key)?, &now)?
        } else {
            now.accepts(member)
        };
        if !holds {
            return Ok(false);
        }
    }
    Ok(true)
}

/// A completed answer that is valid under the current release, as `version` has it, if that
/// differs.
///
/// What has changed something is never withheld: if `version` cannot express it, it goes as it is.
pub(super) fn answer(
    version: Version,
    tool: &ToolInfo,
    request: Node<'_>,
    answer: Node<'_>,
) -> Result<Option<Vec<u8>>> {
    let Some(release) = earlier(version) else { return Ok(None) };
    let Some(outline) = release.file(tool.response_schema) else { return Ok(None) };
    if !respell::misleads(version, tool.name) && outline.accepts(answer) {
        return Ok(None);
    }
    let mut whole = answer.to_value();
    respell::answer(version, tool.name, request, &mut whole);
    let reports_change = tool.mutating || tool.name == "get_task_status";
    let answer = match release.trimmed(tool.response_schema, &whole)? {
        Some(trimmed) => match missing_records(&whole, &trimmed) {
            None => Some(trimmed),
            Some(missing) if !reports_change => noted(trimmed, &missing, version, &outline)?,
            Some(_) => None,
        },
        None => None,
    };
    if answer.is_none() && !reports_change {
        let message = format!(
            "AdCP {version} cannot express this answer; ask with adcp_version {}",
            Version::current()
        );
        let details = json!({ "supported_versions": [Version::current().to_string()] });
        return Err(Error::new(ErrorCode::VersionUnsupported, message)
            .at("/adcp_version")
            .details(details));
    } else if answer.is_none() {
        tracing::warn!(tool = tool.name, %version, "the caller's release cannot express this answer, so it is sent as it is");
    }
    Ok(Some(answer.unwrap_or(whole).to_vec()))
}

/// The name of a top-level list that has lost records, such as buys or creatives.
fn missing_records(whole: &Value, trimmed: &Value) -> Option<String> {
    let mut names = whole.as_object()?.keys().filter(|name| !OFFERS.contains(&name.as_str()));
    let lost = |name: &&String| {
        let all = list(whole, name);
        all.first().is_some_and(Value::is_object) && list(trimmed, name).len() < all.len()
    };
    names.find(lost).cloned()
}

/// The answer with a warning that a list is short, if it has a place for one.
fn noted(
    mut answer: Value,
    short: &str,
    version: Version,
    outline: &Outline,
) -> Result<Option<Value>> {
    let message = format!("`{short}` leaves out what AdCP {version} cannot express");
    let warning = Error::new(ErrorCode::VersionUnsupported, message).field(short).to_value();
    answer["errors"] = list(&answer, "errors").iter().cloned().chain([warning]).collect();
    Ok(with_node(&answer, |node| outline.accepts(node))?.then_some(answer))
}
