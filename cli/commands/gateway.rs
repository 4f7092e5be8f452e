//! `cmmc gateway`: a lasting page whose visitors help a fleet, a view of that fleet, and HTTP for thin devices.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use cmm_cluster::gateway::{GatewayConfig, Listener, Tokens};
use cmm_cluster::{LogLine, Network};
use cmm_job::{Name, parse};

use super::provide;
use crate::browsers::{self, HttpFlags};
use crate::failure::Result;
use crate::options::{ForServer, TableFlags};
use crate::{console, network};

#[derive(Args)]
#[command(after_help = "\
Examples:
  Let the local network help a swarm   cmmc gateway --swarm office.key --http 0.0.0.0 --tokens gateway.tokens
  Run requests on this machine         cmmc gateway")]
pub struct Arguments {
    #[command(flatten)]
    http: HttpFlags,
    /// Keep the tokens in this file, which is made if it is not there, so that links outlast a restart
    #[arg(long, value_name = "FILE")]
    tokens: Option<PathBuf>,
    /// Let visitors see and help the jobs that are kept to this zone too
    #[arg(long, value_name = "Z")]
    zone: Option<Name>,
    #[command(flatten)]
    listen: network::ListenFlag,
    /// The CPU threads that run requests, without a swarm or a server [default: one for each core]
    #[arg(long, value_name = "N", value_parser = parse::threads, allow_negative_numbers = true, conflicts_with_all = ["server", "swarm"])]
    threads: Option<NonZeroUsize>,
    #[command(flatten)]
    network: TableFlags<ForServer>,
}

pub fn run(Arguments { http, tokens, zone, listen, threads, network }: Arguments) -> Result<()> {
    network.check()?;
    let listener = Listener::for_gateway(&http.options()).map_err(network::failure)?;
    let tokens = tokens.as_deref().map_or_else(|| Ok(Tokens::random()), Tokens::kept_in).map_err(network::failure)?;
    let mut provider = provide::plain_config()?;
    (provider.zone, provider.listen, provider.threads) = (zone, listen.addresses(), threads);
    if !network.server.has_network() {
        // Only the gateway says when it is ready.
        provider.log = |line| {
            if matches!(line, LogLine::Warning(_)) {
                provide::log(line);
            }
        };
    }
    let announcement = announcement(&listener, &tokens, network.server.has_network());
    let config = GatewayConfig { listener, tokens, provider, ready: Box::new(|| console::tell(announcement)) };
    Network::new(&network.server).serve_gateway(config).map_err(network::failure)
}

fn announcement(listener: &Listener, Tokens { help, view, invoke }: &Tokens, has_fleet: bool) -> String {
    let origin = listener.origin();
    let link = format!("{origin}/{help}/");
    let mut text = if has_fleet && !listener.is_loopback() { browsers::qr_code(&link) } else { String::new() };
    text += &format!("to help, open: {link}\nto see the fleet, open: {origin}/{view}/\n");
    text +=
        &format!("to invoke: curl -H 'Authorization: Bearer {invoke}' --data-binary @request.json {origin}/invoke\n");
    if listener.is_loopback() {
        text += "note: these work only on this machine; --http 0.0.0.0 lets other devices in\n";
    }
    if !has_fleet {
        text += "note: without --swarm or --server, this machine's cores run requests, and visitors have no jobs\n";
    }
    text + browsers::WHAT_VISITORS_CAN_DO + "ready\n"
}
