//! Where a scheduler is, and where a process listens, from what the user wrote.

use std::fmt;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::time::Duration;

use tonic::transport::Endpoint;
use url::Url;

use super::version::PRODUCT_TOKEN;
use crate::{Error, Result};

pub const SCHEDULER_PORT: u16 = 50050;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl Address {
    /// Takes `host`, `host:port`, or either after `http://` or `df://`.
    pub fn parse(text: &str) -> Result<Self> {
        let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
        // Under this scheme no port counts as the default one and is dropped.
        let url = Url::parse(&format!("df://{rest}")).ok().filter(|url| {
            ["http", "df"].contains(&scheme)
                && !url.authority().contains('@')
                && ["", "/"].contains(&url.path())
                && url.query().is_none()
        });
        let address = url.and_then(|url| {
            let (host, port) = (
                url.host_str()?.to_owned(),
                url.port().unwrap_or(SCHEDULER_PORT),
            );
            Some(Self { host, port })
        });
        // The text is not repeated, since it may hold a password.
        address
            .filter(|address| Endpoint::from_shared(address.url()).is_ok())
            .ok_or_else(|| {
                Error::Usage(
                    "write the scheduler's address as HOST:PORT or http://HOST:PORT".into(),
                )
            })
    }

    fn url(&self) -> String {
        format!("http://{self}")
    }

    pub fn endpoint(&self) -> Endpoint {
        watchful(Endpoint::from_shared(self.url()).expect("checked when parsed"))
            .user_agent(PRODUCT_TOKEN)
            .expect("a valid header value")
    }

    pub fn unreachable(&self, error: &dyn std::error::Error) -> Error {
        let cause = std::iter::successors(Some(error), |error| (*error).source())
            .last()
            .unwrap_or(error);
        Error::Storage {
            location: self.to_string(),
            cause: format!(
                "no scheduler answers ({cause}); is `warcgraph scheduler` running there?"
            ),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.host, self.port)
    }
}

/// Notices a peer that vanishes without closing its connection.
pub fn watchful(endpoint: Endpoint) -> Endpoint {
    endpoint
        .connect_timeout(Duration::from_secs(5))
        .http2_keep_alive_interval(Duration::from_secs(5))
        .keep_alive_timeout(Duration::from_secs(20))
}

/// Takes an IP address or a host's name, with or without a port.
pub fn listening(text: &str, default_port: u16) -> Result<SocketAddr> {
    if let Ok(ip) = text.parse::<IpAddr>() {
        return Ok(SocketAddr::new(ip, default_port));
    }
    let found = match text.contains(':') {
        true => text.to_socket_addrs(),
        false => (text, default_port).to_socket_addrs(),
    };
    found.ok().and_then(|mut found| found.next()).ok_or_else(|| {
        Error::Usage(format!("cannot listen on '{text}'; write an address of this machine, such as 10.0.0.5:50050"))
    })
}

/// The address as the host of a URL.
pub fn host_of(ip: IpAddr) -> String {
    match ip {
        IpAddr::V4(ip) => ip.to_string(),
        IpAddr::V6(ip) => format!("[{ip}]"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scheduler_is_named_by_host_and_port_or_by_url() {
        for (text, address) in [
            ("head", "head:50050"),
            ("head:80", "head:80"),
            ("http://head:80/", "head:80"),
            ("df://[::1]:7", "[::1]:7"),
        ] {
            assert_eq!(Address::parse(text).unwrap().to_string(), address);
        }
        for text in [
            "",
            "head:x",
            "https://head:1",
            "http://me:hunter2@head:1",
            "head:1/path",
        ] {
            assert!(
                !Address::parse(text)
                    .unwrap_err()
                    .to_string()
                    .contains("hunter2")
            );
        }
    }
}
