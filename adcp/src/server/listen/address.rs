//! The address that an agent listens on.

use std::net::{Ipv4Addr, SocketAddr};

use serde::{Deserialize, Deserializer};
use tokio::net::TcpListener;

use crate::{Error, Result};

/// Where to listen: an address such as `"0.0.0.0:3000"`, or a port alone, which is on loopback.
#[derive(Clone, Debug)]
pub struct Listen(String);

impl From<u16> for Listen {
    fn from(port: u16) -> Listen {
        SocketAddr::from((Ipv4Addr::LOCALHOST, port)).into()
    }
}

impl From<SocketAddr> for Listen {
    fn from(address: SocketAddr) -> Listen {
        Listen(address.to_string())
    }
}

impl From<&str> for Listen {
    fn from(address: &str) -> Listen {
        address.parse::<u16>().map_or_else(|_| Listen(address.to_owned()), Listen::from)
    }
}

impl std::fmt::Display for Listen {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl<'de> Deserialize<'de> for Listen {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Listen, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected an address, or a port")]
        enum Written {
            Port(u16),
            Address(String),
        }
        Ok(match Written::deserialize(from)? {
            Written::Port(port) => port.into(),
            Written::Address(address) => address.as_str().into(),
        })
    }
}

impl Listen {
    pub(crate) async fn bind(self) -> Result<TcpListener> {
        TcpListener::bind(&self.0).await.map_err(|error| {
            Error::config(format!("listen: cannot listen on {:?}: {error}", self.0))
        })
    }
}
