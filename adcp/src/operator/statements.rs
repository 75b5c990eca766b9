//! The statements of ended buys, as pages and as CSV.

use jiff::Timestamp;

use super::index::{POSTINGS, statement_list};
use super::{BuyPage, BuySummary, Operator};
use crate::mode::Mode;
use crate::{Error, Money, Result};

const COLUMNS: [&str; 21] = [
    "mode",
    "tenant",
    "account_id",
    "buyer",
    "brand",
    "media_buy_id",
    "name",
    "po_number",
    "status",
    "ended_at",
    "is_final",
    "currency",
    "agreed",
    "delivered",
    "over_budget",
    "fees",
    "fee_rebate",
    "invoice_adjustments",
    "credits",
    "additional_impressions",
    "amount_due",
];

/// Text as a cell that no spreadsheet runs, whichever separator it splits the line at.
fn inert(text: &str) -> String {
    let (mut cell, mut may_begin) = (String::with_capacity(text.len()), true);
    for own in text.chars().map(|own| if own.is_control() { ' ' } else { own }) {
        if may_begin && matches!(own, '=' | '+' | '-' | '@' | '＝' | '＋' | '－' | '＠') {
            cell.push('\'');
        }
        may_begin = matches!(own, ';' | ',')
            || (may_begin && (own.is_whitespace() || matches!(own, '"' | '\u{feff}')));
        cell.push(own);
    }
    cell
}

fn row(buy: &BuySummary) -> Option<Vec<String>> {
    let own = buy.statement.as_ref()?;
    let texts = [
        Some(buy.mode.as_str()),
        buy.tenant.as_deref(),
        Some(&buy.account_id),
        buy.buyer.as_deref(),
        buy.brand.as_deref(),
        Some(&buy.media_buy_id),
        buy.name.as_deref(),
        buy.po_number.as_deref(),
        Some(&buy.status),
    ];
    let amount =
        |money: Option<Money>| money.map(|own| own.amount().to_string()).unwrap_or_default();
    let amounts = [
        Some(own.agreed),
        Some(own.delivered),
        Some(own.over_budget),
        own.fees,
        Some(own.fee_rebate),
        Some(own.invoice_adjustments),
        Some(own.credits),
    ];
    let mut cells = Vec::from(texts.map(|text| inert(text.unwrap_or_default())));
    cells.extend([
        format!("{:.0}", own.ended_at),
        own.is_final.to_string(),
        own.agreed.currency().to_owned(),
    ]);
    cells.extend(amounts.map(amount));
    cells.extend([own.additional_impressions.to_string(), amount(own.amount_due)]);
    Some(cells)
}

impl Operator {
    /// Up to `limit` of the buys that have a statement and ended within `period`, earliest first.
    pub async fn statements(
        &self,
        mode: Mode,
        period: std::ops::Range<Timestamp>,
        after: Option<&str>,
        limit: usize,
    ) -> Result<BuyPage> {
        let [from, until] = [period.start, period.end].map(|at| format!("{at:.0}"));
        let after = after.unwrap_or_default().max(&from);
        let mut postings = self
            .store
            .list(POSTINGS, &statement_list(mode), Some(after), limit.saturating_add(1))
            .await?;
        postings.retain(|own| own.key.id < until);
        self.page(&postings, (limit, limit), |_| true).await
    }

    /// Writes all of those statements as CSV in UTF-8, with a byte order mark for spreadsheets.
    ///
    /// Text that a spreadsheet would take for a formula gets an apostrophe before it.
    pub async fn export_statements(
        &self,
        mode: Mode,
        period: std::ops::Range<Timestamp>,
        mut out: impl std::io::Write,
    ) -> Result<()> {
        self.index().await?;
        out.write_all("\u{feff}".as_bytes())?;
        let (mut csv, mut after) = (csv::Writer::from_writer(out), None);
        csv.write_record(COLUMNS).map_err(Error::internal)?;
        loop {
            let page = self.statements(mode, period.clone(), after.as_deref(), 500).await?;
            page.buys
                .iter()
                .filter_map(row)
                .try_for_each(|row| csv.write_record(row))
                .map_err(Error::internal)?;
            after = page.next;
            if after.is_none() {
                return Ok(csv.flush()?);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::inert;

    #[test]
    fn no_cell_begins_a_formula_at_any_separator() {
        let cases = [
            ("=1+1", "'=1+1"),
            ("\t @SUM(A1)", "  '@SUM(A1)"),
            ("a;=cmd|x", "a;'=cmd|x"),
            ("a\n=1", "a =1"),
            ("a;\"+1", "a;\"'+1"),
            ("＝1", "'＝1"),
            ("Spring - 2+2=4", "Spring - 2+2=4"),
        ];
        for (text, cell) in cases {
            assert_eq!(inert(text), cell);
        }
    }
}
