//! Serving a platform: one pipeline for every call, and a thin edge for each transport.

mod a2a;
mod adapter;
mod admit;
mod agent;
mod auth;
mod body;
mod budget;
mod builder;
mod call;
mod capabilities;
pub(crate) mod compat;
pub(crate) mod config;
mod contexts;
mod declaration;
mod engine;
pub(crate) mod envelope;
mod finish;
mod gate;
mod idempotency;
mod identity;
mod issuer;
mod journaled;
mod lanes;
mod lease;
mod limits;
#[doc(hidden)]
pub mod listen;
mod long_request;
mod mcp;
pub(crate) mod observe;
mod options;
pub(crate) mod overlay;
pub(crate) mod owners;
mod pipeline;
mod rates;
mod registry;
mod rejection;
mod rpc;
pub(crate) mod service;
mod session;
mod spawned;
pub(crate) mod tasks;
mod tenants;
mod timers;
mod unsettled;
pub(crate) mod webhooks;

#[cfg(feature = "media-buy")]
pub use crate::domain::proposals::{Amount, Proposals};
#[cfg(feature = "media-buy")]
pub use crate::services::creatives::verifier::Verifier;
pub use adapter::Adapter;
pub use agent::Agent;
pub use auth::{ApiKeys, Authenticate, Jwt, ProtectedResource, RequestSigning};
pub use builder::Server;
pub use config::{Config, Directory, Tenant};
pub use contexts::Contexts;
pub use declaration::Declaration;
pub use gate::{ControllerDenied, admit_to_controller};
pub use limits::Limits;
pub use listen::address::Listen;
pub use spawned::Spawned;
pub use tasks::Tasks;
pub(crate) use tasks::wake;
pub use unsettled::{Claims, Held, HeldStep, Verdict};
pub use webhooks::WebhookSettings;

pub(crate) use auth::{Fingerprint, fingerprint};
pub(crate) use call::Call;
pub(crate) use engine::Engine;
pub(crate) use options::GrantedPaymentTerms;
pub(crate) use registry::{Flow, Registry};
pub(crate) use service::{Either, Service};
pub(crate) use session::{Session, Work};
pub(crate) use unsettled::{Setback, Subject};
