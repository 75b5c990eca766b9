//! A compiled schema, and the pass that says yes or no.
//!
//! One [`Rule`] stands for all the schemas that always apply to a value. It reads an object's
//! members once and notes which were there, so that most conditionals cost one test of a bit mask.

use std::sync::{Arc, OnceLock};

use adcp_types::json::{Kind, Node};

use super::SchemaError;
use super::library::{Library, Place};
use super::limit::{Kinds, Limit};
use super::logic::{Subject, Test};
use super::pattern::Pattern;
use super::table::Table;

/// The state of one validation.
pub(super) struct Run<'a> {
    library: &'a Library,
    /// Set once a part of the schema proves unusable. The verdict then counts for nothing.
    pub broken: Option<SchemaError>,
    /// The text of the value that is being validated, and its offset in its document.
    whole: (&'a str, usize),
    /// Some containers in it that have passed: the address of the rule, and their own offset.
    passed: [(usize, u32); REMEMBERED],
}

const REMEMBERED: usize = 32;

impl<'a> Run<'a> {
    pub fn new(library: &'a Library) -> Run<'a> {
        Run { library, broken: None, whole: ("", 0), passed: [(0, 0); REMEMBERED] }
    }

    pub fn of(library: &'a Library, node: Node<'a>) -> Run<'a> {
        Run { whole: (node.raw(), node.offset()), ..Run::new(library) }
    }

    /// Whether there is room for enough repeats to be worth looking for them.
    #[inline(always)]
    fn is_long(&self) -> bool {
        self.whole.0.len() > 1024
    }
}

/// A rule that is compiled when a value first reaches it.
pub(super) struct Lazy {
    rule: OnceLock<Arc<Rule>>,
    pub places: Box<[Place]>,
}

impl Lazy {
    pub fn new(places: impl Into<Box<[Place]>>) -> Lazy {
        Lazy { rule: OnceLock::new(), places: places.into() }
    }

    #[inline(always)]
    pub fn get(&self, run: &mut Run<'_>) -> Option<&Rule> {
        self.rule.get().map(Arc::as_ref).or_else(|| self.compile(run))
    }

    #[cold]
    fn compile(&self, run: &mut Run<'_>) -> Option<&Rule> {
        if run.broken.is_none() {
            match run.library.rule(&self.places) {
                Ok(rule) => return Some(self.rule.get_or_init(|| rule)),
                Err(error) => run.broken = Some(error),
            }
        }
        None
    }

    #[inline(always)]
    pub fn holds(&self, node: Node<'_>, run: &mut Run<'_>) -> bool {
        self.get(run).is_some_and(|rule| rule.holds(node, run))
    }

    /// Like [`holds`](Self::holds), for an array or an object. The items of a list often repeat one,
    /// such as products their formats, and text that has passed a rule would pass it again.
    fn holds_again(&self, node: Node<'_>, run: &mut Run<'_>) -> bool {
        let (rule, text) = (std::ptr::from_ref(self).addr(), node.raw());
        let slot = (rule / size_of::<Field>() + text.len()) % REMEMBERED;
        let (earlier_rule, earlier) = run.passed[slot];
        let (whole, start) = run.whole;
        if earlier_rule == rule && whole[earlier as usize..].starts_with(text) {
            return true;
        }
        let holds = self.holds(node, run);
        if holds {
            run.passed[slot] = (rule, (node.offset() - start) as u32);
        }
        holds
    }
}

pub(super) struct Rule {
    pub kinds: Kinds,
    /// The kinds of value that need more than their kind checked.
    pub looked_into: Kinds,
    pub limits: Vec<Limit>,
    pub members: Option<Members>,
    pub items: Option<Items>,
    /// The bits of the members that an object must have. `clauses` names them.
    pub required: u64,
    /// The tests of `required` come first; the fast pass starts after these.
    pub required_clauses: usize,
    pub clauses: Vec<Clause>,
}

pub(super) struct Clause {
    /// The test passes for any object that has none of these members.
    pub wakes_on: Option<u64>,
    pub test: Test,
}

pub(super) struct Members {
    pub fields: Table<Field>,
    /// What applies to a member that `fields` lacks.
    pub others: Vec<Others>,
    pub names: Option<Lazy>,
}

