//! A buy's end, its closing figures, and the statement that follows from them.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{BuyRecord, status};
use crate::domain::terms::makegood::BREACHES;
use crate::domain::terms::statement::STATEMENT;
use crate::domain::terms::{Makegood, Statement, StatementLine, extension};
use crate::types::MediaBuyDelivery;
use crate::{Error, Money, Result};

/// The key of a buy's charges in the SDK's extension.
const CANCELLATIONS: &str = "cancellations";

/// A buy's lifetime delivery, as it was read after its end.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Closing {
    ended_at: Timestamp,
    read_at: Timestamp,
    /// Whether the upstream has stopped calling the figures provisional.
    pub is_final: bool,
    delivered: Money,
    packages: Vec<StatementLine>,
}

impl BuyRecord {
    /// When it ended or will end: at its flight's end, unless it was canceled, rejected or completed sooner.
    pub fn ended_at(&self) -> Option<Timestamp> {
        if !status::is_terminal(self.status()) {
            return self.dates().end;
        }
        let canceled = self.state.cancellation.as_ref().map(|own| &own.canceled_at);
        let seen = canceled.or(self.state.updated_at.as_ref()).and_then(|at| at.timestamp().ok());
        [self.dates().end, seen, self.closing.as_ref().map(|own| own.ended_at)]
            .into_iter()
            .flatten()
            .min()
    }

    /// The closing figures, unless the flight has been extended since.
    pub fn closing(&self) -> Option<&Closing> {
        self.closing.as_deref().filter(|own| self.ended_at().is_some_and(|end| end <= own.read_at))
    }

    /// The budget, with that of any canceled package.
    pub(super) fn agreed(&self) -> Option<Money> {
        let budgets = self
            .packages
            .iter()
            .chain(&self.gone)
            .filter_map(|own| self.money(own.package.budget?));
        let (allocated, total) = (Money::sum(budgets, self.currency()?).ok()?, self.total()?);
        let is_shared = super::budgets::is_shared(self.state.budget_allocation.as_deref());
        Some(if is_shared || total > allocated { total } else { allocated })
    }

    /// Keeps a lifetime reading that was taken after the buy's end.
    pub fn close(&mut self, row: &MediaBuyDelivery, read_at: Timestamp) -> Result<()> {
        let currency = self.currency().or(row.currency.as_deref()).unwrap_or_default();
        if row
            .by_package
            .iter()
            .map(|line| &line.currency)
            .chain(&row.currency)
            .any(|own| own != currency)
        {
            return Err(Error::config("a buy's delivery is not reported in its own currency"));
        }
        let all = self.packages.iter().chain(&self.gone);
        let records: HashMap<_, _> = all.map(|own| (&own.package.package_id, own)).collect();
        let mut packages = Vec::new();
        for line in &self.lines(row) {
            let record = records.get(&line.package_id);
            let guarantee = record.and_then(|own| self.guarantee(own, &row.status));
            packages.push(StatementLine {
                package_id: line.package_id.clone(),
                agreed: record.and_then(|own| self.money(own.package.budget?)),
                delivered: Money::rounded(line.spend, currency)?,
                impressions: line.impressions,
                unmeasured: guarantee
                    .map(|own| own.review(line, read_at).unmeasured)
                    .unwrap_or_default(),
            });
        }
        let delivered = match row.totals.spend {
            Some(total) => Money::rounded(total, currency)?,
            None => Money::sum(packages.iter().map(|own| own.delivered), currency)?,
        };
        let mut finality = row.by_package.iter().map(|line| line.is_final).chain([row.is_final]);
        let is_final = finality.all(|own| own != Some(false));
        let ended_at = self.ended_at().unwrap_or(read_at);
        self.closing = Some(Box::new(Closing { ended_at, read_at, is_final, delivered, packages }));
        Ok(())
    }

    pub fn statement(&self) -> Option<Statement> {
        let Closing { ended_at, read_at, is_final, delivered, packages } = self.closing()?.clone();
        let sum = |amounts: &mut dyn Iterator<Item = Money>| {
            Money::sum(amounts, delivered.currency()).ok()
        };
        let agreed = self.agreed()?;
        // An ad server may clear the budget of what is canceled, so a budget of nothing limits nothing.
        let excess = |spent: Money, budget: Money| {
            spent.minus(budget).ok().filter(|over| over.minor() > 0 && budget.minor() > 0)
        };
        let of_packages =
            sum(&mut packages.iter().filter_map(|own| excess(own.delivered, own.agreed?)))?;
        let is_whole =
            packages.iter().all(|own| own.agreed.is_none_or(|budget| budget.minor() > 0));
        let over_budget = excess(delivered, agreed)
            .filter(|own| is_whole && *own > of_packages)
            .unwrap_or(of_packages);

        let fees: Option<Vec<Money>> = self.cancellations.iter().map(|own| own.fee).collect();
        let fees = fees.and_then(|fees| sum(&mut fees.into_iter()));
        let (mut credits, mut invoice_adjustments, mut additional_impressions) =
            (Vec::new(), Vec::new(), 0_u64);
        for makegood in self.breaches.iter().filter_map(|own| own.makegood) {
            match makegood {
                Makegood::AdditionalDelivery { impressions } => {
                    additional_impressions = additional_impressions.saturating_add(impressions)
                }
                Makegood::Credit { amount } => credits.push(amount),
                Makegood::InvoiceAdjustment { amount } => invoice_adjustments.push(amount),
            }
        }
        let invoice_adjustments = sum(&mut invoice_adjustments.into_iter())?;
        let spends: HashMap<_, _> =
            packages.iter().map(|own| (&own.package_id, own.delivered)).collect();
        let charged = self.cancellations.iter().flat_map(|own| &own.packages);
        let fee_rebate =
            sum(&mut charged.filter_map(|own| own.excess(*spends.get(&own.package_id)?)))?;
        let deductions = sum(&mut [over_budget, fee_rebate, invoice_adjustments].into_iter())?;
        let due = |fees: Money| {
            let due = delivered.plus(fees).ok()?.minus(deductions).ok()?;
            Money::of_minor(due.minor().max(0), due.currency()).ok()
        };
        Some(Statement {
            ended_at,
            read_at,
            // A cancellation that waits for staff has not been charged yet.
            is_final: is_final && fees.is_some() && self.waiting.is_empty(),
            agreed,
            delivered,
            over_budget,
            fees,
            invoice_adjustments,
            credits: sum(&mut credits.into_iter())?,
            additional_impressions,
            fee_rebate,
            amount_due: fees.and_then(due),
            packages,
        })
    }

    /// Shows the buy's charges, breaches and statement in the `ext` of its row.
    pub fn show_accountability(&self, ext: &mut Option<Value>) {
        extension::clear(ext);
        if !self.cancellations.is_empty() {
            extension::insert(ext, CANCELLATIONS, &self.cancellations);
        }
        if !self.breaches.is_empty() {
            extension::insert(ext, BREACHES, &self.breaches);
        }
        self.statement().into_iter().for_each(|own| extension::insert(ext, STATEMENT, own));
    }
}
