//! The pass that says what is wrong. It enters only what the fast pass refuses.

use std::cmp::Reverse;

use adcp_types::json::{Kind, Node, push_pointer};

use super::limit::{Kinds, Limit, listed, one_of};
use super::logic::{Subject, Test, Union};
use super::rule::{Lazy, Members, Rule, Run};
use super::{Issue, MAX_ISSUES};

/// A report stops growing at this size, however long the document's keys are.
const MAX_BYTES: usize = 64 * 1024;
const FORBIDDEN: &str = "is not allowed here";

pub(super) fn issues(rule: &Rule, node: Node<'_>, run: &mut Run<'_>) -> Vec<Issue> {
    if run.broken.is_some() {
        return Vec::new();
    }
    let mut report = Report { run, pointer: String::new(), issues: Vec::new(), bytes: 0 };
    report.rule(rule, node);
    report.issues
}

struct Report<'r, 'a> {
    run: &'r mut Run<'a>,
    pointer: String,
    issues: Vec<Issue>,
    bytes: usize,
}

impl Report<'_, '_> {
    fn full(&self) -> bool {
        self.issues.len() >= MAX_ISSUES || self.bytes >= MAX_BYTES || self.run.broken.is_some()
    }

    /// Several schemas can find the same fault; it is listed once.
    fn keep(&mut self, issue: Issue) {
        let same = |old: &Issue| old.pointer == issue.pointer && old.keyword == issue.keyword;
        if !self.full() && !self.issues.iter().any(same) {
            self.bytes += issue.pointer.len() + issue.message.len();
            self.issues.push(issue);
        }
    }

    fn add(&mut self, keyword: &str, message: impl Into<String>) {
        self.keep(Issue::new(&*self.pointer, keyword, message));
    }

    fn under(&mut self, key: &str, work: impl FnOnce(&mut Self)) {
        let length = self.pointer.len();
        push_pointer(&mut self.pointer, key);
        work(self);
        self.pointer.truncate(length);
    }

    /// The issues that `work` finds, kept out of this report.
    fn apart(&mut self, work: impl FnOnce(&mut Self)) -> Vec<Issue> {
        let kept = (std::mem::take(&mut self.issues), std::mem::take(&mut self.bytes));
        work(self);
        self.bytes = kept.1;
        std::mem::replace(&mut self.issues, kept.0)
    }

    fn lazy(&mut self, rule: &Lazy, node: Node<'_>) {
        if let Some(rule) = rule.get(self.run) {
            self.rule(rule, node);
        }
    }

    fn fails(&mut self, rule: &Lazy, node: Node<'_>) -> bool {
        !self.full() && !rule.holds(node, self.run)
    }

    fn rule(&mut self, rule: &Rule, node: Node<'_>) {
        let kind = node.kind();
        if rule.kinds == Kinds::NONE {
            return self.add("not", FORBIDDEN);
        } else if !rule.kinds.has(kind) {
            return self.add("type", format!("must be {}, not {kind}", kinds(rule)));
        }
        for limit in rule.limits.iter().filter(|limit| !limit.holds(node)) {
            let (keyword, message) = limit.fault(node);
            self.add(keyword, message);
        }
        let mut subject = Subject { node, is_object: kind == Kind::Object, present: 0, hops: 0 };
        if let Some(members) = &rule.members {
            let fields = node.entries().filter_map(|(key, _)| members.fields.get(key));
            subject.present = fields.fold(0, |present, field| present | field.bit);
        }
        let (required, logic) = rule.clauses.split_at(rule.required_clauses);
        required.iter().for_each(|clause| self.test(&clause.test, &subject));
        if let Some(members) = &rule.members {
            node.members().for_each(|(name, value)| self.member(members, name, value));
        }
        if let Some(items) = rule.items.as_ref().filter(|_| kind == Kind::Array) {
            for (index, item) in node.items().enumerate() {
                if self.fails(items.rule(index), item) {
                    self.under(&index.to_string(), |report| report.lazy(items.rule(index), item));
                }
            }
            for wanted in &items.contains {
                if !node.items().any(|item| wanted.holds(item, self.run)) {
                    let what = self.values(wanted).unwrap_or("an item of the required form".into());
                    self.add("contains", format!("must contain {what}"));
                }
            }
        }
        logic.iter().for_each(|clause| self.test(&clause.test, &subject));
    }

    fn member(&mut self, members: &Members, name: Node<'_>, value: Node<'_>) {
        let key = name.as_str().unwrap_or_default();
        let field = members.fields.get(key).map(|field| &field.rule);
        let others = members.others.iter().filter(|_| field.is_none());
        for rule in field.into_iter().chain(others.flat_map(|others| others.rules(key))) {
            if !self.fails(rule, value) {
            } else if is_shut_out(rule) {
                let message = format!("is not a known member; allowed: {}", allowed(members));
                self.under(key, |report| report.add("additionalProperties", message));
            } else {
                self.under(key, |report| report.lazy(rule, value));
            }
        }
        let Some(names) = members.names.as_ref().filter(|_| !self.full()) else { return };
        let faults = self.apart(|report| report.lazy(names, name));
        if let Some(fault) = faults.first() {
            let message = format!("has a name that {}", fault.message);
            self.under(key, |report| report.add("propertyNames", message));
        }
    }

