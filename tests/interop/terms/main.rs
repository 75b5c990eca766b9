//! Terms and governance against real peers: the official runner, and a governance agent over TLS.

mod governance;
mod storyboards;
