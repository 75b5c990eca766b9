//! A value with many holders, and what has been worked out from it.

use std::any::Any;
use std::ops::{Deref, DerefMut};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::codec::{Codec, Filled, Out, Reading};
use crate::json::Node;

/// A value whose clones are one in memory, until one of them is changed. It derefs to the value.
///
/// Keep a catalog as a `Vec<Shared<Product>>`, and an answer takes its products with no copy. A value that is
/// written more than once also keeps its JSON, until it is changed.
#[derive(Clone, Default)]
pub struct Shared<T>(Arc<Held<T>>);

#[derive(Clone, Default)]
struct Held<T> {
    value: T,
    derived: Derived,
}

/// What follows from a value. A copy is made only to be changed, so it starts with none of this.
#[derive(Default)]
struct Derived {
    was_written: AtomicBool,
    json: OnceLock<Box<RawValue>>,
    notes: OnceLock<Box<dyn Any + Send + Sync + UnwindSafe + RefUnwindSafe>>,
}

impl Clone for Derived {
    fn clone(&self) -> Derived {
        Derived::default()
    }
}

impl Derived {
    fn json(&self, value: &dyn Codec) -> &RawValue {
        self.json.get_or_init(|| {
            let text = String::from_utf8(Out::of(value, Vec::with_capacity(1024), false));
            let text = text.expect("a writer makes UTF-8");
            RawValue::from_string(text).expect("a writer makes valid JSON")
        })
    }

    fn put(&self, value: &dyn Codec, out: &mut Out) {
        let was_written = self.was_written.load(Ordering::Relaxed);
        if was_written && !out.compared {
            return out.json.extend_from_slice(self.json(value).get().as_bytes());
        }
        self.was_written.store(true, Ordering::Relaxed);
        value.put(out);
    }
}

impl<T: Clone> Shared<T> {
    /// Takes the value, or a copy of it if it has other holders.
    pub fn into_inner(self) -> T {
        Arc::unwrap_or_clone(self.0).value
    }
}

impl<T> Shared<T> {
    /// The value's JSON.
    #[doc(hidden)]
    pub fn json(shared: &Self) -> &RawValue
    where
        T: Codec,
    {
        shared.0.derived.json(&shared.0.value)
    }

    /// Notes on the value, which last until it is changed. A value has notes of one type, and none of any other.
    #[doc(hidden)]
    pub fn notes<N>(shared: &Self) -> Option<&N>
    where
        N: Any + Default + Send + Sync + UnwindSafe + RefUnwindSafe,
    {
        let notes: &dyn Any = &**shared.0.derived.notes.get_or_init(|| Box::new(N::default()));
        notes.downcast_ref()
    }
}

impl<T> From<T> for Shared<T> {
    fn from(value: T) -> Self {
        Shared(Arc::new(Held { value, derived: Derived::default() }))
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0.value
    }
}

impl<T: Clone> DerefMut for Shared<T> {
    fn deref_mut(&mut self) -> &mut T {
        let held = Arc::make_mut(&mut self.0);
        held.derived = Derived::default();
        &mut held.value
    }
}

impl<T: PartialEq> PartialEq for Shared<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T: Eq> Eq for Shared<T> {}

impl<T: std::fmt::Debug> std::fmt::Debug for Shared<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        T::fmt(self, f)
    }
}

impl<T: Serialize> Serialize for Shared<T> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        T::serialize(self, to)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Shared<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        T::deserialize(from).map(Shared::from)
    }
}

impl<T: Codec + Clone> Codec for Shared<T> {
    fn blank() -> Self {
        T::blank().into()
    }

    fn fill(&mut self, node: Node<'_>, reading: &mut Reading) -> Filled {
        T::fill(self, node, reading)
    }

    fn put(&self, out: &mut Out) {
        self.0.derived.put(&self.0.value, out);
    }
}
