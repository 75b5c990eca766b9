//! The fields that one handler takes, and the refusal of the others.

use super::{Class, Row, Table};
use crate::types::ErrorCode;
use crate::types::json::{Kind, Node, push_pointer};
use crate::{Error, Result};

/// What a handler does with a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handling {
    /// It is carried out at once.
    Applies,
    /// The seller's staff carry it out, while the buyer waits on a task.
    ByHand,
    /// A request that has it is refused.
    Refuses,
    /// It is a field of the response, which the handler gives whenever the upstream has it.
    Reports,
}

/// One field in a handler's attributes, by its pointer without indexes, such as `/packages/pacing`.
pub type Declaration = (Handling, &'static str);

/// The fields of a request, or of an object in it, with what one handler does with each.
#[derive(Clone, Default)]
pub(crate) struct Fields {
    entries: Vec<Field>,
    closed: bool,
}

#[derive(Clone)]
struct Field {
    row: Row,
    required: bool,
    /// Whether a table gives it its class. One that a spec bump has added is declared only by name.
    classed: bool,
    /// Whether the handler's attributes name it, or something in it or around it.
    declared: bool,
    handling: Handling,
    inner: Option<Fields>,
}

impl Fields {
    /// What a handler with no attribute takes.
    pub fn basics(table: &Table) -> Fields {
        let entry = |(name, required, row): (&'static str, bool, Option<Row>)| {
            let (classed, row) = (row.is_some(), row.unwrap_or(Row::plain(name, Class::Declared)));
            let handling =
                if row.class == Class::Declared { Handling::Refuses } else { Handling::Applies };
            let inner = row.inner.map(Fields::basics);
            Field { row, required, classed, declared: false, handling, inner }
        };
        Fields { entries: table.fields().into_iter().map(entry).collect(), closed: table.closed }
    }

    /// Takes in a declaration. One of an object covers all the fields in it that have a class.
    pub fn declare(&mut self, (handling, pointer): Declaration) -> Result<(), String> {
        let (mut fields, mut steps) = (self, pointer.split('/').skip(1).peekable());
        while let Some(step) = steps.next() {
            let name = step.trim_end_matches('_');
            let entry = fields.entries.iter_mut().find(|entry| entry.row.name == name);
            let entry = entry.ok_or_else(|| format!("{pointer} is not a field of the request"))?;
            if steps.peek().is_none() {
                if handling == Handling::Refuses && entry.required && entry.row.neutral.is_none() {
                    return Err(format!("{pointer} is required, so it cannot be refused"));
                }
                entry.set(handling);
                break;
            }
            if handling != Handling::Refuses {
                entry.declared = true;
                if entry.handling == Handling::Refuses {
                    entry.handling = handling;
                }
            }
            let whole = || format!("`{name}` is declared whole, so name none of its fields");
            fields = entry.inner.as_mut().ok_or_else(whole)?;
        }
        Ok(())
    }

    /// Takes the field at `pointer` as another handler takes the one that it is passed on as.
    #[cfg(feature = "media-buy")]
    pub fn follow(&mut self, pointer: &str, other: &Fields, passed_as: &str) {
        let Some(pointer) = pointer.strip_prefix('/') else { return };
        let (name, rest) = pointer.split_at(pointer.find('/').unwrap_or(pointer.len()));
        let Some(entry) = self.entries.iter_mut().find(|own| own.row.name == name) else { return };
        match &mut entry.inner {
            Some(inner) if !rest.is_empty() => inner.follow(rest, other, passed_as),
            inner => {
                entry.handling = other.handling(passed_as);
                if let (Some(inner), Some(theirs)) = (inner, other.within(passed_as)) {
                    inner.clone_from(theirs);
                }
            }
        }
    }

    /// What becomes of the field at a pointer without indexes. One that the schema lacks is refused.
    pub fn handling(&self, pointer: &str) -> Handling {
        self.find(pointer).map_or(Handling::Refuses, |entry| entry.handling)
    }

    /// The same, but for an object that is nothing without the fields that are declared in it, such as
    /// targeting: what becomes of the most demanding of those.
    pub fn effect(&self, pointer: &str) -> Handling {
        let entry = self.find(pointer).filter(|entry| entry.handling != Handling::Refuses);
        let Some(entry) = entry else { return Handling::Refuses };
        let inner = entry.inner.as_ref().map(|inner| &inner.entries);
        let Some(inner) =
            inner.filter(|all| all.iter().all(|own| own.row.class == Class::Declared))
        else {
            return entry.handling;
        };
        let mut order = [Handling::ByHand, Handling::Applies].into_iter();
        order
            .find(|wanted| inner.iter().any(|own| own.handling == *wanted))
            .unwrap_or(Handling::Refuses)
    }

    /// Whether a request may have the field at a pointer without indexes.
    pub fn accepts(&self, pointer: &str) -> bool {
        self.handling(pointer) != Handling::Refuses
    }

    /// Whether the field at a pointer without indexes is optional, and it or all that is in it is refused.
    pub fn refuses(&self, pointer: &str) -> bool {
        let refused = |entry: &Field| entry.handling == Handling::Refuses;
        let is_empty = |inner: &Fields| {
            let mut asked = inner.entries.iter().filter(|entry| entry.row.class != Class::Hint);
            asked.next().is_some_and(refused) && asked.all(refused)
        };
        self.find(pointer).is_some_and(|entry| {
            (refused(entry) && !entry.required) || entry.inner.as_ref().is_some_and(is_empty)
        })
    }

    /// Whether the handler says that it carries out the field, or a field in it.
    pub fn declares(&self, pointer: &str) -> bool {
        self.find(pointer)
            .is_some_and(|entry| entry.declared && entry.handling != Handling::Refuses)
    }

    /// Whether the handler's attributes name the field, to take it or to refuse it.
    #[cfg(feature = "media-buy")]
    pub fn mentions(&self, pointer: &str) -> bool {
        self.find(pointer).is_some_and(|entry| entry.declared)
    }

    /// The fields of the object or objects at a pointer without indexes.
    pub fn within(&self, pointer: &str) -> Option<&Fields> {
        self.find(pointer).filter(|entry| entry.handling != Handling::Refuses)?.inner.as_ref()
    }

    /// Each field's name and class, and what becomes of it.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, Class, Handling)> {
        self.entries.iter().map(|entry| (entry.row.name, entry.row.class, entry.handling))
    }

    /// The entry at a pointer, or the one above it that is refused or is not looked into.
    fn find(&self, pointer: &str) -> Option<&Field> {
        let pointer = pointer.strip_prefix('/')?;
        let (name, rest) = pointer.split_at(pointer.find('/').unwrap_or(pointer.len()));
        let entry = self.entries.iter().find(|entry| entry.row.name == name)?;
        match &entry.inner {
            Some(inner) if !rest.is_empty() && entry.handling != Handling::Refuses => {
                inner.find(rest)
            }
            _ => Some(entry),
        }
    }

    /// Refuses a request that asks for something which nobody would carry out.
    pub fn check(&self, request: Node<'_>) -> Result<()> {
        let mut first = None;
        self.visit(request, &mut String::new(), &mut |pointer, entry| {
            first.get_or_insert_with(|| refusal(pointer, entry));
        });
        first.map_or(Ok(()), Err)
    }

    /// The pointer of each field that [`check`](Self::check) would refuse.
    pub fn refused(&self, request: Node<'_>) -> Vec<String> {
        let mut all = Vec::new();
        self.visit(request, &mut String::new(), &mut |pointer, _| all.push(pointer.to_owned()));
        all
    }

    fn visit(&self, node: Node<'_>, at: &mut String, refuse: &mut dyn FnMut(&str, Option<&Field>)) {
        let start = at.len();
        if node.kind() == Kind::Array {
            for (index, item) in node.items().enumerate() {
                push_pointer(at, &index.to_string());
                self.visit(item, at, refuse);
                at.truncate(start);
            }
        }
        for (name, value) in node.entries().filter(|(_, value)| !value.is_null()) {
            match self.entries.iter().find(|entry| entry.row.name == name) {
                Some(entry) if entry.handling == Handling::Refuses => {
                    if entry.is_neutral(value) {
                        continue;
                    }
                    push_pointer(at, name);
                    refuse(at, Some(entry));
                }
                Some(Field { inner: Some(inner), .. }) => {
                    push_pointer(at, name);
                    inner.visit(value, at, refuse);
                }
                None if self.closed && name != field!(SyncAccountsRequest.ext) => {
                    push_pointer(at, name);
                    refuse(at, None);
                }
                _ => {}
            }
            at.truncate(start);
        }
    }
}

