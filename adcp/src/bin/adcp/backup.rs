//! `adcp backup`: copies a SQLite store while its agent serves.

use std::path::PathBuf;
use std::process::ExitCode;

use adcp::store::Store;

use crate::staff::StoreArg;

#[derive(clap::Args)]
pub struct Args {
    /// The file to write. It must not exist yet
    file: PathBuf,
    #[command(flatten)]
    store: StoreArg,
}

pub async fn run(args: Args) -> crate::Exit {
    Store::backup(args.store.url()?, &args.file).await?;
    eprintln!("{} is written. It has keys and credentials, so guard it.", args.file.display());
    Ok(ExitCode::SUCCESS)
}
