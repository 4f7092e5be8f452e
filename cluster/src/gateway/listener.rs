//! Where pages are served, and what links to them start with.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sysinfo::{InterfaceOperationalState as State, NetworkData};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::{self, PemObject};
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ServerConfig, crypto};

use crate::error::Error;
use crate::listen_address::ListenAddress;

const GATEWAY_PORT: u16 = 7654;

/// How browsers reach this machine.
#[derive(Clone, Default)]
pub struct HttpOptions {
    /// Where it listens.
    pub address: ListenAddress,
    /// The names that it may be asked by, beside `localhost` and addresses. Links have the first.
    pub hosts: Vec<String>,
    /// The files with a certificate's chain and its key.
    pub tls: Option<[PathBuf; 2]>,
}

/// A port that has been opened for browsers.
pub struct Listener {
    pub(super) socket: TcpListener,
    pub(super) tls: Option<TlsAcceptor>,
    pub(super) hosts: Vec<String>,
    origin: String,
    is_loopback: bool,
}

impl Listener {
    /// For a gateway, which by default only this machine reaches.
    pub fn for_gateway(options: &HttpOptions) -> Result<Listener, Error> {
        let ListenAddress { ip, port } = options.address;
        Listener::open(options, (ip.unwrap_or(Ipv4Addr::LOCALHOST.into()), port.unwrap_or(GATEWAY_PORT)).into())
    }

    /// For an invitation, which by default the local network reaches, but never a public one.
    pub fn for_invitation(options: &HttpOptions) -> Result<Listener, Error> {
        let ListenAddress { ip, port } = options.address;
        let ip = ip.or_else(|| local_address().map(IpAddr::from)).unwrap_or(Ipv4Addr::LOCALHOST.into());
        Listener::open(options, (ip, port.unwrap_or(0)).into())
    }

    fn open(options: &HttpOptions, address: SocketAddr) -> Result<Listener, Error> {
        let tls = options.tls.as_ref().map(|[chain, key]| acceptor(chain, key)).transpose()?;
        let unusable = |cause| Error::Listen { address, cause };
        let socket = TcpListener::bind(address).map_err(unusable)?;
        let mut shown = socket.set_nonblocking(true).and_then(|()| socket.local_addr()).map_err(unusable)?;
        if shown.ip().is_unspecified() {
            shown.set_ip(local_address().or_else(routed_address).unwrap_or(Ipv4Addr::LOCALHOST).into());
        }
        let hosts: Vec<_> = options.hosts.iter().map(|host| host.to_ascii_lowercase()).collect();
        let authority = hosts.first().map_or(shown.to_string(), |host| format!("{host}:{}", shown.port()));
        let origin = format!("{}://{authority}", if tls.is_some() { "https" } else { "http" });
        Ok(Listener { socket, tls, hosts, origin, is_loopback: shown.ip().is_loopback() })
    }

    /// Such as `http://192.0.2.7:7654`.
    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// Whether its links work only on this machine.
    pub fn is_loopback(&self) -> bool {
        self.is_loopback
    }
}

/// The address that the default route leaves from. Asking for it sends nothing.
fn routed_address() -> Option<Ipv4Addr> {
    let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)).ok()?;
    match socket.connect((Ipv4Addr::new(192, 0, 2, 1), 9)).and_then(|()| socket.local_addr()).ok()? {
        SocketAddr::V4(address) => Some(*address.ip()),
        SocketAddr::V6(_) => None,
    }
}

/// This machine's private address. Containers' bridges have such too, but seldom the default route or one in 192.168.
fn local_address() -> Option<Ipv4Addr> {
    let (routed, interfaces) = (routed_address(), sysinfo::Networks::new_with_refreshed_list().ok()?);
    let is_up = |interface: &&NetworkData| matches!(interface.operational_state(), State::Up | State::Unknown);
    let all =
        interfaces.values().filter(is_up).flat_map(NetworkData::ip_networks).filter_map(|network| match network.addr {
            IpAddr::V4(address) => Some(address),
            IpAddr::V6(_) => None,
        });
    let rank =
        |address: &Ipv4Addr| (Some(*address) != routed, [192, 10, 172].map(|it| address.octets()[0] != it), *address);
    all.filter(|address| address.is_private() || address.is_link_local()).min_by_key(rank)
}

fn acceptor(chain_file: &Path, key_file: &Path) -> Result<TlsAcceptor, Error> {
    let unreadable = |path: &Path, what: &str, error| match error {
        pem::Error::Io(cause) => Error::File { path: path.into(), cause },
        _ => Error::Certificate { path: path.into(), cause: format!("it has no {what} in PEM form") },
    };
    let chain = CertificateDer::pem_file_iter(chain_file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let chain = chain.and_then(|chain| if chain.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(chain) });
    let chain = chain.map_err(|error| unreadable(chain_file, "certificate", error))?;
    let key = PrivateKeyDer::from_pem_file(key_file).map_err(|error| unreadable(key_file, "unencrypted key", error))?;
    #[expect(deprecated, reason = "the other provider needs a C toolchain, and the NATS client has this one")]
    let config = ServerConfig::builder_with_provider(Arc::new(crypto::ring::default_provider()))
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key));
    let unfit = |error| Error::Certificate {
        path: key_file.into(),
        cause: format!("it does not suit the certificate: {error}"),
    };
    Ok(Arc::new(config.map_err(unfit)?).into())
}
