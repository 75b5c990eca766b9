//! An adopter may give the SDK another name in `Cargo.toml`.

use std::path::Path;
use std::process::Command;

use adcp_tests::{peers, programs};
use serde_json::Value;

const MANIFEST: &str = r#"
    package = { name = "adopter", version = "0.1.0" }
    lib = { path = "lib.rs" }
    dependencies = { protocol = { package = "adcp", version = "*" } }
    [workspace]
"#;

const SELLER: &str = "
    use protocol::prelude::*;

    pub struct Seller;

    #[protocol::platform(jobs(u32))]
    impl Platform for Seller {
        async fn resolve(&self, _: &Caller, _: Option<&AccountKey>) -> Result<Account<Self>> {
            Err(Error::account_not_found())
        }
    }

    #[protocol::platform]
    impl Sales for Seller {
        async fn create_media_buy(&self, _: CreateMediaBuyRequest, cx: &Ctx<Self>) -> Reply<CreateMediaBuy> {
            cx.defer(7_u32)
        }
    }

    #[protocol::platform]
    impl Resume<u32> for Seller {
        async fn resume(&self, order: u32, cx: &Ctx<Self>) -> Reply<CreateMediaBuy> {
            cx.defer(order)
        }
    }
";

#[test]
fn the_attribute_finds_the_sdk_under_its_new_name() {
    let build = ["build", "--workspace", "--bin", "adcp", "--message-format", "json"];
    let printed = peers::output(programs::cargo().args(build));
    let messages: Vec<Value> = printed.lines().flat_map(serde_json::from_str).collect();
    let sdk = (messages.iter().filter(|message| message["target"]["name"] == "adcp"))
        .flat_map(|message| message["filenames"].as_array().into_iter().flatten())
        .filter_map(Value::as_str)
        .find(|file| file.ends_with(".rmeta"))
        .map(|file| Path::new(file).with_extension("rlib"))
        .expect("the library was built");

    let project = tempfile::tempdir().unwrap();
    std::fs::write(project.path().join("Cargo.toml"), MANIFEST).unwrap();
    std::fs::write(project.path().join("lib.rs"), SELLER).unwrap();
    let mut rustc = Command::new(Path::new(env!("CARGO")).with_file_name("rustc"));
    rustc.args(["lib.rs", "--edition=2024", "--crate-type=lib", "--emit=metadata", "-L"]);
    rustc.arg(sdk.parent().unwrap()).arg(format!("--extern=protocol={}", sdk.display()));
    peers::output(rustc.current_dir(&project).env("CARGO_MANIFEST_DIR", project.path()));
}
