//! Makes a client from the flags that several commands have.

use adcp::client::{Client, Protocol};

/// A client with no credentials, by `--protocol` and `--allow-http`.
pub fn anonymous(url: &str, protocol: Option<Protocol>, allow_http: bool) -> adcp::Result<Client> {
    let client = match protocol {
        Some(Protocol::Mcp) => Client::mcp(url),
        Some(Protocol::A2a) => Client::a2a(url),
        None => Client::new(url),
    }?;
    Ok(if allow_http { client.allow_http() } else { client })
}

/// Adds `--auth` as `--auth-scheme` says. It gives none for a Basic credential that is not `USER:PASSWORD`.
pub fn authenticated(client: Client, scheme: &str, auth: Option<&str>) -> Option<Client> {
    Some(match auth {
        Some(pair) if scheme == "basic" => {
            let (user, password) = pair.split_once(':')?;
            client.basic(user, password)
        }
        Some(token) => client.bearer(token),
        None => client,
    })
}
