//! `adcp mock-server`: runs a mock upstream.

use std::process::ExitCode;

pub(crate) use adcp::mock::Options as Args;

pub(crate) async fn run(args: Args) -> crate::Exit {
    args.serve().await?;
    Ok(ExitCode::SUCCESS)
}