    fn test(&mut self, test: &Test, subject: &Subject<'_>) {
        if self.full() || test.holds(subject, self.run) {
            return;
        }
        match test {
            Test::Rule(rule) => self.lazy(rule, subject.node),
            Test::Has(key) => self.under(&key.name, |report| report.add("required", "is required")),
            Test::Member(key, rule) => {
                if let Some(value) = key.find(subject) {
                    self.under(&key.name, |report| report.lazy(rule, value));
                }
            }
            Test::All(tests) => tests.iter().for_each(|test| self.test(test, subject)),
            Test::Not(test) => self.forbidden(test, subject),
            Test::If(tests) => {
                let [condition, then, otherwise] = &**tests;
                let taken = condition.holds(subject, self.run);
                let (branch, word) = if taken { (then, "when") } else { (otherwise, "unless") };
                let reason = self.describe(condition).map(|what| format!(" {word} {what}"));
                self.conditional(branch, subject, &reason.unwrap_or_default());
            }
            Test::Depends(key, test) => {
                self.conditional(test, subject, &format!(" when `{}` is given", key.name));
            }
            Test::Union(union) => self.union(union, subject),
        }
    }

    fn conditional(&mut self, test: &Test, subject: &Subject<'_>, reason: &str) {
        for mut issue in self.apart(|report| report.test(test, subject)) {
            if issue.message == FORBIDDEN && !reason.is_empty() {
                issue.message = format!("is not allowed{reason}");
            } else if issue.message == "is required" {
                issue.message.push_str(reason);
            }
            self.keep(issue);
        }
    }

    /// Reports that `test` passes where it must not.
    fn forbidden(&mut self, test: &Test, subject: &Subject<'_>) {
        match test {
            Test::Has(key) if subject.is_object => {
                self.under(&key.name, |report| report.add("not", FORBIDDEN));
            }
            Test::Union(union) if subject.is_object => {
                for arm in &union.arms {
                    if arm.holds(subject, self.run) {
                        self.forbidden(arm, subject);
                    }
                }
            }
            _ => {
                let message = match test {
                    Test::Rule(rule) => self.values(rule).map(|what| format!("must not be {what}")),
                    _ if !subject.is_object => None,
                    _ => self.describe(test).map(|what| format!("is not allowed when {what}")),
                };
                self.add("not", message.unwrap_or_else(|| FORBIDDEN.to_owned()));
            }
        }
    }

    fn union(&mut self, union: &Union, subject: &Subject<'_>) {
        let keyword = if union.exclusive { "oneOf" } else { "anyOf" };
        let mut arms: Vec<&Test> = union.arms.iter().collect();
        let passed: Vec<_> = arms.iter().filter(|arm| arm.holds(subject, self.run)).collect();
        if passed.len() > 1 {
            let all: Option<Vec<_>> = passed.iter().map(|arm| self.describe(arm)).collect();
            let which = all.map(|all| format!(": {}", all.join("; "))).unwrap_or_default();
            let count = passed.len();
            return self.add(keyword, format!("must fit one alternative, but fits {count}{which}"));
        }
        if let Some(tag) = union.tag.as_ref().filter(|_| subject.is_object) {
            let values =
                || one_of(tag.arms.iter().map(|(value, _)| format!("{value:?}")).collect());
            let missing = |report: &mut Self, arm: &Test| {
                let faults = report.apart(|report| report.test(arm, subject));
                let mut pointer = report.pointer.clone();
                push_pointer(&mut pointer, &tag.key.name);
                faults.iter().any(|fault| fault.pointer == pointer)
            };
            match tag.named(subject) {
                Some(named @ [_, ..]) => arms = named.iter().map(|at| &union.arms[*at]).collect(),
                Some([]) if tag.open.is_empty() => {
                    let message = format!("must be {}", values());
                    return self.under(&tag.key.name, |report| report.add("enum", message));
                }
                None if arms.iter().all(|arm| missing(self, arm)) => {
                    let message = format!("is required, and must be {}", values());
                    return self.under(&tag.key.name, |report| report.add("required", message));
                }
                _ => {}
            }
        }
        let mut ranked: Vec<_> = arms.into_iter().map(|arm| self.distance(arm, subject)).collect();
        ranked.sort_by_key(|(distance, _)| *distance);
        let mut ranked = ranked.into_iter();
        let Some((least, mut issues)) = ranked.next() else { return self.add(keyword, FORBIDDEN) };
        // Where several arms are one fault away, the reader may mean any of them.
        if let [only] = &mut issues[..] {
            for (_, faults) in ranked.take_while(|(distance, _)| *distance == least).take(5) {
                let Some(other) = faults.first() else { continue };
                if other.pointer != only.pointer {
                    let relative = other.pointer.get(self.pointer.len() + 1..).unwrap_or_default();
                    let name: String = relative.chars().take(200).collect();
                    only.message += &format!(", or else `{name}` {}", other.message);
                } else if !only.message.contains(&other.message) {
                    only.message += &format!(", or else {}", other.message);
                }
            }
        }
        issues.into_iter().for_each(|issue| self.keep(issue));
    }