pub(super) struct Field {
    /// Marks the member as present; 0 if no test asks.
    pub bit: u64,
    pub rule: Lazy,
}

/// One schema's `patternProperties` and `additionalProperties`.
pub(super) struct Others {
    pub patterns: Vec<(Arc<Pattern>, Lazy)>,
    pub rest: Option<Lazy>,
}

pub(super) struct Items {
    /// The rules of the first items, where `items` is a list.
    pub first: Vec<Lazy>,
    pub rest: Lazy,
    pub contains: Vec<Lazy>,
}

impl Rule {
    #[inline(always)]
    pub fn holds(&self, node: Node<'_>, run: &mut Run<'_>) -> bool {
        self.holds_after(0, node, run)
    }

    /// `hops` counts the rules that led to this one without moving on from `node`.
    #[inline(always)]
    pub fn holds_after(&self, hops: u8, node: Node<'_>, run: &mut Run<'_>) -> bool {
        let kind = node.kind();
        self.kinds.has(kind) && (!self.looked_into.has(kind) || self.look_into(hops, node, run))
    }

    fn look_into(&self, hops: u8, node: Node<'_>, run: &mut Run<'_>) -> bool {
        if !self.limits.iter().all(|limit| limit.holds(node)) {
            return false;
        }
        let kind = node.kind();
        let mut subject = Subject { node, is_object: kind == Kind::Object, present: 0, hops };
        match (kind, &self.members, &self.items) {
            (Kind::Object, Some(members), _) => match members.present(node, run) {
                Some(present) if present & self.required == self.required => {
                    subject.present = present;
                }
                _ => return false,
            },
            (Kind::Array, _, Some(items)) if !items.hold(node, run) => return false,
            _ => {}
        }
        self.clauses[self.required_clauses..].iter().all(|clause| {
            subject.is_object && clause.wakes_on.is_some_and(|bits| subject.present & bits == 0)
                || clause.test.holds(&subject, run)
        })
    }
}

impl Members {
    /// The bits of the members that `object` has, if all its members are valid.
    #[inline(always)]
    fn present(&self, object: Node<'_>, run: &mut Run<'_>) -> Option<u64> {
        let mut present = 0;
        for (key, value) in object.entries() {
            let valid = match self.fields.get(key) {
                Some(field) => {
                    present |= field.bit;
                    if value.is_empty() || !run.is_long() {
                        field.rule.holds(value, run)
                    } else {
                        field.rule.holds_again(value, run)
                    }
                }
                None => self.others.is_empty() || self.other_holds(key, value, run),
            };
            if !valid {
                return None;
            }
        }
        match &self.names {
            Some(names) if !names_hold(names, object, run) => None,
            _ => Some(present),
        }
    }

    #[inline(never)]
    fn other_holds(&self, key: &str, value: Node<'_>, run: &mut Run<'_>) -> bool {
        self.others.iter().all(|others| others.rules(key).all(|rule| rule.holds(value, run)))
    }
}

#[inline(never)]
fn names_hold(rule: &Lazy, object: Node<'_>, run: &mut Run<'_>) -> bool {
    object.members().all(|(name, _)| rule.holds(name, run))
}

impl Others {
    /// The rules for a member that the schema's `properties` does not name.
    pub fn rules<'a>(&'a self, key: &str) -> impl Iterator<Item = &'a Lazy> {
        let mut matched = self.matching(key).peekable();
        let rest = self.rest.as_ref().filter(|_| matched.peek().is_none());
        matched.chain(rest)
    }

    pub fn matching<'a>(&'a self, key: &str) -> impl Iterator<Item = &'a Lazy> {
        self.patterns.iter().filter(move |(pattern, _)| pattern.matches(key)).map(|(_, rule)| rule)
    }
}

impl Items {
    #[inline(always)]
    pub fn rule(&self, index: usize) -> &Lazy {
        self.first.get(index).unwrap_or(&self.rest)
    }

    #[inline(always)]
    fn hold(&self, array: Node<'_>, run: &mut Run<'_>) -> bool {
        array.items().enumerate().all(|(index, item)| self.rule(index).holds(item, run))
            && self.contains.iter().all(|rule| array.items().any(|item| rule.holds(item, run)))
    }
}
