//! Building against another release, with no hand edit.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use adcp_tests::{peers, programs};
use serde_json::{Value, json};

/// The command that builds libraries from the schemas in `release`.
///
/// The changed profile gives our two crates build folders of their own, so the workspace's stay
/// fresh and every dependency is shared.
fn cargo(verb: &str, selection: &[&str], release: &Path, units: u32) -> Command {
    let mut cargo = programs::cargo();
    cargo.arg(verb).args(selection).args([
        "--lib",
        "--message-format",
        "json-render-diagnostics,json-diagnostic-short",
    ]);
    for package in ["adcp", "adcp-types"] {
        cargo.arg(format!("--config=profile.dev.package.{package}.codegen-units={units}"));
        cargo.arg(format!("--config=profile.dev.package.{package}.incremental=false"));
    }
    cargo.env("ADCP_SCHEMAS", release);
    cargo
}

/// Builds libraries from the schemas in `release`, and gives the file of each of `names`.
fn libraries<const N: usize>(
    verb: &str,
    selection: &[&str],
    names: [&str; N],
    release: &Path,
    units: u32,
) -> [PathBuf; N] {
    let printed = peers::output(&mut cargo(verb, selection, release, units));
    names.map(|name| {
        let messages = printed.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let built = messages.rev().find(|message| message["target"]["name"] == name);
        let built = built.expect("the library was built");
        // The last file is the one beside its dependencies.
        built["filenames"]
            .as_array()
            .and_then(|files| files.last())
            .and_then(Value::as_str)
            .expect("it has a file")
            .into()
    })
}

#[test]
fn the_types_build_from_the_full_3_1_release() {
    let [built] =
        libraries("check", &["-p", "adcp-types"], ["adcp_types"], &peers::schemas("3.1"), 31);
    let made = std::fs::read(built).unwrap();
    let has = |text: &str| made.windows(text.len()).any(|window| window == text.as_bytes());
    assert!(has("CreateMediaBuyRequest") && !has("BuyProductsRequest"));
}

/// Each schema of the pinned release, by its path.
fn pinned() -> BTreeMap<String, Value> {
    let pinned = Path::new(adcp_schemas::DIR);
    let read = |file: PathBuf| {
        let path = file.strip_prefix(pinned).unwrap().to_string_lossy().into_owned();
        (path, serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap())
    };
    peers::files(pinned, "json").into_iter().map(read).collect()
}

/// The pinned release with a new tool, optional field, enum value and required field.
fn bumped(folder: &Path) {
    let mut files = pinned();
    let mut edit =
        |path: &str, change: &dyn Fn(&mut Value)| change(files.entry(path.into()).or_default());
    let push = |list: &mut Value, item: &str| list.as_array_mut().unwrap().push(item.into());
    edit("enums/channels.json", &|schema| push(&mut schema["enum"], "hologram"));
    edit("core/format-id.json", &|schema| {
        schema["properties"]["depth"] = json!({"type": "integer"})
    });
    edit("pricing-options/cpc-option.json", &|schema| {
        schema["properties"]["tax_rate"] = json!({"type": "number"});
        push(&mut schema["required"], "tax_rate");
    });
    let object = |name: &str, member: Value| json!({"type": "object", "properties": {name: member}, "required": [name]});
    edit("media-buy/count-slots-request.json", &|schema| {
        *schema = object("channel", json!({"$ref": "/schemas/enums/channels.json"}))
    });
    edit("media-buy/count-slots-response.json", &|schema| {
        *schema = object("slots", json!({"type": "integer"}))
    });
    edit("manifest.json", &|manifest| {
        manifest["tools"]["count_slots"] = json!({
            "protocol": "media-buy", "mutating": false,
            "request_schema": "media-buy/count-slots-request.json", "response_schema": "media-buy/count-slots-response.json",
        });
    });
    write(folder, files);
}

