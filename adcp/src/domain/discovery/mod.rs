//! Which products answer a discovery.
