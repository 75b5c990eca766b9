//! All that waits for a person, in one list.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{AbandonedWebhook, Approval, Deed, Operator, Subject, Ticket};
use crate::mode::Mode;
use crate::platform::approval::WAITING;
use crate::server::webhooks::abandoned;
use crate::server::{Claims, Held, Verdict};
use crate::services::sales::waiting::TICKETS;
use crate::services::terms::monitor::{BreachNotice, NOTICES};
use crate::store::{Commit, Key, Record, Write, decode};
use crate::types::ErrorCode;
use crate::{Error, Result};

/// Something that waits for a person.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Item {
    /// A buy or creatives to [approve](Operator::approve) or [decline](Operator::decline).
    Approval(Approval),
    /// A change to make by hand, and then [confirm](Operator::confirm), or to decline.
    Change(Box<Ticket>),
    /// A request to [settle](Operator::settle), having looked at the upstream.
    Unsettled(Held),
    /// A breach to [make good](Operator::grant) or [dismiss](Operator::dismiss).
    Breach(Box<BreachNotice>),
    /// A webhook to [retry](Operator::retry) or dismiss.
    Webhook(AbandonedWebhook),
}

/// Which variant an [`Item`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum ItemKind {
    Approval,
    Change,
    Unsettled,
    Breach,
    Webhook,
}

impl ItemKind {
    /// Every kind.
    pub const ALL: [ItemKind; 5] =
        [Self::Approval, Self::Change, Self::Unsettled, Self::Breach, Self::Webhook];

    /// Its name in JSON and in metrics.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Approval => "approval",
            Self::Change => "change",
            Self::Unsettled => "unsettled",
            Self::Breach => "breach",
            Self::Webhook => "webhook",
        }
    }
}

/// The kinds of record that are items, which have no scope.
const STORED: [&str; 4] = [WAITING, TICKETS, NOTICES, abandoned::KIND];

impl Item {
    fn of(record: &Record) -> Result<Item> {
        Ok(match record.key.kind {
            WAITING => Item::Approval(decode(record)?),
            TICKETS => Item::Change(decode(record)?),
            NOTICES => Item::Breach(decode(record)?),
            _ => Item::Webhook(AbandonedWebhook::of(record)?),
        })
    }

    fn head(&self) -> (ItemKind, &str, Mode, Option<&str>) {
        match self {
            Item::Approval(own) => (ItemKind::Approval, &own.id, own.mode, Some(&own.caller)),
            Item::Change(own) => (ItemKind::Change, &own.id, own.mode, Some(&own.caller)),
            Item::Unsettled(own) => (ItemKind::Unsettled, &own.id, own.mode, Some(&own.caller)),
            Item::Breach(own) => (ItemKind::Breach, &own.id, own.mode, own.caller.as_deref()),
            Item::Webhook(own) => (ItemKind::Webhook, &own.id, own.mode, None),
        }
    }

    /// Its kind.
    pub fn kind(&self) -> ItemKind {
        self.head().0
    }

    /// What to act on it by.
    pub fn id(&self) -> &str {
        self.head().1
    }

    /// The mode of its account.
    pub fn mode(&self) -> Mode {
        self.head().2
    }

    /// The caller that it comes from, if that is known.
    pub fn buyer(&self) -> Option<&str> {
        self.head().3
    }

    /// Since when it has waited.
    pub fn opened_at(&self) -> Timestamp {
        match self {
            Item::Approval(own) => own.opened_at,
            Item::Change(own) => own.opened_at.parse().unwrap_or_default(),
            Item::Unsettled(own) => own.began,
            Item::Breach(own) => own.breach.raised_at,
            Item::Webhook(own) => own.abandoned_at,
        }
    }

    /// What is wanted of staff, in the SDK's own words.
    pub fn task(&self) -> &'static str {
        match self {
            Item::Approval(Approval { subject: Subject::Buy(_), .. }) => "Approve buy",
            Item::Approval(_) => "Review creative",
            Item::Change(_) => "Change by hand",
            Item::Unsettled(_) => "Settle request",
            Item::Breach(_) => "Breach",
            Item::Webhook(_) => "Failed webhook",
        }
    }

    /// What a list says of it, whatever its kind, as a JSON object.
    pub fn summary(&self) -> serde_json::Value {
        serde_json::json!({
            "id": self.id(), "kind": self.kind(), "mode": self.mode(), "opened_at": self.opened_at(),
            "title": self.title(), "buyer": self.buyer(),
        })
    }

    /// What it is about. It may hold the buyer's text.
    pub fn title(&self) -> String {
        match self {
            Item::Approval(own) => own.title(),
            Item::Change(own) => own.name.as_ref().unwrap_or(&own.media_buy_id).clone(),
            Item::Unsettled(own) => {
                let about = own.media_buy_id.as_ref().or(own.brand.as_ref());
                format!("{} for {}", own.tool, about.unwrap_or(&own.account))
            }
            Item::Breach(own) => own.name.as_ref().unwrap_or(&own.media_buy_id).clone(),
            Item::Webhook(own) => format!("Webhook to {}", own.origin),
        }
    }
}

/// An item that has not been read whole.
#[derive(Debug)]
pub(super) struct Listed {
    pub kind: ItemKind,
    pub mode: Mode,
    /// In Unix milliseconds.
    pub opened: i64,
    source: Source,
}

#[derive(Debug)]
enum Source {
    Stored(Record),
    Held(Box<Held>),
}

