//! What lets macros name the fields of the wire types, so that the compiler checks each name.

use std::collections::BTreeMap;

pub use crate::codec::{Shape, Shaped};
use crate::{Nullable, OneOrMany};

/// A field's container. `(&value.field).inside()` has the type of what the field holds.
///
/// It is for closures that are type-checked and never run.
pub trait Container {
    /// The type within every option, box and list.
    type Held;

    /// A reference of the held type.
    fn inside(&self) -> &Self::Held {
        unreachable!("this is only ever type-checked")
    }
}

macro_rules! containers {
    ($($container:ty),*) => {$(
        impl<T> Container for $container {
            type Held = T;
        }
    )*};
}

containers!(Vec<T>, Option<Box<T>>, Option<Vec<T>>, Option<OneOrMany<T>>, Box<T>);
containers!(Nullable<Box<T>>, Nullable<Vec<T>>, BTreeMap<String, T>);

/// What `inside` falls back on for a field that is in no [`Container`].
pub trait Bare: Copy {
    /// The field itself.
    fn inside(&self) -> Self {
        *self
    }
}

impl<T> Bare for &T {}
