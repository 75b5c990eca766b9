//! What the commands that work on an agent's store share.

use std::path::Path;

use adcp::operator::Operator;
use adcp::store::Store;

#[derive(clap::Args)]
pub struct StoreArg {
    /// The agent's store: sqlite:PATH or postgres://...
    #[arg(long, value_name = "URL", global = true, env = "ADCP_STORE", hide_env_values = true)]
    #[arg(default_value = "sqlite:adcp.db")]
    store: String,
}

impl StoreArg {
    /// The URL of a store that exists. Opening a mistyped path would make an empty one, in which nothing waits.
    pub fn url(&self) -> Result<&str, String> {
        match self.store.strip_prefix("sqlite:") {
            Some(path) if !Path::new(path.strip_prefix("//").unwrap_or(path)).exists() => {
                Err(format!("there is no store at {path:?}: name the agent's with --store"))
            }
            _ => Ok(&self.store),
        }
    }

    pub async fn open(&self) -> Result<Operator, Box<dyn std::error::Error>> {
        Ok(Operator::new(Store::open(self.url()?).await?))
    }
}

#[derive(clap::Args)]
pub struct Staff {
    #[command(flatten)]
    store: StoreArg,
    /// The name to record as the author of an action. The default is your login name
    #[arg(long = "as", value_name = "NAME", global = true, env = "ADCP_OPERATOR")]
    author: Option<String>,
}

impl Staff {
    pub async fn open(self) -> Result<Operator, Box<dyn std::error::Error>> {
        let operator = self.store.open().await?;
        let author = self.author.or_else(|| std::env::var("USER").ok());
        Ok(match author.filter(|own| !own.trim().is_empty()) {
            Some(name) => operator.named(name),
            None => operator,
        })
    }
}