impl Listed {
    fn of(record: Record) -> Result<Listed> {
        let kind = match record.key.kind {
            WAITING => ItemKind::Approval,
            TICKETS => ItemKind::Change,
            NOTICES => ItemKind::Breach,
            _ => ItemKind::Webhook,
        };
        // Each kind stores its mode before any of the buyer's text, so a count need not parse the rest.
        let text = String::from_utf8_lossy(&record.value[..record.value.len().min(256)]);
        let mode = text
            .split_once("\"mode\":\"")
            .and_then(|(_, rest)| rest.split('"').next()?.parse().ok());
        let (mode, opened) = match mode.zip(record.due) {
            Some(known) => known,
            None => Item::of(&record).map(|own| (own.mode(), own.opened_at().as_millisecond()))?,
        };
        Ok(Listed { kind, mode, opened, source: Source::Stored(record) })
    }

    pub fn id(&self) -> &str {
        match &self.source {
            Source::Stored(record) => &record.key.id,
            Source::Held(held) => &held.id,
        }
    }

    pub fn item(&self) -> Result<Item> {
        match &self.source {
            Source::Stored(record) => Item::of(record),
            Source::Held(held) => Ok(Item::Unsettled((**held).clone())),
        }
    }
}

/// What waited when [`Operator::inbox`] was called, oldest first.
#[derive(Debug)]
pub struct Inbox(pub(super) Vec<Listed>);

impl Inbox {
    pub(super) fn of(&self, mode: Mode, kind: Option<ItemKind>) -> impl Iterator<Item = &Listed> {
        self.0
            .iter()
            .filter(move |own| own.mode == mode && kind.is_none_or(|kind| kind == own.kind))
    }

    /// How many items of one mode there are, of one kind or of all.
    pub fn count(&self, mode: Mode, kind: Option<ItemKind>) -> usize {
        self.of(mode, kind).count()
    }

    /// Those items, from the place `from`. Each is read as it is reached.
    pub fn items(
        &self,
        mode: Mode,
        kind: Option<ItemKind>,
        from: usize,
    ) -> impl Iterator<Item = Result<Item>> {
        self.of(mode, kind).skip(from).map(Listed::item)
    }
}

/// A ticket stays in the store for a while once it is decided.
fn is_open(record: &Record) -> bool {
    record.key.kind != TICKETS || record.expires.is_none()
}

impl Operator {
    /// All that waits for a person.
    pub async fn inbox(&self) -> Result<Inbox> {
        let mut listed = Vec::new();
        for kind in STORED {
            for record in
                self.store.list(kind, "", None, usize::MAX).await?.into_iter().filter(is_open)
            {
                listed.push(Listed::of(record)?);
            }
        }
        for held in self.claims().list().await?.into_iter().filter(|own| own.needs_operator) {
            let (mode, opened) = (held.mode, held.began.as_millisecond());
            listed.push(Listed {
                kind: ItemKind::Unsettled,
                mode,
                opened,
                source: Source::Held(Box::new(held)),
            });
        }
        listed.sort_by_key(|own| own.opened);
        Ok(Inbox(listed))
    }

    /// The open item with this id.
    pub async fn item(&self, id: &str) -> Result<Option<Item>> {
        let records = self.store.get_many(&STORED.map(|kind| Key::new(kind, "", id))).await?;
        match records.into_iter().flatten().find(is_open) {
            Some(record) => Item::of(&record).map(Some),
            None => Ok(self
                .claims()
                .list()
                .await?
                .into_iter()
                .find(|own| own.id == id)
                .map(Item::Unsettled)),
        }
    }

    /// The requests that are neither finished nor undone, with those that the agent is still settling.
    pub fn claims(&self) -> Claims {
        Claims::new(self.store.clone())
    }

    /// Says what became of an unsettled request, as [`Claims::settle`] does.
    pub async fn settle(&self, id: &str, verdict: Verdict) -> Result<()> {
        let deed = match verdict {
            Verdict::NotDone => Deed::SettledAsNotDone,
            Verdict::Done(_) => Deed::SettledAsDone,
            Verdict::Purged => Deed::SettledAsPurged,
        };
        if let Some(item @ Item::Unsettled(_)) = self.item(id).await? {
            let writes = self.record((id, item.mode(), item.title()), deed, None)?;
            match self.claims().settle_with(id, verdict, &writes).await {
                Err(error) if *error.code() == ErrorCode::ReferenceNotFound => {}
                settled => return settled,
            }
        }
        // Another answer may have been given, so even one's own earlier verdict is not repeated.
        match self.action_on(id).await? {
            Some(_) => Err(self.closed(id).await?),
            None => Err(Error::new(ErrorCode::ReferenceNotFound, "no held claim has this id")),
        }
    }

    /// Queues an abandoned webhook again. It has the same key, so a receiver that did take it can tell.
    pub async fn retry(&self, id: &str) -> Result<()> {
        self.close_webhook(id, Deed::Retried).await
    }

    pub(super) async fn close_webhook(&self, id: &str, deed: Deed) -> Result<()> {
        if let Some(record) = self.store.get(&Key::new(abandoned::KIND, "", id)).await? {
            let item = Item::of(&record)?;
            let mut writes = self.record((id, item.mode(), item.title()), deed.clone(), None)?;
            writes.extend(
                (deed == Deed::Retried).then(|| AbandonedWebhook::requeue(&record)).transpose()?,
            );
            writes.push(Write::delete(record.key).if_version(record.version));
            if self.store.commit(writes).await? == Commit::Done {
                return Ok(());
            }
        }
        self.too_late(id, &deed).await
    }
}
