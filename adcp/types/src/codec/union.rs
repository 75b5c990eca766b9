//! Choosing a union's arm.

use super::{Constant, Reading};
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
    /// The members that it declares, each with the strings that it lists for it or its items.
    /// Empty where tags alone tell the arms apart.
    pub members: &'static [(&'static str, &'static [&'static str])],
    /// Whether it allows no other members.
    pub closed: bool,
    /// The arm's schema, after those of the arms that it lies in.
    pub schemas: &'static [&'static str],
}

impl Arm {
    /// Whether nothing in `node` contradicts the arm's type and tags.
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

    /// Whether `node` has no member or string that the arm rules out.
    fn allows(&self, node: Node<'_>) -> bool {
        node.entries().all(|(key, value)| {
            match self.members.iter().find(|member| member.0 == key) {
                _ if self.banned.contains(&key) => false,
                None => !self.closed,
                Some((_, listed)) => {
                    let mut texts = value.items().chain([value]).filter_map(Node::as_str);
                    listed.is_empty() || texts.all(|text| listed.contains(&text))
                }
            }
        })
    }

    /// How much of `node` speaks for the arm: its tags, its required members, then the others.
    fn evidence(&self, node: Node<'_>) -> (usize, usize, usize) {
        let present = |keys: &mut dyn Iterator<Item = &str>| {
            keys.filter(|key| node.get(key).is_some()).count()
        };
        (
            present(&mut self.tags.iter().map(|tag| tag.0)),
            present(&mut self.required.iter().copied()),
            present(&mut self.members.iter().map(|member| member.0)),
        )
    }
}

/// The index of the arm that `node` is, or `None` for an arm that this release does not have, and
/// whether it might be another arm's value all the same.
///
/// Tags and required members nearly always leave one arm. Where they leave several, what each
/// rules out decides, and then how much of the value each declares. A value that is valid for none
/// goes to the closest, whose reader then names the fault.
pub(crate) fn choose(arms: &[Arm], node: Node<'_>, reading: &mut Reading) -> (Option<usize>, bool) {
    let fitting = || (0..arms.len()).filter(|&index| arms[index].fits(node));
    let allowed = || fitting().filter(|&index| arms[index].allows(node));
    let closest = |indices: &mut dyn DoubleEndedIterator<Item = usize>| {
        indices.rev().max_by_key(|&index| (arms[index].is.is_some(), arms[index].evidence(node)))
    };
    let mut candidates = fitting();
    let (chosen, doubtful) = match (candidates.next(), candidates.next()) {
        (Some(only), None) => (Some(only), false),
        (Some(_), Some(_)) => {
            (closest(&mut allowed()).or_else(|| closest(&mut fitting())), allowed().count() > 1)
        }
        (None, _) => {
            let near = |arm: &Arm| arm.admits(node) && !matches!(arm.evidence(node), (0, 0, _));
            (closest(&mut (0..arms.len()).filter(|&index| near(&arms[index]))), false)
        }
    };
    if let Some(met) = &mut reading.arms {
        met.push((node.offset(), chosen.map(|index| arms[index].schemas)));
    }
    (chosen, doubtful)
}
