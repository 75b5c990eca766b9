//! What follows the options in each `--help`.

pub const MAIN: &str = "\
Examples:
  adcp new my-seller
  adcp call https://seller.example get_adcp_capabilities
  adcp storyboard run https://seller.example/mcp

Exit codes:
  0  success
  1  the thing checked failed: the agent refused, a step failed or a file is invalid
  2  wrong usage, or a file or an agent could not be reached

Environment:
  ADCP_AUTH_TOKEN     the token for --auth, which keeps it out of shell history
  ADCP_CLIENT_SECRET  the secret for --client-secret
  ADCP_OPERATOR       the name for --as
  ADCP_STORE          the store for --store
  NO_COLOR            turns colour off";

pub const ADAGENTS: &str = "\
Examples:
  adcp adagents https://ads.news.example/mcp > adagents.json
  adcp adagents https://ads.news.example/mcp --products products.json --from present.json > adagents.json

Exits 1, and writes nothing, if the file would not be valid.";

#[cfg(feature = "server")]
pub const BACKUP: &str = "\
Examples:
  adcp backup monday.db --store sqlite:state.db

To restore, stop the agent, copy the backup to a new path, and make that the agent's store.";

#[cfg(feature = "server")]
pub const BUYS: &str = "\
Examples:
  adcp buys list --brand boots.example --status active
  adcp buys statements --from 2027-03-01 --to 2027-03-31 > march.csv";

pub const CHECK: &str = "\
Examples:
  adcp check news.example
  adcp check adagents.json --json

Exits 1 if a file is not valid, or if a domain publishes neither.";

pub const KEYGEN: &str = "\
Examples:
  adcp keygen >> agency.keys
  adcp keygen --signing-key webhooks.pem > jwks.json";

pub const CALL: &str = r#"Examples:
  adcp call https://seller.example
  adcp call https://seller.example get_products '{"buying_mode":"brief","brief":"CTV sports"}'
  adcp call https://seller.example create_media_buy @buy.json --wait --json
  adcp call https://seller.example/.well-known/agent-card.json list_accounts

Exits 1 if the agent answers with an error, and 2 if no answer comes."#;

#[cfg(feature = "server")]
pub const CERTIFY: &str = "\
Examples:
  adcp certify https://seller.example/mcp
  adcp certify https://seller.example/mcp --account qa-7 --product homepage --html report.html

Exits 1 if a field failed, a buy is left that nobody was asked to cancel, or the account is not a sandbox one.";

#[cfg(feature = "server")]
pub const CLAIMS: &str = "\
Examples:
  adcp claims list --store sqlite:state.db
  adcp claims settle ID --done answer.json --store sqlite:state.db";

pub const COMPLETIONS: &str = "\
Examples:
  adcp completions bash > ~/.local/share/bash-completion/completions/adcp
  adcp completions fish > ~/.config/fish/completions/adcp.fish";

pub const MOCK_SERVER: &str = "\
Examples:
  adcp mock-server sales-guaranteed
  adcp mock-server signal-marketplace --port 0 --json";

pub const NEW: &str = "\
Examples:
  adcp new my-seller
  adcp new my-signals --specialism signal-marketplace --sdk-path ../sdk/adcp";

pub const STORYBOARD: &str = "\
Examples:
  adcp storyboard list
  adcp storyboard show sales_guaranteed
  adcp storyboard run https://seller.example/mcp sales_guaranteed
  adcp storyboard run https://seller.example --protocol a2a --format junit > report.xml";

pub const VALIDATE: &str = "\
Examples:
  adcp validate create_media_buy request buy.json
  adcp validate get_products response - --json < answer.json";

#[cfg(feature = "server")]
pub const WORK: &str = r#"Examples:
  adcp work --store sqlite:state.db inbox
  adcp work --store sqlite:state.db approve ID --as ana
  adcp work --store sqlite:state.db decline TICKET "The flight has ended.""#;
