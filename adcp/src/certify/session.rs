//! One certification's state, and the calls that each of its trials is made of.

use std::time::Duration;

use serde_json::{Value, json};

use super::certificate::{Finding, Leftover, Verdict};
use super::probes::Probe;
use super::read_back::Reading;
use super::script::{Script, Written};
use super::survey::{Survey, evidence, upstream_read};
use super::traffic::Writes;
use super::{Certificate, Certifier};
use crate::Result;
use crate::storyboard::{self, Outcome};
use crate::types::tools::UpdateMediaBuy;
use crate::types::{ErrorCode, MediaBuyStatus, Tool, ToolInfo};

/// How long a change is waited for once an earlier one has been left to staff.
const SHORT_WAIT: Duration = Duration::from_secs(2);

pub(super) struct Session<'a> {
    pub options: &'a Certifier,
    pub script: Script,
    pub survey: Survey,
    pub fields: Vec<Finding>,
    /// The buys that have not been canceled, or asked to be.
    pub open: Vec<String>,
    pub left: Vec<Leftover>,
    /// Whether the agent has shown any write to its upstream, so that none means none.
    pub shows_traffic: bool,
    /// Whether the agent called its upstream for the latest read-back.
    pub has_asked_upstream: bool,
    pub has_waited_in_vain: bool,
    pub is_stopping: &'a (dyn Fn() -> bool + Sync),
}

/// A write, with what it sent upstream.
pub(super) struct Trial {
    pub written: Written,
    pub request: Value,
    pub writes: Option<Writes>,
}

/// What is concluded of a field.
pub(super) enum Conclusion {
    ReadBack,
    Traffic,
    /// What was sent, and what is read back.
    Differs(Box<[Value; 2]>),
    NeverSent,
    Error(String),
    NotProvable(String),
    WaitsForStaff,
    /// The agent refuses it and never said otherwise, so there is nothing to prove.
    Refused,
}

/// Where an agent's record of its upstream calls stood.
enum Mark {
    Cursor(Value),
    Count { since: String, calls: usize },
    None,
}

