//! Tests of drafting, revising and advancing.
