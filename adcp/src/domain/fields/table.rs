//! The classes of request fields, and the macros that put fields in them.

use crate::types::reflect::Shape;

/// What becomes of a request field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    /// The SDK carries it out.
    Sdk,
    /// It has no effect on delivery or price, and is stored.
    Record,
    /// The spec lets an agent ignore it.
    Hint,
    /// Every handler of the tool applies it, unless it says that it refuses it.
    Basic,
    /// It is refused unless the handler declares that it applies it.
    Declared,
}

/// The fields of one wire type.
pub(crate) struct Table {
    /// The struct's shape, or that of each arm of a union.
    pub shapes: &'static [&'static Shape],
    /// Whether a field that the schema does not define is refused, since dropping it would widen what is bought.
    pub closed: bool,
    pub rows: &'static [Row],
}

/// One field.
#[derive(Clone, Copy)]
pub(crate) struct Row {
    pub name: &'static str,
    pub class: Class,
    /// The table of the object or objects that it holds, if their fields differ in class.
    pub inner: Option<&'static Table>,
    /// The JSON of the value that asks for nothing, such as the default.
    pub neutral: Option<&'static str>,
    /// The error code that the spec names for a refusal, if that is not `UNSUPPORTED_FEATURE`.
    pub code: Option<&'static str>,
}

/// The fields that mean the same in every request.
const ENVELOPE: [(&str, Class); 9] = [
    (field!(SyncAccountsRequest.adcp_version), Class::Sdk),
    (field!(SyncAccountsRequest.adcp_major_version), Class::Sdk),
    (field!(SyncAccountsRequest.idempotency_key), Class::Sdk),
    (field!(SyncAccountsRequest.push_notification_config), Class::Sdk),
    (field!(SyncAccountsRequest.context), Class::Sdk),
    (field!(SyncAccountsRequest.ext), Class::Hint),
    (field!(ListAccountsRequest.account), Class::Sdk),
    (field!(ListAccountsResponse.context_id), Class::Hint),
    (field!(ListAccountsResponse.governance_context), Class::Sdk),
];

impl Table {
    /// Each field that the schema defines, whether it is required, and its row if it has a class.
    ///
    /// The envelope's fields need no row, and a required field that has none is basic.
    pub fn fields(&self) -> Vec<(&'static str, bool, Option<Row>)> {
        let mut fields: Vec<(&'static str, bool, Option<Row>)> = Vec::new();
        for (name, required) in self.shapes.iter().flat_map(|shape| shape.fields()) {
            // A field that is named for a Rust keyword ends in an underscore.
            let listed = self.rows.iter().find(|row| row.name.trim_end_matches('_') == name);
            let implied = ENVELOPE.iter().find(|own| own.0 == name).map(|own| own.1);
            let implied = implied.or(required.then_some(Class::Basic));
            let implied = implied.map(|class| Row::plain(name, class));
            if fields.iter().all(|known| known.0 != name) {
                fields.push((name, required, listed.map(|row| Row { name, ..*row }).or(implied)));
            }
        }
        fields
    }
}

impl Row {
    pub(super) const fn plain(name: &'static str, class: Class) -> Row {
        Row { name, class, inner: None, neutral: None, code: None }
    }
}

/// A wire type whose fields have classes.
pub(crate) trait Classed {
    const TABLE: &'static Table;
}

/// A union whose fields an adapter may declare, by those of its first arm.
pub trait Arms {
    /// The first arm.
    type First;

    /// A reference of that type, for closures that are type-checked and never run.
    fn first_arm(&self) -> &Self::First {
        unreachable!("this is only ever type-checked")
    }
}

/// What `first_arm` falls back on for a struct.
pub trait Whole: Copy {
    /// The struct itself.
    fn first_arm(&self) -> Self {
        *self
    }
}

impl<T> Whole for &T {}

/// Gives the fields of wire types their classes.
///
/// ```text
/// classes! {
///     SomeRequest {
///         Sdk: pagination;
///         Basic: packages(PackageRequest);
///         Declared: pacing = "even", dry_run = false, granularity => "UNSUPPORTED_GRANULARITY";
///     }
///     Targeting [closed] { .. }
///     Destination = DestinationPlatform | DestinationAgent { .. }
/// }
/// ```
///
/// Parentheses name the table of a field's objects, `=` gives the value that asks for nothing, and
/// `=>` the code of a refusal.
macro_rules! classes {
    ($($type:ident $(= $first:ident $(| $arm:ident)+)? $([$closed:ident])? { $($rows:tt)* })*) => {$(
        classes!(@table $type [$($first $($arm)+)? ] [$($closed)?] $($rows)*);
    )*};
    (@table $type:ident [] $closed:tt $($rows:tt)*) => {
        classes!(@rows $type $type [] $closed $($rows)*);
    };
    (@table $type:ident [$first:ident $($arm:ident)+] $closed:tt $($rows:tt)*) => {
        impl $crate::domain::fields::Arms for $crate::types::$type {
            type First = $crate::types::$first;
        }
        classes!(@rows $type $first [$($arm)+] $closed $($rows)*);
    };
    (@rows $type:ident $first:ident [$($arm:ident)*] [$($closed:ident)?] $(
        $class:ident: $($field:ident $(($inner:ident))? $(= $neutral:literal)? $(=> $code:literal)?),+;
    )*) => {
        impl $crate::domain::fields::Classed for $crate::types::$type {
            const TABLE: &'static $crate::domain::fields::Table = &$crate::domain::fields::Table {
                shapes: &[
                    <$crate::types::$first as $crate::types::reflect::Shaped>::SHAPE,
                    $(<$crate::types::$arm as $crate::types::reflect::Shaped>::SHAPE),*
                ],
                closed: classes!(@closed $($closed)?),
                rows: &[$($($crate::domain::fields::Row {
                    name: field!($first.$field),
                    class: $crate::domain::fields::Class::$class,
                    inner: classes!(@some $(<$crate::types::$inner as $crate::domain::fields::Classed>::TABLE)?),
                    neutral: classes!(@some $(stringify!($neutral))?),
                    code: classes!(@some $($code)?),
                },)+)*],
            };
        }
    };
    (@closed closed) => { true };
    (@closed) => { false };
    (@some $value:expr) => { Some($value) };
    (@some) => { None };
}

/// Lists tools whose requests have [`classes!`].
macro_rules! tools {
    ($($(#[$condition:meta])* $tool:ident),* $(,)?) => {&[$($(#[$condition])* (
        <$crate::tools::$tool as $crate::types::Tool>::INFO,
        <<$crate::tools::$tool as $crate::types::Tool>::Request as $crate::domain::fields::Classed>::TABLE,
    )),*]};
}
