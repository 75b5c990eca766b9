//! `adcp storyboard`: lists, shows and runs storyboards.

mod browse;
pub mod options;
mod run;
mod step;

use crate::Exit;

/// What to do with storyboards.
#[derive(clap::Subcommand)]
pub enum Args {
    /// List the storyboards of a bundle, and the platform types
    List(browse::List),
    /// Show a storyboard's phases, steps and checks
    Show(browse::Show),
    /// Run one step, and print the context for the next
    Step(Box<step::Args>),
    /// Run storyboards: those named, or those that the agent's capabilities select
    Run(Box<run::Args>),
}

pub async fn run(args: Args) -> Exit {
    let exit = match args {
        Args::List(args) => browse::list(&args).await,
        Args::Show(args) => browse::show(&args).await,
        Args::Step(args) => step::run(&args).await,
        Args::Run(args) => run::run(&args).await,
    };
    // An error's own message is for an agent's callers; its cause is for whoever runs this.
    exit.map_err(|error| {
        match error.downcast_ref::<adcp::Error>().and_then(adcp::Error::cause_text) {
            Some(cause) => cause.into(),
            None => error,
        }
    })
}