fn write(folder: &Path, files: BTreeMap<String, Value>) {
    for (path, schema) in files {
        let (path, text) = (folder.join(path), schema.to_string());
        // An untouched file keeps its time, so that a second run builds nothing.
        if std::fs::read_to_string(&path).ok().as_ref() != Some(&text) {
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
    }
}

/// Compiles one of the programs in `adopter` against the SDK in `sdk`.
fn compile(program: &str, [sdk, tokio]: &[PathBuf; 2], out: &Path) -> Output {
    let deps = sdk.parent().unwrap();
    let mut rustc = Command::new(Path::new(env!("CARGO")).with_file_name("rustc"));
    rustc.arg(programs::root().join("tests/interop/types/adopter").join(program));
    rustc.args(["--edition=2024", "--error-format=short", "-L"]).arg(deps).arg("-o").arg(out);
    rustc.arg(format!("--extern=adcp={}", sdk.with_extension("rlib").display()));
    rustc.arg(format!("--extern=tokio={}", tokio.with_extension("rlib").display()));
    // The attribute asks cargo's variables what the SDK is called.
    rustc.env("CARGO_MANIFEST_DIR", programs::root().join("tests")).output().unwrap()
}

#[test]
fn a_bump_brings_its_tool_and_shows_what_to_change() {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("bump");
    bumped(&folder.join("release"));
    let sdk = libraries("build", &["--workspace"], ["adcp", "tokio"], &folder.join("release"), 33);

    let stale = compile("stale.rs", &sdk, &folder.join("stale"));
    let errors = String::from_utf8_lossy(&stale.stderr);
    assert!(
        errors.contains("stale.rs:7:")
            && errors.contains("E0061")
            && errors.contains("1 previous error"),
        "{errors}"
    );

    let built = compile("seller.rs", &sdk, &folder.join("seller"));
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    assert_eq!(peers::output(&mut Command::new(folder.join("seller"))).trim(), "7");
}

/// Fields that the SDK's rules read, from several domains.
const RENAMED: [&str; 9] = [
    "floor_price",
    "min_spend_per_package",
    "bid_price",
    "geo_countries",
    "max_variance_percent",
    "duration_ms_exact",
    "payment_terms",
    "proposal_terms_digest",
    "context_contains",
];

/// Gives each of those fields another name, wherever a schema defines or requires it.
fn rename(schema: &mut Value) {
    let renamed = |name: &str| RENAMED.contains(&name).then(|| format!("{name}_renamed"));
    match schema {
        Value::Array(items) => items.iter_mut().for_each(rename),
        Value::Object(keywords) => {
            if let Some(Value::Object(fields)) = keywords.get_mut("properties") {
                let all = std::mem::take(fields).into_iter();
                *fields = all.map(|(name, own)| (renamed(&name).unwrap_or(name), own)).collect();
            }
            if let Some(Value::Array(required)) = keywords.get_mut("required") {
                for name in required {
                    if let Some(new) = name.as_str().and_then(renamed) {
                        *name = new.into();
                    }
                }
            }
            if let Some(Value::String(target)) = keywords.get_mut("$ref") {
                let parts = target.split('/').map(|part| renamed(part).unwrap_or(part.to_owned()));
                *target = parts.collect::<Vec<_>>().join("/");
            }
            keywords.values_mut().for_each(rename);
        }
        _ => {}
    }
}

#[test]
fn a_release_that_renames_a_field_breaks_the_rules_that_read_it() {
    let release = Path::new(env!("CARGO_TARGET_TMPDIR")).join("renamed");
    let mut files = pinned();
    files.values_mut().for_each(rename);
    write(&release, files);

    // One check reports them all, and makes no code.
    let checked = cargo("check", &["--workspace"], &release, 35).output().unwrap();
    let errors = String::from_utf8_lossy(&checked.stderr);
    assert!(errors.contains("could not compile `adcp` (lib)"), "{errors}");
    // The tables of classes name every field, so an error there shows nothing of the rules.
    let in_rules = |line: &&str| {
        let is_rule =
            line.starts_with("adcp/src/domain/") || line.starts_with("adcp/src/services/");
        is_rule && line.contains(": error") && !line.starts_with("adcp/src/domain/fields/")
    };
    let is_noticed = |field: &&str| {
        errors.lines().filter(in_rules).any(|line| line.contains(&format!("`{field}`")))
    };
    let unnoticed: Vec<_> = RENAMED.into_iter().filter(|field| !is_noticed(field)).collect();
    assert!(unnoticed.is_empty(), "no rule fails to compile for {unnoticed:?}:\n{errors}");
}
