//! One call to another agent.
