//! Names of wire fields that the compiler checks, so that a release which renames one breaks the build.

/// The JSON pointer of a field: `pointer!(TotalBudget.amount)` is `"/amount"`.
///
/// With an index it is a `String`: `pointer!(CreateMediaBuyRequest.packages[at].budget)`.
macro_rules! pointer {
    ($type:ident $(. $field:ident)+) => {{
        let _ = |value: &$crate::types::$type| {
            #[allow(unused_imports)]
            use $crate::types::reflect::{Bare as _, Container as _};
            $(
                let field = &value.$field;
                let value = field.inside();
            )+
            let _ = value;
        };
        concat!($("/", stringify!($field)),+)
    }};
    ($type:ident $(. $field:ident $([$index:expr])?)+) => {{
        let _ = pointer!($type $(. $field)+);
        let mut pointer = String::new();
        $(
            pointer.push_str(concat!("/", stringify!($field)));
            $(pointer.extend(["/", &$index.to_string()]);)?
        )+
        pointer
    }};
}

/// The name of a field: `field!(TotalBudget.amount)` is `"amount"`.
macro_rules! field {
    ($type:ident . $field:ident) => {{
        let _ = |value: &$crate::types::$type| {
            let _ = &value.$field;
        };
        stringify!($field)
    }};
}
