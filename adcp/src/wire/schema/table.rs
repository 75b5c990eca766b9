//! A fixed map from a schema's strings. A document only looks in it, so it needs no keyed hash.

pub(super) struct Table<T> {
    /// Open addressing, at most a quarter full.
    slots: Box<[Slot]>,
    shift: u32,
    entries: Vec<(Box<str>, T)>,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    ends: (u64, u64),
    length: u32,
    /// One more than the entry's index; 0 if the slot is free.
    entry: u32,
}

/// The first and last bytes of `text`. With its length, they are all of it up to 16 bytes.
#[inline(always)]
fn ends(text: &[u8]) -> (u64, u64) {
    if let (Some(head), Some(tail)) = (text.first_chunk(), text.last_chunk()) {
        (u64::from_le_bytes(*head), u64::from_le_bytes(*tail))
    } else if let (Some(head), Some(tail)) = (text.first_chunk(), text.last_chunk()) {
        (u32::from_le_bytes(*head).into(), u32::from_le_bytes(*tail).into())
    } else {
        (text.iter().fold(0, |word, byte| word << 8 | u64::from(*byte)), 0)
    }
}

impl<T> Table<T> {
    /// Of entries with the same key, the first is found.
    pub fn new(entries: impl IntoIterator<Item = (impl Into<Box<str>>, T)>) -> Table<T> {
        let entries: Vec<_> = entries.into_iter().map(|(key, value)| (key.into(), value)).collect();
        let size = (entries.len() * 4).next_power_of_two().max(2);
        let slots = vec![Slot::default(); size].into();
        let mut table = Table { slots, shift: 64 - size.ilog2(), entries };
        for (index, (key, _)) in table.entries.iter().enumerate() {
            let ends = ends(key.as_bytes());
            let mut at = table.home(ends, key.len());
            while table.slots[at].entry != 0 {
                at = (at + 1) & (size - 1);
            }
            table.slots[at] = Slot { ends, length: key.len() as u32, entry: index as u32 + 1 };
        }
        table
    }

    #[inline(always)]
    fn home(&self, (head, tail): (u64, u64), length: usize) -> usize {
        let mixed = (head ^ tail.rotate_left(29)).wrapping_add(length as u64);
        (mixed.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> self.shift) as usize
    }

    #[inline(always)]
    pub fn get(&self, key: &str) -> Option<&T> {
        let ends = ends(key.as_bytes());
        let mut at = self.home(ends, key.len());
        loop {
            let slot = &self.slots[at];
            let (name, value) = self.entries.get((slot.entry as usize).wrapping_sub(1))?;
            if slot.ends == ends
                && slot.length as usize == key.len()
                && (key.len() <= 16 || **name == *key)
            {
                return Some(value);
            }
            at = (at + 1) & (self.slots.len() - 1);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &T)> {
        self.entries.iter().map(|(key, value)| (&**key, value))
    }
}
