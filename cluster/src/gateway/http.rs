//! Takes connections, and decides who is served what.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use cmm_job::Name;
use hyper::body::Incoming;
use hyper::header::{self, HeaderName};
use hyper::http::uri::Authority;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::listener::Listener;
use super::response::{Response, refuse, respond, with_header};
use super::site::Site;
use super::tokens::is_same;
use super::{assets, page, socket, trial, visitor};
use crate::common::{lock, to_json};

/// The most connections at once, in all and from one address. Open pages count too.
const MAX_CONNECTIONS: usize = 2000;
const MAX_FROM_ONE: usize = 256;

/// A client that takes longer for its handshake or the head of a request is dropped.
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_HEAD_BYTES: usize = 16 << 10;

/// The view of the fleet asks again when it is answered, which it is as soon as there is news.
const NEWS_TIMEOUT: Duration = Duration::from_secs(5);

/// What a connection needs to know. It counts for as long as it is held, which an open page does too.
struct Connection {
    name: Name,
    server: Arc<Server>,
}

struct Server {
    site: Arc<Site>,
    hosts: Vec<String>,
    /// How many connections each address has.
    connections: Mutex<HashMap<Name, usize>>,
    pages: Mutex<JoinSet<()>>,
}

/// Serves until the site closes, and its pages have heard that.
pub(super) fn start(listener: Listener, site: Arc<Site>) -> io::Result<impl Future<Output = ()>> {
    let (socket, tls) = (TcpListener::from_std(listener.socket)?, listener.tls);
    let mut is_closing = site.is_closing.subscribe();
    let server =
        Arc::new(Server { site, hosts: listener.hosts, connections: Mutex::default(), pages: Mutex::default() });
    trial::prepare();
    Ok(async move {
        loop {
            let accepted = tokio::select! {
                accepted = socket.accept() => accepted,
                _ = is_closing.wait_for(|is_closing| *is_closing) => break,
            };
            let Ok((stream, address)) = accepted else {
                // The process has no file descriptor left.
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            let (Some(connection), tls) = (Connection::admit(&server, address.ip()), tls.clone()) else { continue };
            _ = stream.set_nodelay(true);
            tokio::spawn(async move {
                match tls {
                    Some(tls) => connection.serve(timeout(HEAD_TIMEOUT, tls.accept(stream)).await.ok()?.ok()?).await,
                    None => connection.serve(stream).await,
                }
            });
        }
        drop(socket);
        let mut pages = std::mem::take(&mut *lock(&server.pages));
        while pages.join_next().await.is_some() {}
    })
}

impl Drop for Connection {
    fn drop(&mut self) {
        let mut connections = lock(&self.server.connections);
        if let Some(count @ 2..) = connections.remove(&self.name) {
            connections.insert(self.name.clone(), count - 1);
        }
    }
}

impl Connection {
    fn admit(server: &Arc<Server>, address: IpAddr) -> Option<Arc<Connection>> {
        let (name, mut connections) = (visitor::name_of(address), lock(&server.connections));
        let own = connections.get(&name).copied().unwrap_or(0);
        if own >= MAX_FROM_ONE || connections.values().sum::<usize>() >= MAX_CONNECTIONS {
            return None;
        }
        connections.insert(name.clone(), own + 1);
        Some(Arc::new(Connection { name, server: Arc::clone(server) }))
    }

    async fn serve(self: Arc<Self>, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) -> Option<()> {
        let service = service_fn(|request| {
            let connection = Arc::clone(&self);
            async move { Ok::<_, Infallible>(connection.answer(request).await) }
        });
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(MAX_HEAD_BYTES);
        builder.serve_connection(TokioIo::new(stream), service).with_upgrades().await.ok()
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Response {
        let (site, path) = (&self.server.site, request.uri().path().to_owned());
        let path = path.strip_prefix('/').unwrap_or(&path);
        let (first, rest) = path.split_once('/').map_or((path, None), |(first, rest)| (first, Some(rest)));
        let bearer = text_of(&request, header::AUTHORIZATION).and_then(|value| value.split_once(' '));
        let bearer = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map_or("", |(_, it)| it.trim());
        let invocations =
            site.invocations.as_ref().filter(|_| first == "invoke" && is_same(bearer, &site.tokens.invoke));
        let is_helper = is_same(first, &site.tokens.help);
        if !(invocations.is_some() || is_helper || is_same(first, &site.tokens.view)) {
            let cause = match first {
                "invoke" => {
                    "This needs the header `Authorization: Bearer TOKEN`, with the gateway's token for invoking."
                }
                _ => "This link is not valid, or no longer. Ask for a new one.",
            };
            return with_header(refuse(StatusCode::UNAUTHORIZED, cause), header::WWW_AUTHENTICATE, "Bearer");
        }
        if let Err(cause) = check_names(&request, &self.server.hosts) {
            return refuse(StatusCode::FORBIDDEN, cause);
        }
        if let Some(invocations) = invocations {
            return invocations.answer(request, rest.filter(|id| !id.is_empty())).await;
        }
        if !matches!(*request.method(), Method::GET | Method::HEAD) {
            return with_header(refuse(StatusCode::METHOD_NOT_ALLOWED, "This takes GET."), header::ALLOW, "GET, HEAD");
        }
        let file = match (rest, is_helper) {
            (None, _) => {
                let mut response = refuse(StatusCode::TEMPORARY_REDIRECT, "The link ends with a slash.");
                let location = format!("{first}/").try_into().expect("a token has only letters and digits");
                response.headers_mut().insert(header::LOCATION, location);
                return response;
            }
            (Some("socket"), true) => return self.open_page(request),
            (Some("status"), false) => return fleet_status(site).await,
            (Some(""), true) => "help.html",
            (Some(""), false) => "fleet.html",
            (Some(file), _) => file,
        };
        match assets::find(file) {
            Some((media_type, text)) => respond(StatusCode::OK, media_type, text),
            None => refuse(StatusCode::NOT_FOUND, "There is no such file."),
        }
    }

    fn open_page(self: Arc<Self>, request: Request<Incoming>) -> Response {
        let Ok((response, upgrade)) = hyper_tungstenite::upgrade(request, Some(socket::config())) else {
            return refuse(StatusCode::BAD_REQUEST, "This takes a WebSocket.");
        };
        let server = Arc::clone(&self.server);
        let mut pages = lock(&server.pages);
        while pages.try_join_next().is_some() {}
        pages.spawn(async move { page::serve(Arc::clone(&self.server.site), self.name.clone(), upgrade).await });
        response
    }
}

fn text_of<B>(request: &Request<B>, name: HeaderName) -> Option<&str> {
    request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
}

/// Refuses a name that another site may have pointed at this address, and requests from another site's page.
fn check_names<B>(request: &Request<B>, hosts: &[String]) -> Result<(), &'static str> {
    let host = text_of(request, header::HOST).unwrap_or_default().to_ascii_lowercase();
    let name = host.parse::<Authority>().map(|authority| authority.host().to_owned()).unwrap_or_default();
    let is_address = name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
    if !(is_address || name == "localhost" || hosts.contains(&name)) {
        return Err("This machine is not to be asked by that name. Its owner can allow it with --host.");
    }
    match text_of(request, header::ORIGIN).map(|origin| origin.split_once("://").unwrap_or_default()) {
        Some((_, origin)) if !origin.eq_ignore_ascii_case(&host) => Err("Pages of other sites may not use this."),
        _ => Ok(()),
    }
}

async fn fleet_status(site: &Site) -> Response {
    let mut status = site.status.subscribe();
    _ = timeout(NEWS_TIMEOUT, status.changed()).await;
    let json = to_json(&**status.borrow());
    respond(StatusCode::OK, "application/json", json)
}
