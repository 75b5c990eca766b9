//! The course of a certification: creatives, new buys, changes to a running one, its delivery, and its cancellation.

use serde_json::{Value, json};

use super::certificate::Leftover;
use super::probes::{PROBES, Probe};
use super::read_back::{self, Reading};
use super::script::{Written, stop};
use super::session::{Conclusion, Session, Trial};
use crate::Result;
use crate::storyboard::{Outcome, Verdict};
use crate::types::tools::{CreateMediaBuy, ListCreatives, SyncCreatives, UpdateMediaBuy};
use crate::types::{CreativeAction, ErrorCode, Tool, ToolInfo, Wire};

const CREATE: &ToolInfo = CreateMediaBuy::INFO;
const UPDATE: &ToolInfo = UpdateMediaBuy::INFO;
const SYNC: &ToolInfo = SyncCreatives::INFO;
const ASSIGNED: &str = pointer!(CreateMediaBuyRequest.packages.creative_assignments);
const CANCELED: &str = pointer!(UpdateMediaBuyRequest.canceled);

/// A buy that was booked, and its first package.
struct Buy {
    id: String,
    package: Value,
}

impl Buy {
    fn of(response: &Value) -> Option<Buy> {
        let id = response[field!(CreateMediaBuySuccess.media_buy_id)].as_str()?.to_owned();
        Some(Buy { id, package: response["packages"][0][field!(Package.package_id)].clone() })
    }
}

