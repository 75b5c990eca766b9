//! Building against another release, with no hand edit.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use adcp_tests::{peers, programs};
use serde_json::{Value, json};

/// Builds libraries from the schemas in `release`, and gives the file of each of `names`.
///
/// The changed profile gives our two crates build folders of their own, so the workspace's stay
/// fresh and every dependency is shared.
fn libraries<const N: usize>(
    verb: &str,
    selection: &[&str],
    names: [&str; N],
    release: &Path,
    units: u32,
) -> [PathBuf; N] {
    let mut cargo = programs::cargo();
    cargo.arg(verb).args(selection).args(["--lib", "--message-format", "json-render-diagnostics"]);
    for package in ["adcp", "adcp-types"] {
        cargo.arg(format!("--config=profile.dev.package.{package}.codegen-units={units}"));
        cargo.arg(format!("--config=profile.dev.package.{package}.incremental=false"));
    }
    let printed = peers::output(cargo.env("ADCP_SCHEMAS", release));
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

/// The pinned release with a new tool, optional field, enum value and required field.
fn bumped(folder: &Path) {
    let pinned = Path::new(adcp_schemas::DIR);
    let mut files = std::collections::BTreeMap::new();
    for file in peers::files(pinned, "json") {
        let path = file.strip_prefix(pinned).unwrap().to_string_lossy().into_owned();
        files.insert(path, serde_json::from_slice::<Value>(&std::fs::read(file).unwrap()).unwrap());
    }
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
