//! The builder's settings for a seller's staff.

use std::time::Duration;

#[cfg(feature = "console")]
use crate::operator::Console;
use crate::operator::upkeep::{InboxWebhook, KeepEndedBuys};
use crate::platform::Platform;
use crate::server::{Config, Server};

impl<P: Platform> Server<P> {
    /// Serves the web console and `/metrics` on an address of their own.
    ///
    /// Each running buy's delivery is then read daily, for its chart.
    #[cfg(feature = "console")]
    pub fn console(mut self, console: Console) -> Self {
        self.settings.insert(console);
        self
    }

    /// Posts each new [item](crate::operator::Item) to `url` as JSON, at least once, with `token` as a bearer.
    pub fn inbox_webhook(mut self, url: impl Into<String>, token: Option<&str>) -> Self {
        self.settings.insert(InboxWebhook { url: url.into(), token: token.map(str::to_owned) });
        self
    }

    /// [Prunes](crate::operator::Operator::prune) each buy this long after its end. By default none is ever removed.
    pub fn keep_ended_buys(mut self, age: Duration) -> Self {
        self.settings.insert(KeepEndedBuys(age));
        self
    }

    pub(in crate::server) fn configure_staff(mut self, config: &Config) -> Self {
        #[cfg(feature = "console")]
        if let Some(entry) = &config.console {
            let mut console = Console::of_roster(config.roster.clone());
            console = entry.listen.iter().cloned().fold(console, Console::listen);
            console = entry.public_url.iter().fold(console, Console::public_url);
            self = self.console(entry.metrics_token.iter().fold(console, Console::metrics_token));
        }
        if let Some(entry) = &config.inbox_webhook {
            self = self
                .inbox_webhook(entry.url.as_deref().unwrap_or_default(), entry.token.as_deref());
        }
        let age = config
            .keep_ended_buys_days
            .map(|days| Duration::from_hours(24 * u64::from(days.get())));
        age.into_iter().fold(self, Server::keep_ended_buys)
    }
}

#[cfg(feature = "console")]
impl crate::server::Agent {
    /// Where the console listens, if the agent has one.
    pub fn console_address(&self) -> Option<std::net::SocketAddr> {
        crate::operator::console::address(&self.engine)
    }
}
