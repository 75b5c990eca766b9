//! The register of what each account has synced. It answers discovery, and later requests that name an id.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::server::Call;
use crate::server::rules::values::{Object, typed};
use crate::store::{Table, Write};
use crate::types::json::Node;
use crate::types::{ErrorCode, Wire};
use crate::{Error, Result};

/// One kind of synced thing.
pub(super) struct Register {
    /// The member that lists them, in requests and answers. It is also the kind of their records.
    pub list: &'static str,
    /// The member that holds the buyer's id.
    pub id: &'static str,
    /// The members of a request's item that later requests depend on. Never personal data.
    pub kept: &'static [&'static str],
    /// The members of an answer's row that describe one sync, and not the thing.
    pub passing: &'static [&'static str],
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Entry {
    /// What the buyer last sent.
    pub definition: Value,
    /// What the adapter last answered.
    pub row: Value,
}

impl Register {
    pub fn table<'a>(&self, call: Call<'a>) -> Table<'a, Entry> {
        call.of_holder(self.list)
    }

    fn items<'a>(&self, call: Call<'a>) -> impl Iterator<Item = (&'a str, Node<'a>)> {
        let items = call.input.get(self.list).into_iter().flat_map(Node::items);
        items.map(|item| (item.get(self.id).and_then(Node::as_str).unwrap_or_default(), item))
    }

    /// Refuses a request whose items cannot be told apart, or that would delete everything by leaving its list out.
    pub fn check(&self, call: Call<'_>) -> Result<()> {
        if flag(call, "delete_missing") && call.input.get(self.list).is_none() {
            return Err(Error::invalid("/delete_missing", format!("send it with `{}`", self.list)));
        }
        let mut seen = HashSet::new();
        let Some(at) = self.items(call).position(|(id, _)| id.is_empty() || !seen.insert(id))
        else {
            return Ok(());
        };
        let message = format!("each of `{}` needs a `{}` of its own", self.list, self.id);
        Err(Error::new(ErrorCode::ValidationError, message)
            .at(format!("/{}/{at}/{}", self.list, self.id)))
    }

    /// Records the adapter's rows. With `list_all`, adds a row for each entry that they leave out.
    pub async fn record<Row: Wire>(
        &self,
        call: Call<'_>,
        rows: &mut Vec<Row>,
        list_all: bool,
    ) -> Result<()> {
        let (table, sent): (_, HashMap<_, _>) = (self.table(call), self.items(call).collect());
        let answered: Vec<Value> = rows.iter().map(Wire::to_value).collect();
        let ids: Vec<&str> = answered.iter().map(|row| row.word(self.id)).collect();
        let known = table.get_many(&ids).await?;
        for ((id, row), known) in
            ids.iter().zip(&answered).zip(known).filter(|_| !flag(call, "dry_run"))
        {
            match row.word("action") {
                "failed" => {}
                "deleted" => call.stage(Write::delete(table.key(id))),
                _ => {
                    let mut entry = known.unwrap_or_default();
                    entry.row.patch(&row.except(self.passing));
                    for member in self.kept {
                        if let Some(value) = sent.get(id).and_then(|item| item.get(member)) {
                            entry.definition.set(member, value.to_value());
                        }
                    }
                    call.stage(table.write(id, &entry)?);
                    call.remember(self.id, id);
                }
            }
        }
        if list_all {
            let shown: HashSet<&str> = ids.into_iter().collect();
            for Entry { mut row, .. } in table.all().await? {
                if !shown.contains(row.word(self.id)) {
                    row.set("action", "unchanged");
                    rows.push(typed(&row)?);
                }
            }
        }
        Ok(())
    }
}

fn flag(call: Call<'_>, name: &str) -> bool {
    call.input.get(name).and_then(Node::as_bool) == Some(true)
}
