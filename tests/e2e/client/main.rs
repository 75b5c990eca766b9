//! The buyer's client, against scripted agents and against our server, and that server's A2A edge.

mod command;
mod deployed;
mod directory;
mod earlier;
mod edge;
mod extraction;
mod fake;
mod hosts;
mod parity;
mod receiver;
mod seller;
mod together;
mod transports;
mod typed;
