//! Which account each id was given out for, so that a request that names only the id keeps its mode.

mod ids;

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use self::ids::{IDS, IdKind, TASK};
use super::{Call, Engine, Session};
use crate::mode::Mode;
use crate::platform::{AccountKey, Caller, Identity, Scope, TaskRef};
use crate::store::{Commit, Key, Record, Write, decode};
use crate::types::json::{Kind, Node};
use crate::types::{ErrorCode, Idempotency};
use crate::wire::Version;
use crate::{Error, Result};

pub(super) const KIND: &str = "owner";

/// An account that an id was given out for.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Owner {
    /// What finds the account again.
    pub key: Option<AccountKey>,
    account: String,
    mode: Mode,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tenant: Option<String>,
}

impl Owner {
    pub fn is(&self, account: &Identity) -> bool {
        self.account == account.id && self.mode == account.mode && self.is_in_tenant_of(account)
    }

    /// An owner that was stored with no tenant is in whichever one its key leads to.
    fn is_in_tenant_of(&self, account: &Identity) -> bool {
        self.tenant.is_none() || self.tenant == account.tenant
    }

    fn is_same(&self, new: &Owner) -> bool {
        let same_tenant =
            self.tenant == new.tenant || (self.tenant.is_none() && self.key == new.key);
        (&self.account, self.mode) == (&new.account, new.mode) && same_tenant
    }

    /// Whether the two are in different tenants, which the caller reaches by different keys.
    fn rivals(&self, other: &Owner) -> bool {
        let known = self.tenant.is_some() && other.tenant.is_some();
        known && self.tenant != other.tenant && self.key != other.key
    }

    /// Whether the id may be used for `account`. What was given with no account named serves the whole mode.
    /// A task is still found after its account's mode has changed, so that its failure can be seen.
    fn admits(&self, account: &Identity, kind: &IdKind) -> bool {
        let (same_account, same_mode) = (self.account == account.id, self.mode == account.mode);
        let fits = (same_account && (same_mode || kind.member == TASK))
            || (same_mode && self.key.is_none());
        fits && self.is_in_tenant_of(account)
    }
}

/// An id to record with the answer.
pub(crate) struct Owned {
    key: Key,
    owner: Owner,
    /// When the record of the id ends, if it does.
    expires: Option<i64>,
}

impl Owned {
    pub fn new(scope: &Scope, member: &str, id: &str) -> Owned {
        let owner = Owner {
            key: scope.key.clone(),
            account: scope.account.id.clone(),
            mode: scope.account.mode,
            tenant: scope.account.tenant.clone(),
        };
        Owned { key: key(&scope.caller, member, id), owner, expires: None }
    }
}

fn key(caller: &Caller, member: &str, id: &str) -> Key {
    Key::new(KIND, caller.name(), [member, ":", id].concat())
}

fn owners_in(record: Option<&Record>) -> Result<Vec<Owner>> {
    record.map_or(Ok(Vec::new()), decode)
}

/// Calls `found` with each string at `path`.
fn visit<'a>(node: Node<'a>, path: &[&str], found: &mut impl FnMut(&'a str)) {
    match (node.kind(), path) {
        (Kind::Array, _) => node.items().for_each(|item| visit(item, path, found)),
        (_, []) => node.as_str().into_iter().for_each(found),
        (_, ["*", rest @ ..]) => node.entries().for_each(|(_, inner)| visit(inner, rest, found)),
        (_, [member, rest @ ..]) => {
            node.get(member).into_iter().for_each(|inner| visit(inner, rest, found))
        }
    }
}

