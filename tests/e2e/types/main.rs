//! The generated types, as an adopter uses them.

mod building;
mod conveniences;
mod faults;
mod fidelity;
mod random;
