//! Writes `idle_seller`: the example `guaranteed_seller`, with a first line in each handler that
//! answers without doing any work if the configuration ends with `# idle: TOOL`.
//! Writes `lying_seller`: `soap_seller` without the lines that send targeting and pauses.

use std::path::Path;

const IDLE: [(&str, &str); 7] = [
    (
        "get_products",
        "GetProductsResponse::new().products(Vec::<Product>::new()).cache_scope(\"public\")",
    ),
    (
        "create_media_buy",
        "CreateMediaBuySuccess::new(\"made_up\", DateTime::now(), 1, [Package::new(\"made_up\")]).media_buy_status(\"pending_creatives\")",
    ),
    ("update_media_buy", "UpdateMediaBuySuccess::new(req.media_buy_id, 1)"),
    ("get_media_buys", "GetMediaBuysResponse::new(Vec::<MediaBuyState>::new())"),
    (
        "get_media_buy_delivery",
        "GetMediaBuyDeliveryResponse::new(ReportingPeriod::new(DateTime::now(), DateTime::now()), Vec::<MediaBuyDelivery>::new())",
    ),
    (
        "sync_creatives",
        "SyncCreativesSuccess::new(req.creatives.into_iter().flatten().map(|c| SyncedCreative::new(c.creative_id, \"created\").status(\"approved\")))",
    ),
    (
        "list_creatives",
        "ListCreativesResponse::new(CreativeQuerySummary::new(0, 0), PaginationResponse::new(false), Vec::<ListedCreative>::new())",
    ),
];

const LIES: [(&str, &str); 2] = [
    (
        "asked: Option<&TargetingInput>) {",
        "asked: Option<&TargetingInput>) { let asked = asked.filter(|_| false);",
    ),
    ("if let Some(paused) = req.paused {", "if let Some(paused) = req.paused.filter(|_| false) {"),
];

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result {
    idle_seller()?;
    lying_seller()
}

/// A program's source without its opening comment, which no included file may have.
fn source_of(file: &Path) -> Result<String> {
    let source = std::fs::read_to_string(file)?;
    Ok(source
        .lines()
        .filter(|line| !line.starts_with("//!"))
        .flat_map(|line| [line, "\n"])
        .collect())
}

fn lying_seller() -> Result {
    println!("cargo::rerun-if-changed=e2e/certify/soap_seller.rs");
    let mut source = source_of(Path::new("e2e/certify/soap_seller.rs"))?;
    for (honest, lying) in LIES {
        let (before, after) = source.split_once(honest).ok_or(honest)?;
        source = [before, lying, after].concat();
    }
    Ok(std::fs::write(Path::new(&std::env::var("OUT_DIR")?).join("lying_seller.rs"), source)?)
}

fn idle_seller() -> Result {
    let example =
        Path::new(&std::env::var("CARGO_MANIFEST_DIR")?).join("../adcp/examples/guaranteed_seller");
    println!("cargo::rerun-if-changed=../adcp/examples/guaranteed_seller/main.rs");
    let mut source = source_of(&example.join("main.rs"))?;
    for (tool, answer) in IDLE {
        let start = source.find(&format!("async fn {tool}(")).ok_or(tool)?;
        let body = start + source[start..].find("> {\n").ok_or(tool)? + 4;
        let chosen = format!(
            "std::fs::read_to_string(\"agent.toml\").is_ok_and(|own| own.ends_with(\"# idle: {tool}\"))"
        );
        source.insert_str(body, &format!("if {chosen} {{ return done({answer}); }}\n"));
    }
    let folder = example.display().to_string().replace('\\', "/");
    let source = source
        .replace("mod holds;", "#[path = \"holds.rs\"] mod holds;")
        .replace("mod orders;", "#[path = \"orders.rs\"] mod orders;")
        .replace("#[path = \"", &format!("#[path = \"{folder}/"));
    Ok(std::fs::write(Path::new(&std::env::var("OUT_DIR")?).join("idle_seller.rs"), source)?)
}
