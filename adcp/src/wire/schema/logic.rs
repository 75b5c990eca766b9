//! Conditionals, unions and negations: the tests that stay on one value.

use adcp_types::json::Node;

use super::rule::{Lazy, Run};
use super::table::Table;

/// More rules than this on one value can only be a schema that refers to itself.
const MAX_HOPS: u8 = 32;

/// A value, and what its rule has found out about it.
pub(super) struct Subject<'a> {
    pub node: Node<'a>,
    pub is_object: bool,
    /// The bits of the members that it has.
    pub present: u64,
    pub hops: u8,
}

/// A member that a test asks about.
pub(super) struct Key {
    pub name: Box<str>,
    pub print: u32,
    /// 0 if the rule ran out of bits.
    pub bit: u64,
}

impl Key {
    #[inline]
    pub fn find<'a>(&self, subject: &Subject<'a>) -> Option<Node<'a>> {
        if subject.present & self.bit == self.bit {
            subject.node.find(&self.name, self.print)
        } else {
            None
        }
    }

    #[inline]
    pub fn is_in(&self, subject: &Subject<'_>) -> bool {
        subject.present & self.bit != 0 || self.find(subject).is_some()
    }

    fn bit(&self) -> Option<u64> {
        (self.bit != 0).then_some(self.bit)
    }
}

pub(super) enum Test {
    /// A schema that is more than tests of a few members.
    Rule(Lazy),
    /// An object has this member.
    Has(Key),
    /// This member is valid, if an object has it.
    Member(Key, Lazy),
    All(Vec<Test>),
    Not(Box<Test>),
    /// `if`, `then` and `else`.
    If(Box<[Test; 3]>),
    /// If an object has this member, the test applies.
    Depends(Key, Box<Test>),
    Union(Box<Union>),
}

pub(super) struct Union {
    /// `oneOf`, not `anyOf`.
    pub exclusive: bool,
    pub arms: Vec<Test>,
    pub tag: Option<Tag>,
}

/// A member whose value rules out most arms of a union.
pub(super) struct Tag {
    pub key: Key,
    /// The arms that name each value.
    pub arms: Table<Vec<usize>>,
    /// The arms that name no value.
    pub open: Vec<usize>,
}

impl Tag {
    /// The arms that name the subject's tag, if it has the member.
    #[inline]
    pub fn named(&self, subject: &Subject<'_>) -> Option<&[usize]> {
        let arms = self.key.find(subject)?.as_str().and_then(|value| self.arms.get(value));
        Some(arms.map_or(&[], Vec::as_slice))
    }
}

impl Union {
    fn holds(&self, subject: &Subject<'_>, run: &mut Run<'_>) -> bool {
        let enough = 1 + usize::from(self.exclusive);
        let passes = |arm: &&Test| arm.holds(subject, run);
        let passed = match self.tag.as_ref().and_then(|tag| Some((tag, tag.named(subject)?))) {
            Some((tag, named)) => {
                let arms = named.iter().chain(&tag.open).map(|index| &self.arms[*index]);
                arms.filter(passes).take(enough).count()
            }
            None => self.arms.iter().filter(passes).take(enough).count(),
        };
        passed == 1
    }
}

impl Test {
    #[inline(always)]
    pub fn holds(&self, subject: &Subject<'_>, run: &mut Run<'_>) -> bool {
        match self {
            Test::Has(key) => !subject.is_object || key.is_in(subject),
            _ => self.compound_holds(subject, run),
        }
    }

    fn compound_holds(&self, subject: &Subject<'_>, run: &mut Run<'_>) -> bool {
        match self {
            Test::Has(_) => self.holds(subject, run),
            Test::Rule(rule) if subject.hops == MAX_HOPS || run.broken.is_some() => {
                let circle = || rule.places[0].error("it refers to itself without end");
                run.broken.get_or_insert_with(circle);
                false
            }
            Test::Rule(rule) => rule
                .get(run)
                .is_some_and(|rule| rule.holds_after(subject.hops + 1, subject.node, run)),
            Test::Member(key, rule) => key.find(subject).is_none_or(|value| rule.holds(value, run)),
            Test::All(tests) => tests.iter().all(|test| test.holds(subject, run)),
            Test::Not(test) => !test.holds(subject, run),
            Test::If(tests) => {
                let [condition, then, otherwise] = &**tests;
                if condition.holds(subject, run) { then } else { otherwise }.holds(subject, run)
            }
            Test::Depends(key, test) => !key.is_in(subject) || test.holds(subject, run),
            Test::Union(union) => union.holds(subject, run),
        }
    }

    /// Members such that any object with none of them gets `verdict`; `None` if none are known.
    pub fn settled_without(&self, verdict: bool) -> Option<u64> {
        let each = |tests: &[Test]| {
            tests.iter().try_fold(0, |bits, test| Some(bits | test.settled_without(verdict)?))
        };
        let any = |tests: &[Test]| tests.iter().find_map(|test| test.settled_without(verdict));
        match (self, verdict) {
            (Test::Has(key), false) | (Test::Member(key, _) | Test::Depends(key, _), true) => {
                key.bit()
            }
            (Test::Not(test), _) => test.settled_without(!verdict),
            (Test::All(tests), true) => each(tests),
            (Test::All(tests), false) => any(tests),
            (Test::Union(union), true) if !union.exclusive => any(&union.arms),
            (Test::Union(union), false) => each(&union.arms),
            (Test::If(tests), _) => {
                let by = |taken: bool, branch: &Test| {
                    Some(tests[0].settled_without(taken)? | branch.settled_without(verdict)?)
                };
                by(false, &tests[2]).or_else(|| each(&tests[1..])).or_else(|| by(true, &tests[1]))
            }
            _ => None,
        }
    }

    /// The tests directly inside this one.
    pub fn inner(&self) -> &[Test] {
        match self {
            Test::Rule(_) | Test::Has(_) | Test::Member(..) => &[],
            Test::All(tests) => tests,
            Test::Not(test) | Test::Depends(_, test) => std::slice::from_ref(test),
            Test::If(tests) => &tests[..],
            Test::Union(union) => &union.arms,
        }
    }
}