/// The members of `object` at which a kind's `paths` start, each with its kind and its path.
fn starts<'a>(
    object: Node<'a>,
    paths: fn(&IdKind) -> &'static [&'static [&'static str]],
) -> impl Iterator<Item = (&'static IdKind, &'static [&'static str], Node<'a>)> {
    let members: Vec<_> = object.entries().collect();
    let paths = IDS.iter().flat_map(move |kind| paths(kind).iter().map(move |path| (kind, *path)));
    paths.filter_map(move |(kind, path)| {
        Some((kind, path, members.iter().find(|(key, _)| *key == path[0])?.1))
    })
}

/// Resolves a request's account: the one that it names, else that of an id in it, else the caller's home.
pub(crate) async fn open(
    engine: &Engine,
    caller: &Caller,
    input: Node<'_>,
    version: Version,
) -> Result<Session> {
    let (mut places, mut keys) = (Vec::new(), Vec::new());
    for (kind, path, member) in starts(input, |kind| kind.in_requests) {
        visit(member, &path[1..], &mut |id| {
            places.push((kind, path[0]));
            keys.push(key(caller, kind.member, id));
        });
    }
    let mut recorded = Vec::new();
    for (place, record) in places.into_iter().zip(engine.store.get_many(&keys).await?) {
        recorded.extend(
            record.as_ref().map(decode::<Vec<Owner>>).transpose()?.map(|owners| (place, owners)),
        );
    }

    let named = input.get(field!(ListAccountsRequest.account)).and_then(AccountKey::read);
    let implied = named.is_none();
    let key = match (named, recorded.first()) {
        (None, Some(((kind, _), owners))) => {
            // In a list, an ambiguous id is so wherever it stands.
            for (_, owners) in recorded.iter().filter(|((own, _), _)| own.member == kind.member) {
                sole(engine, caller, kind, owners)?;
            }
            sole(engine, caller, kind, owners)?.key.clone()
        }
        (named, _) => named,
    };
    let session = engine.open(caller, key, version, Default::default()).await?;
    let account = &session.scope.account;
    for (index, ((kind, member), owners)) in recorded.iter().enumerate() {
        // With no account named, the further ids may belong to any account of the same mode.
        let fits = |owner: &Owner| {
            // So may any id but a task's among accounts that have an overlay, and so one holder.
            let shared = session.scope.pool.is_some() && kind.member != TASK;
            owner.admits(account, kind)
                || ((shared || (implied && index > 0)) && owner.mode == account.mode)
        };
        if !owners.iter().any(fits) && !kind.chosen {
            return Err(match kind.member {
                TASK => TaskRef::not_found(),
                _ => Error::new(
                    kind.not_found,
                    format!("this account has no such `{}`", kind.member),
                )
                .at(format!("/{member}")),
            });
        }
    }
    Ok(session)
}

/// The account that an id stands for. One given out in two modes or tenants, or chosen in two accounts, stands for neither.
fn sole<'a>(
    engine: &Engine,
    caller: &Caller,
    kind: &IdKind,
    owners: &'a [Owner],
) -> Result<&'a Owner> {
    let first = owners.first().filter(|first| {
        let one_thing =
            !kind.chosen || owners.len() == 1 || engine.pool(caller, first.mode).is_some();
        one_thing && owners.iter().all(|owner| owner.mode == first.mode && !owner.rivals(first))
    });
    first.ok_or_else(ambiguous)
}

fn ambiguous() -> Error {
    Error::new(ErrorCode::AccountAmbiguous, "several accounts have this id, so name one")
        .at(pointer!(ListAccountsRequest.account))
}

/// For each of `ids`, the key of the account that it was given out for, if that is another one in the call's mode.
#[cfg(feature = "media-buy")]
pub(crate) async fn elsewhere(
    call: Call<'_>,
    member: &str,
    ids: &[&str],
) -> Result<Vec<Option<AccountKey>>> {
    let Scope { caller, account, .. } = call.scope();
    let keys: Vec<Key> = ids.iter().map(|id| key(caller, member, id)).collect();
    let other = |record: &Option<Record>| {
        let owners = owners_in(record.as_ref())?.into_iter();
        let owners = owners.filter(|owner| owner.mode == account.mode);
        let first = owners.min_by_key(|owner| !owner.is_in_tenant_of(account));
        Ok(first.filter(|owner| !owner.is(account)).and_then(|owner| owner.key))
    };
    call.engine.store.get_many(&keys).await?.iter().map(other).collect()
}

/// For each of `ids`, the first account in the call's mode that it was given out for.
#[cfg(feature = "media-buy")]
pub(crate) async fn firsts(
    call: Call<'_>,
    member: &str,
    ids: &[&str],
) -> Result<Vec<Option<Owner>>> {
    let keys: Vec<Key> = ids.iter().map(|id| key(&call.scope().caller, member, id)).collect();
    let first = |record: &Option<Record>| {
        Ok(owners_in(record.as_ref())?.into_iter().find(|owner| owner.mode == call.mode()))
    };
    call.engine.store.get_many(&keys).await?.iter().map(first).collect()
}

