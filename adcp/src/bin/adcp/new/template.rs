//! A new project's files: one of the example agents, inside the frame in `templates/project`.

use std::path::{Path, PathBuf};

use adcp::mock::Specialism;
use include_dir::{Dir, DirEntry, include_dir};

use super::Kind;

static EXAMPLES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/examples");
static TEMPLATES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/templates");

/// A specialism's example, its storyboard in `templates/storyboards`, and its official storyboard.
fn sources(kind: Kind) -> (&'static str, &'static str, String) {
    let official = kind.as_str().replace('-', "_");
    let Kind::Adapter(specialism) = kind else {
        return ("governance_agent", "governance", official);
    };
    match specialism {
        Specialism::SalesNonGuaranteed => ("non_guaranteed_seller", "sales", official),
        Specialism::SalesSocial => ("social_seller", "social", official),
        Specialism::SignalMarketplace => ("signals_agent", "signals", official),
        Specialism::CreativeTemplate => ("creative_template_agent", "template", official),
        Specialism::CreativeAdServer => ("creative_ad_server_agent", "ad_server", official),
        Specialism::SponsoredIntelligence => ("si_agent", "conversation", "si_baseline".to_owned()),
        _ => ("guaranteed_seller", "sales", official),
    }
}

fn missing(path: &str) -> String {
    format!("this build of the command lacks the template {path}")
}

fn file(root: &Dir<'static>, path: &str) -> Result<&'static str, String> {
    root.get_file(path).and_then(|file| file.contents_utf8()).ok_or_else(|| missing(path))
}

/// Each file below the folder `path`, with its path from there.
fn tree(root: &Dir<'static>, path: &str) -> Result<Vec<(&'static Path, &'static str)>, String> {
    let mut pending = vec![root.get_dir(path).ok_or_else(|| missing(path))?];
    let mut files = Vec::new();
    while let Some(folder) = pending.pop() {
        for entry in folder.entries() {
            match entry {
                DirEntry::Dir(folder) => pending.push(folder),
                DirEntry::File(file) => {
                    files.extend(file.path().strip_prefix(path).ok().zip(file.contents_utf8()))
                }
            }
        }
    }
    Ok(files)
}

/// The example's configuration without its live caller, whose token is public.
fn config(example: &str, name: &str) -> Result<String, String> {
    let text =
        file(&EXAMPLES, &format!("{example}.toml"))?.replace("\r\n", "\n").replace(example, name);
    let is_test = |block: &str| {
        [r#"mode = "mock""#, r#"mode = "sandbox""#].iter().any(|mode| block.contains(mode))
    };
    let is_live = |block: &&str| block.contains("[[caller]]") && !is_test(block);
    Ok(text
        .trim_end()
        .split("\n\n")
        .filter(|block| !is_live(block))
        .collect::<Vec<_>>()
        .join("\n\n")
        + "\n")
}

/// The files of a folder of `templates`, with their blanks filled.
fn frame(folder: &str, blanks: &[(&str, &str)]) -> Result<Vec<(PathBuf, String)>, String> {
    let fill = |(path, text): (&Path, &str)| {
        let filled =
            blanks.iter().fold(text.to_owned(), |text, (blank, value)| text.replace(blank, value));
        // Cargo may leave a hidden file out of the SDK's package, so its template is not hidden.
        let is_hidden = path == Path::new("gitignore.in");
        (if is_hidden { ".gitignore".into() } else { path.with_extension("") }, filled)
    };
    Ok(tree(&TEMPLATES, folder)?.into_iter().map(fill).collect())
}

/// An ad server that has an adapter.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Upstream {
    GoogleAdManager,
    Revive,
}

impl Upstream {
    pub fn title(self) -> &'static str {
        match self {
            Upstream::GoogleAdManager => "Google Ad Manager",
            Upstream::Revive => "Revive Adserver",
        }
    }
}

/// Like [`files`], for a project on an adapter.
pub fn for_upstream(
    upstream: Upstream,
    name: &str,
    sdk: &str,
) -> Result<Vec<(PathBuf, String)>, String> {
    let id = match upstream {
        Upstream::GoogleAdManager => "google-ad-manager",
        Upstream::Revive => "revive",
    };
    let blanks = [
        ("%NAME%", name),
        ("%UPSTREAM%", id),
        ("%CRATE%", &format!("adcp_{}", id.replace('-', "_"))),
        ("%TITLE%", upstream.title()),
        ("%RUST%", env!("CARGO_PKG_RUST_VERSION")),
        ("%ADAPTER%", &super::sdk::adapter(sdk, id)),
        ("%SDK%", sdk),
    ];
    let mut files = frame("upstream-project", &blanks)?;
    let own = tree(&TEMPLATES, &format!("upstreams/{id}"))?;
    files.extend(own.into_iter().map(|(path, text)| (path.to_owned(), text.to_owned())));
    Ok(files)
}

/// Each file's path in the project, and its text. `sdk` is the members of the dependency on `adcp`.
pub fn files(specialism: Kind, name: &str, sdk: &str) -> Result<Vec<(PathBuf, String)>, String> {
    let (example, storyboard, official) = sources(specialism);
    let mut files = vec![
        ("agent.toml".into(), config(example, name)?),
        (
            "clippy.toml".into(),
            file(&EXAMPLES, "clippy.toml")?
                .replace("Copy this beside your Cargo.toml. It makes", "This makes"),
        ),
        (
            "storyboards/main.yaml".into(),
            file(&TEMPLATES, &format!("storyboards/{storyboard}.yaml"))?.to_owned(),
        ),
    ];
    let blanks = [
        ("%NAME%", name),
        ("%SPECIALISM%", specialism.as_str()),
        ("%OFFICIAL%", &official),
        ("%DOMAIN%", specialism.feature()),
        ("%RUST%", env!("CARGO_PKG_RUST_VERSION")),
        // Last, since a path may hold any text.
        ("%SDK%", sdk),
    ];
    let mut project = frame("project", &blanks)?;
    if specialism == Kind::Governance {
        // It has no mock, and a README and a test of its own.
        let own = frame("governance", &blanks)?;
        project
            .retain(|(path, _)| !path.starts_with("src") && own.iter().all(|own| own.0 != *path));
        project.extend(own);
    }
    files.extend(project);

    let run = format!("cargo run --example {example} -- --config adcp/examples/{example}.toml");
    for (path, text) in tree(&EXAMPLES, example)? {
        let mut own = String::new();
        for line in text.lines() {
            // A module that several examples share becomes the project's own.
            match line
                .strip_prefix("#[path = \"../")
                .and_then(|rest| rest.strip_suffix("/mod.rs\"]"))
            {
                Some(shared) => {
                    let folder = Path::new("src").join(shared);
                    files.extend(
                        tree(&EXAMPLES, shared)?
                            .into_iter()
                            .map(|(path, text)| (folder.join(path), text.to_owned())),
                    );
                }
                None => own.extend([line, "\n"]),
            }
        }
        let own = own.replace(&run, "cargo run -- --config agent.toml");
        files.push((
            Path::new("src").join(path),
            own.replace("//! adcp mock-server", "//! cargo run --bin adcp-mock -- mock-server"),
        ));
    }
    Ok(files)
}
