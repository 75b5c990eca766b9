//! The expressions of `skip_if` and `contributes_if`.

use serde_json::Value;

use super::Context;
use crate::storyboard::value::{Path, same};

/// Alternatives joined by `||`, each of terms joined by `&&`.
pub(crate) struct Condition<'t>(Vec<Vec<Term<'t>>>);

struct Term<'t> {
    left: Operand<'t>,
    /// Without one, the term asks whether `left` is set.
    right: Option<Operand<'t>>,
    negated: bool,
}

enum Operand<'t> {
    Kit(&'t str),
    Context(&'t str),
    Passed(&'t str),
    Literal(Value),
}

impl<'t> Operand<'t> {
    fn parse(text: &'t str) -> Result<Operand<'t>, String> {
        let text = text.trim();
        let name = |prefix| {
            text.strip_prefix(prefix)
                .filter(|rest: &&str| !rest.contains([' ', '(', ')', '=', '<', '>']))
        };
        let quoted = text.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''));
        name("test_kit.")
            .map(Operand::Kit)
            .or(name("context.").map(Operand::Context))
            .or(name("prior_step.").and_then(|rest| rest.strip_suffix(".passed")).map(Operand::Passed))
            .or(quoted.map(Value::from).or(serde_json::from_str(text).ok()).map(Operand::Literal))
            .ok_or_else(|| format!("`{text}` is not `test_kit.PATH`, `context.KEY`, `prior_step.ID.passed` or a value"))
    }

    fn value(&self, kit: &Value, context: &Context) -> Value {
        match self {
            Operand::Kit(path) => Path(path).get(kit).cloned().unwrap_or_default(),
            Operand::Context(path) => context.at(path).cloned().unwrap_or_default(),
            Operand::Passed(step) => context.passed(step).into(),
            Operand::Literal(value) => value.clone(),
        }
    }
}

impl<'t> Condition<'t> {
    pub fn parse(text: &'t str) -> Result<Condition<'t>, String> {
        let term = |text: &'t str| {
            let text = text.trim();
            let compared = [("!=", true), ("==", false)]
                .into_iter()
                .find_map(|(sign, negated)| Some((text.split_once(sign)?, negated)));
            Ok(match compared {
                Some(((left, right), negated)) => Term {
                    left: Operand::parse(left)?,
                    right: Some(Operand::parse(right)?),
                    negated,
                },
                None => Term {
                    left: Operand::parse(text.strip_prefix('!').unwrap_or(text))?,
                    right: None,
                    negated: text.starts_with('!'),
                },
            })
        };
        text.split("||")
            .map(|all| all.split("&&").map(term).collect())
            .collect::<Result<_, _>>()
            .map(Condition)
    }

    /// Whether it only asks if one thing is set, in the kit or of a step. The official runner reads no other form.
    pub fn is_simple(&self) -> bool {
        let [all] = &self.0[..] else { return false };
        matches!(all[..], [Term { left: Operand::Kit(_) | Operand::Passed(_), right: None, .. }])
    }

    pub fn holds(&self, kit: &Value, context: &Context) -> bool {
        let holds = |term: &Term<'_>| {
            let left = term.left.value(kit, context);
            let is_set = !(left.is_null() || left == false || left == "" || left == 0);
            term.right.as_ref().map_or(is_set, |right| same(&left, &right.value(kit, context)))
                != term.negated
        };
        self.0.iter().any(|all| all.iter().all(holds))
    }
}
