//! Statements of buys that were changed at random, against a calculation in whole minor units.

use adcp::Money;
use adcp::terms::{Makegood, Statement};

use super::*;

/// The seller's notice period in hours, and its fee in thousandths.
const NOTICE: i64 = 14 * 24;
const FEE: i64 = 375;

#[derive(Default)]
struct Line {
    budget: i64,
    spent: i64,
    is_canceled: bool,
    /// Each earlier budget, with the hour at which it was changed.
    earlier: Vec<(i64, i64)>,
}

struct Model {
    currency: &'static str,
    unit: f64,
    lines: Vec<Line>,
    fees: i64,
    adjustments: i64,
    credits: i64,
}

impl Model {
    fn cancel(&mut self, index: usize, now: i64) {
        let line = &mut self.lines[index];
        if !std::mem::replace(&mut line.is_canceled, true) {
            let recent = line.earlier.iter().filter(|(at, _)| now - at < NOTICE).map(|own| own.1);
            let committed = recent.fold(line.budget, i64::max);
            self.fees += ((committed - line.spent).max(0) * FEE + 500) / 1000;
        }
    }

    /// Spends some more, and then makes one change.
    async fn turn(&mut self, world: &World, buy: usize, now: i64, random: &mut fastrand::Rng) {
        let running =
            Vec::from_iter((0..self.lines.len()).filter(|at| !self.lines[*at].is_canceled));
        for &index in &running {
            let line = &mut self.lines[index];
            line.spent += random.i64(0..=line.budget / 3);
            world.ads.deliver(buy, index, json!({ "spend": line.spent as f64 / self.unit }));
        }
        let Some(&index) = random.choice(&running) else { return };
        let package = |fields| json!({ "packages": [with(&json!({ "package_id": format!("{buy}-{index}") }), fields)] });
        let change = match random.u8(..8) {
            0 => {
                running.iter().for_each(|index| self.cancel(*index, now));
                json!({ "canceled": true })
            }
            1 | 2 if running.len() > 1 => {
                self.cancel(index, now);
                package(json!({ "canceled": true }))
            }
            _ => {
                // The buy's total must stay above all that it has spent, also on other packages.
                let others =
                    running.iter().filter(|at| **at != index).map(|at| self.lines[*at].budget);
                let least =
                    self.lines.iter().map(|own| own.spent).sum::<i64>() - others.sum::<i64>();
                let line = &mut self.lines[index];
                line.earlier.push((now, line.budget));
                line.budget = line.spent.max(least) + random.i64(1..2_000_000);
                package(json!({ "budget": line.budget as f64 / self.unit }))
            }
        };
        let response = world.update(buy, change).await;
        assert_eq!(code(&response), "", "{response}");
    }
}

#[tokio::test]
async fn each_statement_equals_an_independent_calculation() {
    let (world, mut random, mut models) =
        (World::new().await, fastrand::Rng::with_seed(18), Vec::new());
    for (currency, unit) in [("JPY", 1.0), ("USD", 100.0), ("KWD", 1000.0)].repeat(30) {
        let budgets: Vec<i64> = (0..random.u8(1..5)).map(|_| random.i64(1000..5_000_000)).collect();
        world
            .book(order(
                "ranges",
                currency,
                &Vec::from_iter(budgets.iter().map(|own| *own as f64 / unit)),
            ))
            .await;
        let lines = budgets.into_iter().map(|budget| Line { budget, ..Line::default() }).collect();
        models.push(Model { currency, unit, lines, fees: 0, adjustments: 0, credits: 0 });
    }
    for now in [10, 160, 310, 460, 610] {
        world.at(now);
        for (buy, model) in models.iter_mut().enumerate() {
            model.turn(&world, buy, now, &mut random).await;
        }
    }
    world.at(800);
    for buy in 0..models.len() {
        world.shown(buy, "/statement/amount_due").await;
    }
    // No impressions were served, so every buy that ran to its end has missed its goals.
    for notice in world.operator.breaches().await.unwrap() {
        let (model, minor) =
            (&mut models[notice.media_buy_id.parse::<usize>().unwrap()], random.i64(1..100));
        let amount = Money::of_minor(minor, model.currency).unwrap();
        let (sum, makegood) = match random.bool() {
            true => (&mut model.credits, Makegood::Credit { amount }),
            false => (&mut model.adjustments, Makegood::InvoiceAdjustment { amount }),
        };
        *sum += minor;
        world.operator.grant(&notice.id, makegood).await.unwrap();
    }

    let mut seen = [0; 3];
    for (buy, model) in models.iter().enumerate() {
        let statement = Statement::of(Some(&world.ext(buy).await)).unwrap();
        let sum = |of: fn(&Line) -> i64| model.lines.iter().map(of).sum::<i64>();
        let billable = sum(|own| own.spent.min(own.budget));
        let due = (billable + model.fees - model.adjustments).max(0);
        let expected =
            [sum(|own| own.budget), sum(|own| own.spent), model.fees, model.credits, due];
        let stated = [
            statement.agreed,
            statement.delivered,
            statement.fees.unwrap(),
            statement.credits,
            statement.amount_due.unwrap(),
        ];
        assert_eq!(
            stated,
            expected.map(|minor| Money::of_minor(minor, model.currency).unwrap()),
            "buy {buy}"
        );
        let has = [model.fees, model.adjustments, sum(|own| own.spent) - billable];
        seen = std::array::from_fn(|at| seen[at] + usize::from(has[at] > 0));
    }
    assert!(
        seen.iter().all(|count| *count > 0),
        "buys with fees, adjustments and excess spend: {seen:?}"
    );
}
