//! Serving a platform: one pipeline for every call, and a thin edge for each transport.

mod a2a;
mod adapter;
mod admit;
mod agent;
mod auth;
mod body;
mod builder;
mod call;
mod capabilities;
mod compat;
pub(crate) mod config;
mod controller;
mod engine;
mod envelope;
mod finish;
mod idempotency;
mod identity;
mod lease;
mod limits;
#[doc(hidden)]
pub mod listen;
mod mcp;
mod observe;
mod owners;
mod pipeline;
mod rpc;
mod rules;
mod session;
mod spawned;
mod tasks;
#[cfg(feature = "media-buy")]
pub(crate) mod updates;
mod webhooks;

pub use adapter::Adapter;
pub use agent::Agent;
pub use auth::{ApiKeys, Authenticate, Jwt, ProtectedResource, RequestSigning};
pub use builder::Server;
pub use config::{Config, Directory, Tenant};
pub use controller::{ControllerDenied, admit_to_controller};
pub use idempotency::{Claims, Held, Verdict};
pub use limits::Limits;
pub use listen::address::Listen;
#[cfg(feature = "media-buy")]
pub use rules::compact::Proposals;
#[cfg(feature = "media-buy")]
pub use rules::library::Verifier;
pub use spawned::Spawned;
pub use tasks::Tasks;
pub(crate) use tasks::wake;
pub use webhooks::WebhookSettings;

use call::Call;
use engine::Engine;
use session::Session;
