//! The environment variables that size a test or a benchmark.

use std::fmt::Debug;
use std::str::FromStr;

/// The value of the variable `name`, or else `usual`. Panics if it is set and cannot be read.
pub fn setting<T: FromStr<Err: Debug>>(name: &str, usual: T) -> T {
    std::env::var(name).map_or(usual, |text| text.parse().expect(name))
}