impl Session<'_> {
    /// How the agent says that it handles a field: `applies` or `by_hand`. An agent that declares nothing may take any.
    pub fn handling(&self, tool: &ToolInfo, field: &str) -> Option<&str> {
        let Some(declared) = &self.survey.declared else { return Some("") };
        declared.fields.get(tool.name)?.get(field).map(String::as_str)
    }

    pub fn reports(&self) -> &[String] {
        self.survey.declared.as_ref().map_or(&[], |own| &own.reports)
    }

    /// Sends a write, and gathers the agent's upstream writes for it.
    pub async fn attempt(&mut self, step: &str, mut request: Value) -> Result<Trial> {
        request["account"] = self.survey.account.clone();
        let is_short = self.has_waited_in_vain && step == "change" && !self.options.with_staff;
        let wait = if is_short { SHORT_WAIT.min(self.options.wait) } else { self.options.wait };
        let mark = self.mark().await?;
        let (written, request) = self.script.write(step, request, wait).await?;
        match &written {
            Written::Waiting(task) if step == "book" => {
                self.left.push(Leftover { id: task.clone(), waits_for_staff: false });
            }
            Written::Waiting(_) => self.has_waited_in_vain = true,
            // A response that fails a check may have booked all the same.
            Written::Done(response) | Written::Refused { response, .. } if step == "book" => {
                let id = response[field!(CreateMediaBuySuccess.media_buy_id)].as_str();
                self.open.extend(
                    id.filter(|id| !self.open.iter().any(|own| own == id)).map(str::to_owned),
                );
            }
            _ => {}
        }
        let writes = self.writes_since(mark).await?;
        self.shows_traffic |= writes.as_ref().is_some_and(|own| !own.is_empty());
        Ok(Trial { written, request, writes })
    }

    async fn mark(&self) -> Result<Mark> {
        if self.survey.declared.is_some() {
            return Ok(Mark::Cursor(self.own_record(&Value::Null).await?["cursor"].take()));
        }
        // The agent's clock may be behind.
        let since = (jiff::Timestamp::now() - Duration::from_secs(10)).to_string();
        Ok(self
            .recorded(&since)
            .await?
            .map_or(Mark::None, |calls| Mark::Count { since, calls: calls.len() }))
    }

    async fn writes_since(&self, mark: Mark) -> Result<Option<Writes>> {
        Ok(match mark {
            Mark::Cursor(cursor) => Writes::of_digests(&self.own_record(&cursor).await?["writes"]),
            Mark::Count { since, calls } => {
                self.recorded(&since).await?.and_then(|all| Writes::of_recorded(all.get(calls..)?))
            }
            Mark::None => None,
        })
    }

    async fn own_record(&self, after: &Value) -> Result<Value> {
        let read = self.script.ask("read_buy", upstream_read(&self.survey.account, after)).await?;
        Ok(evidence(&read.response.unwrap_or_default()).clone())
    }

    /// The calls that the test controller has recorded, if it has one that gives them all.
    async fn recorded(&self, since: &str) -> Result<Option<Vec<Value>>> {
        let params = json!({ field!(ComplyTestControllerUpstreamTraffic.since_timestamp): since, "limit": 1000 });
        let query = json!({ "account": self.survey.account, "scenario": "query_upstream_traffic", "params": params });
        let response = self.script.ask("read_traffic", query).await?.response.unwrap_or_default();
        let calls = response[field!(ComplyTestControllerUpstreamTraffic.recorded_calls)].as_array();
        Ok(calls.filter(|_| response["truncated"] != true).cloned())
    }

    /// Reads one thing back. It is `null` if it is not listed.
    pub async fn read(
        &mut self,
        step: &str,
        filter: Value,
        (list, key, id): (&str, &str, &str),
    ) -> Result<Value> {
        let mut request = upstream_read(&self.survey.account, &Value::Null);
        request
            .as_object_mut()
            .into_iter()
            .for_each(|own| own.extend(filter.as_object().cloned().unwrap_or_default()));
        let mut read = self.script.ask(step, request).await?;
        self.has_asked_upstream =
            read.response.as_ref().is_some_and(|own| evidence(own)["asked_upstream"] == true);
        let response = read.response.as_mut().and_then(Value::as_object_mut);
        // What the agent declares is the same in each read.
        let rows = response.and_then(|own| {
            own.shift_remove("ext");
            own.get(list).cloned()
        });
        self.script.keep(read);
        let mut rows = rows.as_ref().and_then(Value::as_array).into_iter().flatten();
        Ok(rows.find(|row| row[key] == id).cloned().unwrap_or_default())
    }

    pub async fn read_buy(&mut self, id: &str) -> Result<Value> {
        let place =
            (field!(GetMediaBuysResponse.media_buys), field!(MediaBuyState.media_buy_id), id);
        self.read("read_buy", json!({ field!(GetMediaBuysRequest.media_buy_ids): [id] }), place)
            .await
    }

    /// What a read-back settles. That the agent's own memory agrees settles nothing.
    pub fn settled_by(&self, reading: Reading, sent: &Value) -> Option<Conclusion> {
        match reading {
            Reading::Other(found) => Some(Conclusion::Differs(Box::new([sent.clone(), found]))),
            Reading::Same if self.has_asked_upstream => Some(Conclusion::ReadBack),
            _ => None,
        }
    }

    /// Why the traffic cannot settle a field, if it cannot.
    pub fn lacks_traffic(&self, trial: &Trial) -> Option<Conclusion> {
        let why = match self.survey.declared {
            Some(_) => {
                "the upstream does not report it back, and its client does not record what it sends"
            }
            None => {
                "the agent may answer from its own memory, and does not show its upstream traffic"
            }
        };
        (!self.shows_traffic || trial.writes.is_none())
            .then(|| Conclusion::NotProvable(why.to_owned()))
    }

    /// Compares a trial's writes with those of another request, which was sent before and after it.
    pub fn compare(trial: &Trial, before: &Trial, after: &Trial) -> Conclusion {
        let writes =
            |own: &Trial| own.writes.clone().filter(|_| matches!(own.written, Written::Done(_)));
        match [trial, before, after].map(writes) {
            [Some(own), Some(before), Some(after)] if own.differ_from(&before, &after) => {
                Conclusion::Traffic
            }
            [Some(_), Some(_), Some(_)] => Conclusion::NeverSent,
            _ => Conclusion::NotProvable(
                "a request to compare its traffic with did not go through".to_owned(),
            ),
        }
    }

    /// The response to a write that was carried out, or else what follows for its field.
    pub fn response<'t>(
        &mut self,
        probe: &Probe,
        trial: &'t Trial,
    ) -> Result<&'t Value, Conclusion> {
        use ErrorCode::*;
        let (code, why) = match &trial.written {
            Written::Done(response) => return Ok(response),
            Written::Waiting(_) => return Err(Conclusion::WaitsForStaff),
            Written::Unsent(_) if self.survey.declared.is_none() => {
                return Err(Conclusion::Refused);
            }
            Written::Unsent(why) => {
                return Err(Conclusion::NotProvable(format!(
                    "no sample of it suits the product: {why}"
                )));
            }
            Written::Refused { code, why, .. } => (code, why),
        };
        let is_unsupported = matches!(code, Some(UnsupportedFeature | ActionNotAllowed));
        let is_excused = is_unsupported
            || (!probe.usual
                && matches!(code, Some(ValidationError | InvalidRequest | PolicyViolation)))
            || (self.has_waited_in_vain && matches!(code, Some(Conflict)));
        if !is_excused {
            return Err(Conclusion::Error(why.clone()));
        }
        self.script.excuse(why);
        Err(match self.survey.declared {
            None if is_unsupported => Conclusion::Refused,
            _ => Conclusion::NotProvable(format!("the agent refused the sample: {why}")),
        })
    }

    /// Enters what is concluded of a field, as a finding and as the last step of its storyboard.
    pub fn conclude(&mut self, tool: &ToolInfo, probe: &Probe, conclusion: Conclusion) {
        let waits_for_staff = matches!(conclusion, Conclusion::WaitsForStaff);
        let failed = |expected: Value, actual: Value| Outcome::Failed { expected, actual };
        let unproved = |why: String| (Outcome::NotApplicable(why.clone()), why);
        let (outcome, detail) = match conclusion {
            Conclusion::Refused => return,
            Conclusion::ReadBack => (Outcome::Passed, "the upstream reports it back".to_owned()),
            Conclusion::Traffic => {
                (Outcome::Passed, "what is sent upstream differs with it and without it".to_owned())
            }
            Conclusion::Differs(both) => {
                let [sent, found] = *both;
                let read = if found.is_null() { "nothing".to_owned() } else { found.to_string() };
                let detail = format!("{sent} was confirmed, and {read} is read back");
                (failed(sent, found), detail)
            }
            Conclusion::NeverSent => {
                let detail = "it was confirmed, and the upstream is sent the same without it";
                (
                    failed("other upstream writes".into(), "the same writes".into()),
                    detail.to_owned(),
                )
            }
            Conclusion::Error(why) => (failed("success".into(), why.as_str().into()), why),
            Conclusion::NotProvable(why) => unproved(why),
            Conclusion::WaitsForStaff => unproved("it waits for the seller's staff".to_owned()),
        };
        let verdict = match outcome {
            Outcome::Passed => Verdict::Proved,
            Outcome::Failed { .. } => Verdict::Failed,
            Outcome::NotApplicable(_) => Verdict::NotProvable,
        };
        let (field, about) = (probe.name(), probe.about.clone());
        self.script.judge(&format!("The upstream has `{field}` of {}", tool.name), outcome);
        self.fields.push(Finding {
            tool: tool.name,
            field,
            about,
            verdict,
            waits_for_staff,
            detail,
        });
    }

    /// Begins the storyboard of one field.
    pub fn begin(&mut self, tool: &ToolInfo, probe: &Probe) {
        let about = probe.about.as_ref().map(|own| format!("/{}", own.replace(' ', "_")));
        self.script.begin(&format!("{}/{}{}", tool.name, probe.name(), about.unwrap_or_default()));
    }

    /// Cancels each buy that is still open, but for those to `keep`.
    pub async fn cancel_all_but(&mut self, keep: &[&str]) {
        let ids: Vec<String> =
            self.open.extract_if(.., |id| !keep.contains(&id.as_str())).collect();
        for id in ids {
            let waits_for_staff = match self.cancel(&id).await {
                Ok(Written::Done(_)) => continue,
                Ok(Written::Waiting(_)) => true,
                _ => false,
            };
            self.left.push(Leftover { id, waits_for_staff });
        }
    }

    /// It is done only if the buy is then read back as ended.
    async fn cancel(&mut self, id: &str) -> Result<Written> {
        let is_by_hand = self
            .handling(UpdateMediaBuy::INFO, pointer!(UpdateMediaBuyRequest.canceled))
            == Some("by_hand");
        let wait = if is_by_hand { Duration::ZERO } else { self.options.wait };
        let wait = if self.has_waited_in_vain { wait.min(SHORT_WAIT) } else { wait };
        let request = json!({
            "account": self.survey.account,
            field!(UpdateMediaBuyRequest.media_buy_id): id,
            field!(UpdateMediaBuyRequest.canceled): true,
        });
        let (written, _) = self.script.write("change", request, wait).await?;
        if matches!(written, Written::Waiting(_)) {
            self.has_waited_in_vain |= !is_by_hand;
            return Ok(written);
        }
        // The cancellation has a trial of its own, and a buy that is left is listed.
        if self.script.last_step().is_some_and(|step| step.verdict == storyboard::Verdict::Failed) {
            self.script.excuse("the buy was not canceled by this request");
        }
        let row = self.read_buy(id).await?;
        let status = row[field!(MediaBuyState.status)].as_str().map(MediaBuyStatus::from);
        let has_ended = status.is_some_and(|own| crate::domain::buy::status::is_terminal(&own));
        Ok(if has_ended { Written::Done(row) } else { Written::Unsent(String::new()) })
    }

    pub fn into_certificate(mut self) -> Certificate {
        self.script.report.storyboards.retain(|story| !story.steps.is_empty());
        self.fields.sort_by_key(|own| own.tool);
        Certificate { fields: self.fields, left: self.left, report: self.script.report }
    }
}
