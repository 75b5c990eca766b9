//! Account modes over real sockets: nothing that belongs to one mode reaches another.

mod a2a;
mod composed;
mod controller;
mod demo;
mod interleavings;
mod leaks;
mod operating;
mod routing;
mod seller;
mod upstream;
mod world;
