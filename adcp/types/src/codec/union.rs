//! Choosing a union's arm.

use super::{Constant, Trace};
use crate::json::{Kind, Node};

/// What every value of one arm satisfies.
pub(crate) struct Arm {
    pub kinds: &'static [Kind],
    /// The arm's only value, if it has but one.
    pub is: Option<Constant>,
    /// Members that have this value if they are present.
    pub tags: &'static [(&'static str, Constant)],
    pub required: &'static [&'static str],
    /// Members that the arm rules out.
    pub banned: &'static [&'static str],
    /// All the members that the arm allows, if it allows no others.
    pub only: Option<&'static [&'static str]>,
    /// The arm's schema, after those of the arms that it lies in.
    pub schemas: &'static [&'static str],
}

impl Arm {
    /// Whether nothing in `node` contradicts the arm.
    fn admits(&self, node: Node<'_>) -> bool {
        self.kinds.contains(&node.kind())
            && self.is.as_ref().is_none_or(|only| only.matches(node))
            && self
                .tags
                .iter()
                .all(|(key, tag)| node.get(key).is_none_or(|found| tag.matches(found)))
    }

    fn fits(&self, node: Node<'_>) -> bool {
        self.admits(node) && self.required.iter().all(|key| node.get(key).is_some())
    }

    /// Whether `node` has no member that the arm rules out.
    fn allows(&self, node: Node<'_>) -> bool {
        self.banned.iter().all(|key| node.get(key).is_none())
            && self.only.is_none_or(|only| node.entries().all(|(key, _)| only.contains(&key)))
    }

    /// How much of `node` speaks for the arm: its tags first, then its required members.
    fn evidence(&self, node: Node<'_>) -> (usize, usize) {
        let tags = self.tags.iter().filter(|tag| node.get(tag.0).is_some()).count();
        (tags, self.required.iter().filter(|key| node.get(key).is_some()).count())
    }
}

/// The index of the arm that `node` is, or `None` for an arm that this release does not have.
///
/// Tags and required members nearly always leave one arm. Where they leave several, the members
/// that each rules out decide. A value that is valid for none goes to the closest, whose reader
/// then names the fault.
pub(crate) fn choose(arms: &[Arm], node: Node<'_>, trace: &mut Trace) -> Option<usize> {
    let chosen = best(arms, node);
    if let Some(trace) = trace {
        trace.push((node.offset(), chosen.map(|index| arms[index].schemas)));
    }
    chosen
}

fn best(arms: &[Arm], node: Node<'_>) -> Option<usize> {
    let fitting = || (0..arms.len()).filter(|&index| arms[index].fits(node));
    let closest = |indices: &mut dyn DoubleEndedIterator<Item = usize>| {
        indices.rev().max_by_key(|&index| arms[index].evidence(node))
    };
    let mut candidates = fitting();
    match (candidates.next(), candidates.next()) {
        (Some(only), None) => Some(only),
        (Some(_), Some(_)) => fitting()
            .find(|&index| arms[index].is.is_some())
            .or_else(|| closest(&mut fitting().filter(|&index| arms[index].allows(node))))
            .or_else(|| closest(&mut fitting())),
        (None, _) => closest(
            &mut (0..arms.len())
                .filter(|&index| arms[index].admits(node) && arms[index].evidence(node) != (0, 0)),
        ),
    }
}
