//! The specialisms that an agent can claim. A claim compiles only if the platform has its tools.

use super::Handles;
use crate::types::{for_each_specialism, tools};

/// A specialism whose tools the platform `P` handles.
pub trait Specialism<P> {
    /// Its id, such as `sales-guaranteed`.
    const ID: &'static str;
    /// The protocol that it belongs to, such as `media-buy`.
    const PROTOCOL: &'static str;
}

macro_rules! specialisms {
    ($($Name:ident $id:literal $protocol:literal [$($Tool:ident)*])*) => {$(
        #[doc = concat!("The `", $id, "` specialism.", $(" It needs `", stringify!($Tool), "`.",)*)]
        #[derive(Clone, Copy, Debug)]
        pub struct $Name;

        impl<P: $(Handles<tools::$Tool> +)*> Specialism<P> for $Name {
            const ID: &'static str = $id;
            const PROTOCOL: &'static str = $protocol;
        }

        impl AsRef<str> for $Name {
            fn as_ref(&self) -> &str {
                $id
            }
        }
    )*};
}

for_each_specialism!(specialisms);
