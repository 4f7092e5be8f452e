//! Where a user asks this machine to listen.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::str::FromStr;

/// An address, a port or both. What is left out keeps its default.
#[derive(Clone, Copy, Debug, Default)]
pub struct ListenAddress {
    pub(crate) ip: Option<IpAddr>,
    pub(crate) port: Option<u16>,
}

impl FromStr for ListenAddress {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<ListenAddress, Self::Err> {
        let text = text.trim().to_ascii_lowercase();
        let port_part = text.strip_prefix("localhost").filter(|rest| rest.is_empty() || rest.starts_with(':'));
        let text = port_part.map_or(text.clone(), |rest| format!("127.0.0.1{rest}"));
        let port = text.strip_prefix(':').unwrap_or(&text).parse().map(|port| (None, Some(port)));
        let bare = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(&text);
        let ip = bare.parse().map(|ip| (Some(ip), None));
        let both = text.parse().map(|both: SocketAddr| (Some(both.ip()), Some(both.port())));
        let found = port.ok().or(ip.ok()).or(both.ok());
        let (ip, port) =
            found.ok_or("expected a port such as 4711, or an address such as 192.0.2.7:4711 or [::]:4711")?;
        Ok(ListenAddress { ip, port })
    }
}

impl ListenAddress {
    /// By default it is all IPv4 addresses, and a free port.
    pub fn or_any(self) -> SocketAddr {
        SocketAddr::new(self.ip.unwrap_or(Ipv4Addr::UNSPECIFIED.into()), self.port.unwrap_or(0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_forms_of_an_address_are_taken() {
        let read = |text: &str| text.parse().ok().map(|address: ListenAddress| address.or_any().to_string());
        for (text, address) in [(":80", "0.0.0.0:80"), ("LocalHost:80", "127.0.0.1:80"), ("[::1]", "[::1]:0")] {
            assert_eq!(read(text).as_deref(), Some(address));
        }
        assert_eq!(["localhost1", "]]::1[", "lab"].map(read), [None, None, None]);
    }
}
