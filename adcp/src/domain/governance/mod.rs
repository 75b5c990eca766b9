//! What a governance agent is asked.
