//! Where a new project gets the SDK, as the members of a Cargo dependency.

use std::path::Path;

use serde_json::Value;

const ASK: &str =
    "give --sdk-path with the `adcp` crate's folder, or --sdk-git with its repository";

/// A TOML string. JSON's escapes are all TOML's too.
fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

/// The crate in `folder`, or in its `adcp` folder.
pub fn at_path(folder: &Path) -> Result<String, String> {
    let is_sdk = |folder: &Path| {
        let manifest = std::fs::read_to_string(folder.join("Cargo.toml")).unwrap_or_default();
        manifest.lines().any(|line| line.trim() == r#"name = "adcp""#)
    };
    let found = [folder.to_owned(), folder.join("adcp")].into_iter().find(|folder| is_sdk(folder));
    let found =
        found.ok_or_else(|| format!("{} is not the `adcp` crate's folder", folder.display()))?;
    let whole = found.canonicalize().map_err(|why| crate::files::fault(&found, why))?;
    let text = whole.to_str().ok_or_else(|| format!("{} is not UTF-8", whole.display()))?;
    Ok(format!("path = {}", quoted(text)))
}

/// The adapter `id` from the same source as `sdk`. Only a path differs.
pub fn adapter(sdk: &str, id: &str) -> String {
    match sdk.strip_suffix('"').filter(|sdk| sdk.starts_with("path")) {
        Some(folder) => format!("{folder}/adapters/{id}\""),
        None => sdk.to_owned(),
    }
}

pub fn in_git(url: &str) -> String {
    format!("git = {}", quoted(url))
}

/// The source that this command was installed or built from, so that the templates match the SDK.
pub fn of_this_command() -> Result<String, String> {
    let source = installed_from().unwrap_or_default();
    if let Some((url, revision)) = source.strip_prefix("git+").and_then(|git| git.rsplit_once('#'))
    {
        let url = url.split_once('?').map_or(url, |(url, _branch)| url);
        Ok(format!("{}, rev = {}", in_git(url), quoted(revision)))
    } else if source.starts_with("registry+") || source.starts_with("sparse+") {
        Ok(format!("version = {}", quoted(env!("CARGO_PKG_VERSION"))))
    } else {
        at_path(Path::new(env!("CARGO_MANIFEST_DIR")))
            .map_err(|_| format!("the SDK's source was not found: {ASK}"))
    }
}

/// What `cargo install` recorded beside this program's folder, such as `git+URL#REVISION`.
fn installed_from() -> Option<String> {
    let record = std::env::current_exe().ok()?.parent()?.parent()?.join(".crates2.json");
    let record: Value = serde_json::from_slice(&std::fs::read(record).ok()?).ok()?;
    let ours = concat!("adcp ", env!("CARGO_PKG_VERSION"), " (");
    let mut installs = record["installs"].as_object()?.keys();
    installs.find_map(|install| Some(install.strip_prefix(ours)?.strip_suffix(')')?.to_owned()))
}
