//! Signals: which ones a request asks for, and who may cache the response.

pub(crate) mod feed;
pub(crate) mod reference;
pub(crate) mod search;
#[cfg(test)]
mod tests;

use crate::types::Deployment;

/// Removes the key of each deployment that is not live, since a buyer who targets it reaches nobody.
pub(crate) fn hide_early_keys(deployments: &mut [Deployment]) {
    for deployment in deployments {
        match deployment {
            Deployment::Platform(at) if !at.is_live => at.activation_key = None,
            Deployment::Agent(at) if !at.is_live => at.activation_key = None,
            _ => {}
        }
    }
}
