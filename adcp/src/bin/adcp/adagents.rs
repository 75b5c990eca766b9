//! `adcp adagents`: writes the `adagents.json` that lets an agent sell its products.

use std::io::{Write, stderr, stdout};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use adcp::Client;
use adcp::client::{Authorization, FileVerdict, WellKnown};
use adcp::types::tools::GetProducts;
use adcp::types::{GetProductsRequest, Wire};
use serde_json::{Value, json};

use crate::{Fallible, files};

#[derive(clap::Args)]
pub struct Args {
    /// The agent's URL, exactly as buyers call it
    url: String,
    /// A bearer token
    #[arg(long, value_name = "TOKEN", env = "ADCP_AUTH_TOKEN", hide_env_values = true)]
    auth: Option<String>,
    /// The id of the account whose products are listed, if the agent needs one
    #[arg(long, value_name = "ID", conflicts_with = "products")]
    account: Option<String>,
    /// Read the products from a get_products response in this file, or - for standard input, and do not call the agent
    #[arg(long, value_name = "FILE")]
    products: Option<PathBuf>,
    /// The publisher that the file is for, if the products name several
    #[arg(long)]
    domain: Option<String>,
    /// The publisher's present file, of which everything is kept
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
}

fn read(file: &Path) -> Fallible<Value> {
    let text = files::read(file)?;
    Ok(Value::from_slice(&text).map_err(|why| files::fault(file, why))?)
}

async fn products(args: &Args) -> Fallible<Vec<Value>> {
    let listed = |page: &Value| page.get("products").unwrap_or(page).as_array().cloned();
    if let Some(file) = &args.products {
        return Ok(
            listed(&read(file)?).ok_or_else(|| format!("{} has no `products`", file.display()))?
        );
    }
    let client = args.auth.iter().fold(Client::new(&args.url)?, Client::bearer);
    let mut request = json!({ "buying_mode": "wholesale" });
    args.account.iter().for_each(|id| request["account"] = json!({ "account_id": id }));
    let mut pages = client.pages::<GetProducts>(GetProductsRequest::from_value(&request)?);
    let mut all = Vec::new();
    while let Some(page) = pages.next().await {
        let page = page.map_err(|why| {
            format!("the products could not be listed: {}", why.to_string().escape_debug())
        })?;
        all.extend(listed(&page.to_value()).unwrap_or_default());
    }
    Ok(all)
}

pub async fn run(args: &Args) -> crate::Exit {
    let products = products(args).await?;
    let domain = match (&args.domain, &Authorization::publishers(&products)[..]) {
        (Some(domain), _) | (None, [domain]) => domain.clone(),
        (None, []) => return Err("no product names a publisher".into()),
        (None, all) => {
            return Err(format!(
                "each publisher has its own file; choose one with --domain: {}",
                all.join(", ")
            )
            .into());
        }
    };
    let present = args.from.as_deref().map(read).transpose()?;
    let made = Authorization::new(&domain, &args.url, &products, present)
        .map_err(|why| why.message().to_owned())?;

    let text = format!("{:#}", made.file);
    let verdict = FileVerdict::of("the result", Some(WellKnown::Adagents), text.as_bytes())?;
    if !verdict.issues.is_empty() {
        crate::check::print(&verdict, &mut stderr())?;
        return Ok(ExitCode::FAILURE);
    }
    writeln!(stdout(), "{text}")?;
    for id in &made.assumed {
        eprintln!(
            "the property {id:?} is written as the website {domain}; correct it if it is anything else"
        );
    }
    eprintln!("publish this at https://{domain}/.well-known/adagents.json");
    Ok(ExitCode::SUCCESS)
}
