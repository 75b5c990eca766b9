//! Which IP addresses may be dialled, and the resolver that enforces it.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::Refusal;

/// Finds a host name's addresses. Replace the system's to use another DNS service, or in tests.
pub trait Resolver: Send + Sync + 'static {
    /// Every address of `host`.
    fn resolve<'a>(&'a self, host: &'a str) -> BoxFuture<'a, io::Result<Vec<IpAddr>>>;
}

impl<F: Fn(&str) -> Vec<IpAddr> + Send + Sync + 'static> Resolver for F {
    fn resolve<'a>(&'a self, host: &'a str) -> BoxFuture<'a, io::Result<Vec<IpAddr>>> {
        Box::pin(async move { Ok(self(host)) })
    }
}

pub(super) struct System;

impl Resolver for System {
    fn resolve<'a>(&'a self, host: &'a str) -> BoxFuture<'a, io::Result<Vec<IpAddr>>> {
        Box::pin(async move {
            Ok(tokio::net::lookup_host((host, 0)).await?.map(|found| found.ip()).collect())
        })
    }
}

/// The addresses that one destination may have.
#[derive(Clone, Copy)]
pub(super) enum Reach {
    Public,
    Loopback,
    Any,
}

impl Reach {
    pub(super) fn admits(self, address: IpAddr) -> bool {
        match (self, address) {
            (Reach::Public, IpAddr::V4(address)) => is_public_v4(address),
            (Reach::Public, IpAddr::V6(address)) => is_public_v6(address),
            (Reach::Loopback, _) => address.is_loopback(),
            (Reach::Any, _) => true,
        }
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    !matches!(
        address.octets(),
        [0 | 10 | 127 | 224.., ..]
            | [100, 64..=127, ..]
            | [169, 254, ..]
            | [172, 16..=31, ..]
            | [192, 168, ..]
            | [192, 0, 0, _]
            | [198, 18 | 19, ..]
    )
}

/// Only global unicast is public. Of the forms that wrap an IPv4 address, NAT64 is judged by what
/// it wraps, since an IPv6-only network reaches every IPv4 host that way; the others are refused.
fn is_public_v6(address: Ipv6Addr) -> bool {
    let [.., a, b, c, d] = address.octets();
    match address.segments() {
        [0x64, 0xff9b, 0, 0, 0, 0, ..] => is_public_v4(Ipv4Addr::new(a, b, c, d)),
        [0x2001, 0..=0x1ff, ..] | [0x2002, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

/// The HTTP client's only source of addresses, so that what is checked is what is dialled.
#[derive(Clone)]
pub(super) struct Checked {
    pub(super) resolver: Arc<dyn Resolver>,
    pub(super) reach: Reach,
}

impl Checked {
    /// One forbidden address among a host's refuses them all.
    pub(super) async fn addresses(&self, host: &str) -> Result<Vec<IpAddr>, Refusal> {
        let found = self.resolver.resolve(host).await;
        let found = found.map_err(|error| Refusal::Failed(error.to_string()))?;
        if found.is_empty() {
            return Err(Refusal::Failed("the host has no address".into()));
        }
        if !found.iter().all(|address| self.reach.admits(*address)) {
            return Err(Refusal::Reserved);
        }
        Ok(found)
    }
}

impl reqwest::dns::Resolve for Checked {
    fn resolve(&self, name: reqwest::dns::Name) -> reqwest::dns::Resolving {
        let this = self.clone();
        Box::pin(async move {
            let found = this.addresses(name.as_str()).await?;
            Ok(Box::new(found.into_iter().map(|ip| SocketAddr::new(ip, 0))) as reqwest::dns::Addrs)
        })
    }
}