impl Engine {
    /// The account that this caller was given `id` for, where the resolver does not know it by that id.
    pub(crate) async fn owner_of_account_id(
        &self,
        caller: &Caller,
        id: &str,
    ) -> Result<Option<Owner>> {
        let record = self.store.get(&key(caller, field!(AccountRefId.account_id), id)).await?;
        let mut owners = owners_in(record.as_ref())?;
        match owners.pop() {
            Some(last) if owners.iter().any(|owner| owner.rivals(&last)) => Err(ambiguous()),
            last => Ok(last),
        }
    }
}

/// The writes that make the records of `ids` end at `expires`. Each fails if its record has changed since.
#[cfg(feature = "sponsored-intelligence")]
pub(crate) async fn expiring(
    call: Call<'_>,
    member: &str,
    ids: &[&str],
    expires: i64,
) -> Result<Vec<Write>> {
    let keys: Vec<Key> = ids.iter().map(|id| key(&call.scope().caller, member, id)).collect();
    let records = call.engine.store.get_many(&keys).await?.into_iter().flatten();
    Ok(records
        .map(|own| Write::put(own.key, own.value).expires(expires).if_version(own.version))
        .collect())
}

#[cfg(any(feature = "media-buy", feature = "sponsored-intelligence"))]
impl Call<'_> {
    /// Like [`remember`](Self::remember), for an id that is forgotten at `expires`, unless another request keeps it longer.
    pub fn remember_until(self, member: &'static str, id: &str, expires: i64) {
        let owned = Owned { expires: Some(expires), ..Owned::new(self.scope(), member, id) };
        self.session.work.staged.lock().owned.push(owned);
    }
}

/// Stages the ids that an answer gives out.
pub(crate) fn gather(call: Call<'_>, answer: Node<'_>) {
    if call.scope().caller.is_anonymous() {
        return;
    }
    for (kind, path, member) in starts(answer, |kind| kind.in_answers) {
        // An id that the request named was only repeated, which says nothing of whose it is.
        let asked = call.input.get(kind.member).and_then(Node::as_str);
        visit(member, &path[1..], &mut |id| {
            if asked != Some(id) || kind.given_by_echo {
                call.remember(kind.member, id);
            }
        });
    }
}

/// Commits `writes`, and adds each of `owned` to its id's owners.
pub(crate) async fn commit(call: Call<'_>, owned: &[Owned], writes: &[&[Write]]) -> Result<Commit> {
    let store = &call.engine.store;
    if owned.is_empty() {
        return Ok(store.commit(writes.concat()).await?);
    }
    let stored = async || {
        store.get_many(&owned.iter().map(|owned| owned.key.clone()).collect::<Vec<_>>()).await
    };
    // A mutation's ids are usually new, so its first try reads nothing.
    let mut read = match call.tool.idempotency {
        Idempotency::Required => vec![None; owned.len()],
        _ => stored().await?,
    };
    loop {
        let count = writes.iter().map(|part| part.len()).sum::<usize>() + owned.len();
        let mut all = Vec::with_capacity(count);
        writes.iter().for_each(|part| all.extend_from_slice(part));
        // An id that a rule noted for one account is noted again for the answer's, and the first counts.
        let mut noted = HashSet::new();
        let firsts =
            owned.iter().zip(&read).filter(|(own, _)| owned.len() == 1 || noted.insert(&own.key));
        for (owned, record) in firsts {
            let mut owners = owners_in(record.as_ref())?;
            let is_new = !owners.iter().any(|owner| owner.is_same(&owned.owner));
            let until = record.as_ref().map_or(owned.expires, |record| record.expires);
            let expires = until.zip(owned.expires).map(|(old, new)| old.max(new));
            if is_new || expires != until {
                owners.extend(is_new.then(|| owned.owner.clone()));
                let mut write = Write::put(owned.key.clone(), serde_json::to_vec(&owners)?);
                write.expires = expires;
                all.push(write.if_unchanged(record.as_ref()));
            }
        }
        if store.commit(all).await? == Commit::Done {
            return Ok(Commit::Done);
        }
        let again = stored().await?;
        if again == read {
            return Ok(Commit::Conflict);
        }
        read = again;
    }
}
