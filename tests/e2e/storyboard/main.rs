//! The storyboard runner, against agents that are scripted to be right or wrong.

mod agent;
mod bundles;
mod checks;
mod command;
mod flow;
mod format;
mod guard;
mod own;
mod probes;
mod released;
mod released_bundle;
mod released_flow;
mod views;