impl Field {
    fn set(&mut self, handling: Handling) {
        (self.handling, self.declared) = (handling, true);
        let inner = self.inner.iter_mut().flat_map(|inner| &mut inner.entries);
        for entry in inner.filter(|entry| entry.classed && handling != Handling::Refuses) {
            entry.set(handling);
        }
    }

    fn is_neutral(&self, value: Node<'_>) -> bool {
        self.row.neutral.is_some_and(|neutral| match (value.as_str(), value.as_f64()) {
            (Some(text), _) => {
                neutral.strip_prefix('"').and_then(|own| own.strip_suffix('"')) == Some(text)
            }
            (_, Some(number)) => neutral.parse() == Ok(number),
            _ => neutral == value.raw(),
        })
    }
}

fn refusal(pointer: &str, entry: Option<&Field>) -> Error {
    let name = pointer.rsplit('/').next().unwrap_or_default();
    let code = entry.and_then(|own| own.row.code);
    let code = code.map_or(ErrorCode::UnsupportedFeature, ErrorCode::from);
    let error = match entry.filter(|own| own.required).and_then(|own| own.row.neutral) {
        Some(only) => Error::new(
            code,
            format!("this agent takes only {only} as `{name}`, so it has done nothing"),
        )
        .suggestion(format!("Send {only} at the time when that is what you want.")),
        None => Error::new(
            code,
            format!("this agent cannot apply `{name:.64}`, so it has done nothing"),
        )
        .suggestion("Leave the field out, if the request is still what you want without it."),
    };
    error.at(pointer)
}
