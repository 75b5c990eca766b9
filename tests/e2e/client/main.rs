//! The buyer's client, against scripted agents.

mod command;
mod directory;
mod extraction;
mod fake;
mod receiver;
mod transports;
mod typed;
