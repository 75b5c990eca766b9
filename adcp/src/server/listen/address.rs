//! The address that an agent listens on.

use std::net::{Ipv4Addr, SocketAddr};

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

impl Listen {
    pub(in crate::server) async fn bind(self) -> Result<TcpListener> {
        TcpListener::bind(&self.0).await.map_err(|error| {
            Error::config(format!("listen: cannot listen on {:?}: {error}", self.0))
        })
    }
}
