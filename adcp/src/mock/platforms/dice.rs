//! Repeatable dice for made-up figures.

use ring::digest::{SHA256, digest};

/// The eight words of a text's SHA-256.
pub(super) struct Dice([u32; 8]);

impl Dice {
    pub(super) fn new(seed: &str) -> Dice {
        let hash = digest(&SHA256, seed.as_bytes());
        let (words, _) = hash.as_ref().as_chunks::<4>();
        Dice(std::array::from_fn(|at| u32::from_be_bytes(words[at])))
    }

    /// The next whole number below `sides`.
    pub(super) fn roll(&mut self, sides: u32) -> f64 {
        let word = self.0[0];
        self.0.rotate_left(1);
        f64::from(word % sides)
    }

    /// The next factor: `least`, and up to `spread` ten-thousandths more.
    pub(super) fn factor(&mut self, least: f64, spread: u32) -> f64 {
        least + self.roll(spread + 1) / 1e4
    }
}