impl Session<'_> {
    pub async fn run(&mut self) -> Result<()> {
        self.try_creatives().await?;
        let (pending, first) = self.book_first().await?;
        self.try_new_buys(&pending, first).await?;

        self.script.begin("running_buy");
        let running = self.book_running().await?;
        for probe in PROBES.of_update() {
            if probe.field == CANCELED {
                self.read_delivery(&running).await?;
            }
            self.try_change(probe, if probe.pending { &pending } else { &running }).await?;
        }
        self.list_untried();
        Ok(())
    }

    fn go_on(&self) -> Result<()> {
        if (self.is_stopping)() { Err(stop("the run was interrupted")) } else { Ok(()) }
    }

    /// A buy of the one package, whose flight lies a month ahead if the agent takes a later start.
    fn order(&self) -> Value {
        let later = self.handling(CREATE, pointer!(CreateMediaBuyRequest.start_time));
        json!({
            "brand": self.survey.brand,
            field!(CreateMediaBuyRequest.start_time): later.map_or("asap", |_| "$context.day_30"),
            field!(CreateMediaBuyRequest.end_time): "$context.day_60",
            "packages": [self.script.values.get("package")],
        })
    }

    /// Syncs two creatives, and proves that the first is upstream with its files.
    async fn try_creatives(&mut self) -> Result<()> {
        let (listed, assets) = (
            Probe::of(pointer!(SyncCreativesRequest.creatives)),
            Probe::of(pointer!(SyncCreativesRequest.creatives.assets)),
        );
        let is_listed = self.script.has(ListCreatives::INFO);
        if !self.script.has(SYNC) {
            return Ok(());
        }
        self.begin(SYNC, &listed);
        let Some(first) = self.sync(1, 1).await? else {
            let why = "no creative can be made up for the product's formats; give one of your own";
            self.conclude(SYNC, &listed, Conclusion::NotProvable(why.to_owned()));
            return Ok(());
        };
        if let Err(conclusion) = self.response(&listed, &first) {
            self.conclude(SYNC, &listed, conclusion);
            return Ok(());
        }
        let second = self.sync(2, 2).await?;

        let sent = &first.request["creatives"][0];
        let id = &sent[field!(CreativeToSync.creative_id)];
        let row = self.read_creative(sent).await?;
        let is_only_stored = !row.is_null()
            && !self.has_asked_upstream
            && self.survey.declared.is_some()
            && first.writes.as_ref().is_some_and(|own| own.is_empty());
        if is_only_stored {
            let why = "the agent keeps it in its own store, and sends nothing upstream until it is assigned";
            self.conclude(SYNC, &listed, Conclusion::NotProvable(why.to_owned()));
            self.conclude(SYNC, &assets, Conclusion::NotProvable(why.to_owned()));
            return Ok(());
        }
        let reading = match (is_listed, row.is_null()) {
            (false, _) => Reading::Silent,
            (_, true) => Reading::Other(Value::Null),
            _ => Reading::Same,
        };
        let conclusion = self.settled_by(reading, id).unwrap_or_else(|| self.by_any_write(&first));
        self.conclude(SYNC, &listed, conclusion);

        let reading = read_back::of_assets(&sent["assets"], &row);
        let conclusion = match (
            self.settled_by(reading, &sent["assets"]).or(self.lacks_traffic(&first)),
            second,
        ) {
            (Some(conclusion), _) => conclusion,
            (None, Some(second)) if self.survey.purchase.varies_files() => self
                .sync(3, 1)
                .await?
                .map_or(Conclusion::Refused, |third| Session::compare(&second, &first, &third)),
            _ => Conclusion::NotProvable("the upstream does not report them back".to_owned()),
        };
        self.conclude(SYNC, &assets, conclusion);
        Ok(())
    }

    /// Syncs the creative with this number. Once it is in the library, its id has a token.
    async fn sync(&mut self, number: i64, file: i64) -> Result<Option<Trial>> {
        let Some(creative) = self.survey.purchase.creative(number, file) else { return Ok(None) };
        let mut trial =
            self.attempt("sync_creative", json!({ "creatives": [creative.to_value()] })).await?;
        let Written::Done(response) = &trial.written else { return Ok(Some(trial)) };
        let row = &response["creatives"][0];
        if row["action"] == CreativeAction::Failed.as_str() {
            let why = format!("the creative failed: {}", row["errors"][0]["message"]);
            trial.written = Written::Refused { code: None, why, response: Value::Null };
        } else {
            self.script
                .values
                .insert(format!("creative_{number}"), creative.creative_id.as_str().into());
        }
        Ok(Some(trial))
    }

    /// Books the buy that has no optional field, and sends its request twice.
    async fn book_first(&mut self) -> Result<(Buy, Trial)> {
        self.go_on()?;
        self.script.begin("first_buy");
        let trial = self.attempt("book", self.order()).await?;
        let buy = match &trial.written {
            Written::Done(response) => {
                Buy::of(response).ok_or_else(|| stop("the booking has no media_buy_id"))?
            }
            Written::Waiting(_) => {
                return Err(stop(
                    "the first buy still waits for approval; approve the run's buys while it waits longer, or lower its budget",
                ));
            }
            Written::Refused { why, .. } | Written::Unsent(why) => {
                let why =
                    format!("a buy with only a product, a budget and dates was not booked: {why}");
                for probe in PROBES.of_create().filter(|own| own.in_first) {
                    self.conclude(CREATE, probe, Conclusion::Error(why.clone()));
                }
                return Err(stop(why));
            }
        };
        let again = match self.attempt("book", trial.request.clone()).await?.written {
            Written::Done(response) => Buy::of(&response).map(|own| own.id),
            _ => None,
        };
        let is_same = again.as_ref() == Some(&buy.id);
        self.script.judge(
            "The same request books nothing more",
            Outcome::of(is_same, buy.id.as_str(), again),
        );
        Ok((buy, trial))
    }

    /// Tries each field of `create_media_buy` in a buy of its own, unless the `first` one settles it.
    async fn try_new_buys(&mut self, buy: &Buy, first: Trial) -> Result<()> {
        let (row, mut unsettled) = (self.read_buy(&buy.id).await?, Vec::new());
        if row.is_null() {
            return Err(stop("the first buy was confirmed, and is not listed"));
        }
        for probe in PROBES.of_create() {
            if self.handling(CREATE, &probe.field).is_none() {
                continue;
            }
            self.go_on()?;
            self.begin(CREATE, probe);
            // The total is not sent, and must come to the one package's budget.
            let total = json!({
                field!(TotalBudget.amount): first.request["packages"][0]["budget"],
                field!(TotalBudget.currency): self.script.values.get("currency"),
            });
            let sent = first.request.pointer(&probe.place()).unwrap_or(&total);
            let reading = read_back::of_buy(probe, sent, &row, self.reports());
            let mut conclusion = self
                .settled_by(reading, sent)
                .or(self.lacks_traffic(&first))
                .filter(|_| probe.in_first);
            if let (None, Some(value)) = (&conclusion, probe.values.first()) {
                let mut order = self.order();
                probe.set(&mut order, value.clone());
                let trial = self.attempt("book", order).await?;
                conclusion = self.read_new_buy(probe, &trial).await?;
                self.cancel_all_but(&[&buy.id]).await;
                if conclusion.is_none() {
                    unsettled.push((probe, trial));
                    continue;
                }
            }
            let unproved =
                || Conclusion::NotProvable("the upstream does not report it back".to_owned());
            self.conclude(CREATE, probe, conclusion.unwrap_or_else(unproved));
        }
        if unsettled.is_empty() {
            return Ok(());
        }
        self.script.begin("upstream_traffic");
        let last = self.attempt("book", self.order()).await?;
        self.cancel_all_but(&[&buy.id]).await;
        for (probe, trial) in unsettled {
            self.conclude(CREATE, probe, Session::compare(&trial, &first, &last));
        }
        Ok(())
    }

    /// What a new buy settles without a look at its traffic.
    async fn read_new_buy(&mut self, probe: &Probe, trial: &Trial) -> Result<Option<Conclusion>> {
        let id = match self.response(probe, trial) {
            Ok(response) => Buy::of(response).map(|own| own.id).unwrap_or_default(),
            Err(conclusion) => return Ok(Some(conclusion)),
        };
        self.read_field(probe, trial, &id).await
    }

    async fn read_field(
        &mut self,
        probe: &Probe,
        trial: &Trial,
        id: &str,
    ) -> Result<Option<Conclusion>> {
        let (row, sent) = (
            self.read_buy(id).await?,
            trial.request.pointer(&probe.place()).unwrap_or(&Value::Null),
        );
        if row.is_null() {
            return Ok(Some(Conclusion::Error("the buy is not listed".to_owned())));
        }
        let reading = read_back::of_buy(probe, sent, &row, self.reports());
        match self.settled_by(reading, sent) {
            Some(Conclusion::ReadBack) if probe.field == read_back::INLINE => {
                self.read_files(&sent[0]).await.map(Some)
            }
            conclusion => Ok(conclusion.or(self.lacks_traffic(trial))),
        }
    }

    /// An inline creative that is on its package is proved only if the upstream also has its files.
    async fn read_files(&mut self, sent: &Value) -> Result<Conclusion> {
        let row = self.read_creative(sent).await?;
        let reading = read_back::of_assets(&sent["assets"], &row);
        let why = "it is on the package, but the upstream does not report its files";
        // The same handler stores it as stores a synced creative, whose files the traffic may have proved.
        let files = Probe::of(pointer!(SyncCreativesRequest.creatives.assets)).name();
        let is_sent = self
            .fields
            .iter()
            .any(|own| own.field == files && own.verdict == super::Verdict::Proved);
        let unread =
            if is_sent { Conclusion::Traffic } else { Conclusion::NotProvable(why.into()) };
        Ok(self.settled_by(reading, &sent["assets"]).unwrap_or(unread))
    }

    /// The listed row of a creative that was sent. It is `null` if there is none, or the agent lists no creatives.
    async fn read_creative(&mut self, sent: &Value) -> Result<Value> {
        if !self.script.has(ListCreatives::INFO) {
            return Ok(Value::Null);
        }
        let id = &sent[field!(CreativeToSync.creative_id)];
        let filter = json!({ "filters": { field!(CreativeFilters.creative_ids): [id] } });
        let place =
            ("creatives", field!(ListedCreative.creative_id), id.as_str().unwrap_or_default());
        self.read("read_creative", filter, place).await
    }

    /// Books a buy that starts now, with a creative if it can have one, so that a pause shows in its status.
    async fn book_running(&mut self) -> Result<Buy> {
        self.go_on()?;
        let mut order = self.order();
        order[field!(CreateMediaBuyRequest.start_time)] = "asap".into();
        let is_taken = self.fields.iter().any(|own| {
            own.field == Probe::of(ASSIGNED).name() && own.verdict != super::Verdict::Failed
        });
        if let Some(id) = self.script.values.get("creative_1").filter(|_| is_taken) {
            Probe::of(ASSIGNED)
                .set(&mut order, json!([{ field!(CreativeAssignment.creative_id): id }]));
        }
        match self.attempt("book", order).await?.written {
            Written::Done(response) => Buy::of(&response),
            _ => None,
        }
        .ok_or_else(|| stop("a buy that starts now was not booked, so no change was tried"))
    }

    async fn try_change(&mut self, probe: &Probe, buy: &Buy) -> Result<()> {
        let Some(handling) = self.handling(UPDATE, &probe.field) else { return Ok(()) };
        // A change that is asked of staff would outlast the run.
        let is_left_to_staff = handling == "by_hand" && !self.options.with_staff;
        self.go_on()?;
        self.begin(UPDATE, probe);
        let conclusion = if is_left_to_staff {
            Conclusion::WaitsForStaff
        } else {
            // That such a change is left to staff says nothing of the others.
            let had_waited = self.has_waited_in_vain;
            self.has_waited_in_vain |= probe.may_wait;
            let conclusion = self.change_and_read(probe, buy).await?;
            self.has_waited_in_vain &= had_waited || !probe.may_wait;
            conclusion
        };
        if probe.field == CANCELED && !is_left_to_staff {
            let waits_for_staff = matches!(conclusion, Conclusion::WaitsForStaff);
            self.left
                .extend(waits_for_staff.then(|| Leftover { id: buy.id.clone(), waits_for_staff }));
            self.open.retain(|id| {
                *id != buy.id || !(waits_for_staff || matches!(conclusion, Conclusion::ReadBack))
            });
        }
        self.conclude(UPDATE, probe, conclusion);
        Ok(())
    }

    async fn change_and_read(&mut self, probe: &Probe, buy: &Buy) -> Result<Conclusion> {
        let before = self.read_buy(&buy.id).await?;
        let first = self.change(probe, buy, 0).await?;
        let sent = first.request.pointer(&probe.place()).unwrap_or(&Value::Null);
        let was_so = read_back::of_buy(probe, sent, &before, self.reports()) == Reading::Same;
        let outcome = match self.response(probe, &first) {
            Ok(_) => self.read_field(probe, &first, &buy.id).await?,
            Err(conclusion) => Some(conclusion),
        };
        match outcome {
            // As when a buy is resumed that the agent failed to pause.
            None | Some(Conclusion::ReadBack) if was_so => {
                return Ok(Conclusion::NotProvable("the buy was so already".to_owned()));
            }
            Some(conclusion) => return Ok(conclusion),
            None if probe.values.len() == 1 => return Ok(self.by_any_write(&first)),
            None => {}
        }
        let mut others = Vec::new();
        for value in [1, 0] {
            let trial = self.change(probe, buy, value).await?;
            if let Err(conclusion) = self.response(probe, &trial) {
                return Ok(conclusion);
            }
            others.push(trial);
        }
        Ok(Session::compare(&others[0], &first, &others[1]))
    }

    /// Sends a change that has nothing but one of the probe's values.
    async fn change(&mut self, probe: &Probe, buy: &Buy, value: usize) -> Result<Trial> {
        let mut request = json!({ field!(UpdateMediaBuyRequest.media_buy_id): buy.id });
        if probe.is_of_package() {
            request["packages"] = json!([{ field!(PackageUpdate.package_id): buy.package }]);
        }
        probe.set(&mut request, probe.values[value].clone());
        self.attempt("change", request).await
    }

    /// For a request that is nothing without its field: it must write something.
    fn by_any_write(&self, trial: &Trial) -> Conclusion {
        let is_silent = trial.writes.as_ref().is_none_or(|own| own.is_empty());
        self.lacks_traffic(trial).unwrap_or(if is_silent {
            Conclusion::NeverSent
        } else {
            Conclusion::Traffic
        })
    }

    async fn read_delivery(&mut self, buy: &Buy) -> Result<()> {
        self.script.begin("delivery");
        self.script
            .values
            .insert(field!(MediaBuyDelivery.media_buy_id).into(), buy.id.as_str().into());
        let request = json!({ "account": self.survey.account, field!(GetMediaBuyDeliveryRequest.media_buy_ids): [buy.id] });
        let began = std::time::Instant::now();
        let mut read = self.script.ask("read_delivery", request.clone()).await?;
        // An ad server's report may be a job that takes a while.
        while read.verdict == Verdict::Failed
            && super::script::code(&read) == Some(ErrorCode::ServiceUnavailable)
            && began.elapsed() < self.options.wait
        {
            tokio::time::sleep(std::time::Duration::from_secs(2)).await;
            read = self.script.ask("read_delivery", request.clone()).await?;
        }
        self.script.keep(read);
        Ok(())
    }

    /// Lists each declared field that has no probe.
    fn list_untried(&mut self) {
        let Some(declared) = self.survey.declared.clone() else { return };
        let of =
            |tool: &ToolInfo| declared.fields.get(tool.name).into_iter().flat_map(|all| all.keys());
        let untried = [
            (CREATE, PROBES.untried(of(CREATE), PROBES.of_create())),
            (UPDATE, PROBES.untried(of(UPDATE), PROBES.of_update())),
        ];
        self.script.begin("untried");
        for (tool, fields) in untried {
            for field in fields {
                let conclusion = match self.handling(tool, field) {
                    Some("by_hand") => Conclusion::WaitsForStaff,
                    _ => Conclusion::NotProvable(
                        "a certification has no sample that any seller would take".to_owned(),
                    ),
                };
                self.conclude(tool, &Probe::of(field), conclusion);
            }
        }
    }
}
