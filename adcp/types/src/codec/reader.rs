//! The state of one reading: what it forgives, and what it has forgiven.

use super::{Codec, Filled};
use crate::ReadError;
use crate::json::Node;

/// How many faults a lenient reading lists.
const MAX_FAULTS: usize = 100;

/// One reading of a document. The default forgives nothing.
#[derive(Default)]
pub struct Reader {
    pub(crate) lenient: bool,
    pub(crate) faults: Vec<ReadError>,
    /// When asked for: the offset of each union's value, and the schemas of the arm it was read as.
    pub(crate) arms: Option<Vec<(usize, &'static [&'static str])>>,
}

impl Reader {
    /// Notes a fault and goes on, if this reading is lenient.
    pub(super) fn forgive(&mut self, fault: ReadError) -> Filled {
        if !self.lenient {
            return Err(fault);
        }
        if self.faults.len() < MAX_FAULTS {
            self.faults.push(fault);
        }
        Ok(())
    }

    /// Reads a member or an item, and places its faults under `key`.
    #[inline]
    pub(super) fn child(
        &mut self,
        value: &mut dyn Codec,
        node: Node<'_>,
        key: &dyn ToString,
    ) -> Filled {
        let before = self.faults.len();
        let filled = value.fill(node, self);
        if filled.is_ok() && self.faults.len() == before {
            return Ok(());
        }
        let key = key.to_string();
        self.faults[before..].iter_mut().for_each(|fault| fault.nest(&key));
        filled.map_err(|error| error.inside(&key))
    }
}
