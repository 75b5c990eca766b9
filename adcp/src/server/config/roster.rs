//! The callers and operators of a configuration file, which are replaced when the file is read again.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, RwLock};

use super::{CallerEntry, Config};
use crate::platform::Caller;
use crate::server::Engine;
use crate::server::auth::{Fingerprint, fingerprint};
use crate::{Error, Result};

/// What one reading of the file says. It holds no key, only digests.
#[derive(Default)]
pub(crate) struct Members {
    pub(super) entries: HashMap<String, CallerEntry>,
    pub keys: HashMap<Fingerprint, Caller>,
    /// The callers that have access tokens, by the claim that names them.
    pub subjects: HashMap<String, Caller>,
    /// The operators' names, by their keys.
    pub operators: HashMap<Fingerprint, String>,
    tenants: HashMap<String, &'static str>,
}

/// Keeps one copy of each tenant's name for good, so that it can be lent out across a reload.
fn lasting(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock();
    let name = names.get(name).copied().unwrap_or_else(|| name.to_owned().leak());
    names.insert(name);
    name
}

impl Members {
    /// Adds a caller with its `keys`, or says what it shares with an earlier one.
    pub(super) fn add_caller(
        &mut self,
        entry: &CallerEntry,
        keys: Vec<String>,
    ) -> Result<(), &'static str> {
        let who = Caller::new(&entry.name);
        let who =
            entry.billing.iter().fold(who, |who, parties| who.with("billing", parties.clone()));
        let who = entry.agent_url.iter().fold(who, |who, url| who.with("agent_url", &**url));
        let who = entry.brand_domain.iter().fold(who, |who, own| who.with("brand_domain", &**own));
        if keys.is_empty() && entry.subject.is_none() {
            return Err("token is missing or empty");
        } else if keys
            .iter()
            .any(|key| self.keys.insert(fingerprint(key.as_bytes()), who.clone()).is_some())
        {
            return Err("token is also an earlier caller's");
        } else if entry
            .subject
            .iter()
            .any(|own| self.subjects.insert(own.clone(), who.clone()).is_some())
        {
            return Err("subject is also an earlier caller's");
        } else if entry.name.is_empty()
            || self.entries.insert(entry.name.clone(), entry.clone()).is_some()
        {
            return Err("name is empty, or also an earlier caller's");
        }
        self.tenants.insert(entry.name.clone(), lasting(&entry.tenant));
        Ok(())
    }

    /// Adds one key of an operator's, or says what is wrong with it.
    pub fn add_operator(&mut self, name: &str, key: &str) -> Result<(), &'static str> {
        let digest = fingerprint(key.as_bytes());
        if name.trim().is_empty() {
            return Err("name is empty");
        } else if key.trim().chars().count() < 20 {
            return Err("token needs at least 20 characters; `adcp keygen` makes one");
        } else if self.keys.contains_key(&digest)
            || self.operators.insert(digest, name.trim().to_owned()).is_some()
        {
            return Err("token is also a caller's, or an earlier operator's");
        }
        Ok(())
    }
}

/// The present members. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct Roster {
    members: Arc<RwLock<Arc<Members>>>,
    pub(super) file: Arc<OnceLock<PathBuf>>,
}

impl Roster {
    pub fn new(members: Members) -> Roster {
        Roster { members: Arc::new(RwLock::new(Arc::new(members))), file: Arc::default() }
    }

    pub fn members(&self) -> Arc<Members> {
        self.members.read().clone()
    }

    pub fn tenant_of(&self, caller: &Caller) -> Option<&'static str> {
        self.members.read().tenants.get(caller.name()).copied()
    }

    pub(super) fn reload(&self) -> Result<()> {
        let file =
            self.file.get().ok_or_else(|| Error::config("the configuration is not from a file"))?;
        let new = Config::load(file)?.roster.members();
        let mut members = self.members.write();
        // An editor that is caught in the middle of saving leaves such a file.
        if new.entries.is_empty() && !members.entries.is_empty() {
            return Err(Error::config(format!("{}: it has no callers any more", file.display())));
        }
        *members = new;
        Ok(())
    }

    /// Reads the file again at each SIGHUP, until the agent stops.
    pub(in crate::server) fn reload_at_hangup(&self, engine: &Engine) -> Result<()> {
        #[cfg(unix)]
        if self.file.get().is_some() {
            use tokio::signal::unix::{SignalKind, signal};
            let (mut hangups, roster) = (signal(SignalKind::hangup())?, self.clone());
            engine.running.spawn(engine.stop.clone().run_until_cancelled_owned(async move {
                while hangups.recv().await.is_some() {
                    match roster.reload() {
                        Ok(()) => {
                            eprintln!("{} callers were read again", roster.members().entries.len())
                        }
                        Err(error) => tracing::error!(
                            cause = error.cause_text(),
                            "the callers stay as they were"
                        ),
                    }
                }
            }));
        }
        Ok(())
    }
}