    /// How far `subject` is from an arm, least first, and its faults under that arm.
    fn distance(&mut self, arm: &Test, subject: &Subject<'_>) -> (Distance, Vec<Issue>) {
        let issues = self.apart(|report| report.test(arm, subject));
        let here = self.pointer.len();
        let depth = |issue: &Issue| issue.pointer[here..].matches('/').count();
        let wrong_kind = issues.iter().any(|issue| issue.keyword == "type" && depth(issue) == 0);
        let wrong_tag = issues.iter().any(|issue| issue.keyword == "const" && depth(issue) == 1);
        ((wrong_kind, wrong_tag, Reverse(self.known(arm, subject)), issues.len()), issues)
    }

    /// How many of the subject's members a test asks for.
    fn known(&mut self, test: &Test, subject: &Subject<'_>) -> usize {
        match test {
            Test::Has(key) | Test::Member(key, _) => key.is_in(subject).into(),
            Test::All(tests) => tests.iter().map(|test| self.known(test, subject)).sum(),
            Test::Rule(rule) => {
                let members = rule.get(self.run).and_then(|rule| rule.members.as_ref());
                let fields = subject.node.entries().filter_map(|(key, _)| members?.fields.get(key));
                fields
                    .filter(|field| !field.rule.places.is_empty() && !is_shut_out(&field.rule))
                    .count()
            }
            _ => 0,
        }
    }

    /// The values that a rule lists, if it does.
    fn values(&mut self, rule: &Lazy) -> Option<String> {
        rule.get(self.run)?.limits.iter().find_map(|limit| match limit {
            Limit::Values(values) => Some(values.wanted()),
            _ => None,
        })
    }

    /// The members that a rule requires, if it asks for nothing else.
    fn members(&mut self, rule: &Lazy) -> Option<String> {
        let rule = rule.get(self.run).filter(|rule| rule.limits.is_empty())?;
        let name = |test: &Test| match test {
            Test::Has(key) => Some(format!("`{}`", key.name)),
            _ => None,
        };
        let names: Vec<_> =
            rule.clauses.iter().map(|own| name(&own.test)).collect::<Option<_>>()?;
        let mut fields = rule.members.iter().flat_map(|members| members.fields.iter());
        let is_plain = fields.all(|(_, field)| field.rule.places.is_empty());
        (is_plain && !names.is_empty()).then(|| format!("has {}", names.join(" with ")))
    }

    /// A test in words, if it is simple enough.
    fn describe(&mut self, test: &Test) -> Option<String> {
        let (tests, joint): (Vec<&Test>, _) = match test {
            Test::Has(key) => return Some(format!("`{}` is given", key.name)),
            Test::Member(key, rule) => {
                let values = self.values(rule).map(|values| format!("is {values}"));
                return Some(format!("`{}` {}", key.name, values.or_else(|| self.members(rule))?));
            }
            Test::Not(inner) => match &**inner {
                Test::Has(key) => return Some(format!("`{}` is absent", key.name)),
                _ => return None,
            },
            Test::All(tests) => {
                let valued =
                    |name| tests.iter().any(|t| matches!(t, Test::Member(k, _) if k.name == name));
                let said =
                    |test: &&Test| matches!(test, Test::Has(key) if valued(key.name.clone()));
                (tests.iter().filter(|test| !said(test)).collect(), " and ")
            }
            Test::Union(union) => (union.arms.iter().collect(), " or "),
            _ => return None,
        };
        let parts: Option<Vec<_>> = tests.into_iter().map(|test| self.describe(test)).collect();
        parts.filter(|parts| !parts.is_empty()).map(|parts| parts.join(joint))
    }
}

/// A wrong kind of value, a wrong constant, the members recognised, and the number of faults.
type Distance = (bool, bool, Reverse<usize>, usize);

/// Whether a member's rule is, or includes, `false`.
fn is_shut_out(rule: &Lazy) -> bool {
    rule.places.iter().any(|place| place.value() == false)
}

fn allowed(members: &Members) -> String {
    let fields = members.fields.iter().filter(|(_, field)| !is_shut_out(&field.rule));
    let patterns = members.others.iter().flat_map(|others| &others.patterns);
    let patterns = patterns.map(|(pattern, _)| format!("names that match {}", pattern.source));
    let names: Vec<_> = fields.map(|(name, _)| name.to_owned()).chain(patterns).collect();
    if names.is_empty() { "none".to_owned() } else { listed(names) }
}

fn kinds(rule: &Rule) -> String {
    let whole = rule.limits.iter().any(|limit| matches!(limit, Limit::Integer));
    let name = |kind: Kind| match kind {
        Kind::Number if whole => "an integer".to_owned(),
        _ => kind.to_string(),
    };
    let allowed = Kinds::NAMED.iter().filter(|(_, kind)| rule.kinds.has(*kind));
    allowed.map(|(_, kind)| name(*kind)).collect::<Vec<_>>().join(" or ")
}
