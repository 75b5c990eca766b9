//! Idempotency, tasks, webhooks, limits and authentication, over real sockets.

mod answers;
mod claims;
mod limits;
mod outages;
mod replay;
mod signatures;
mod support;
mod tasks;
mod tokens;
mod webhooks;
