//! The flags that say how browsers reach this machine, and the link that `--invite` shows.

use std::path::PathBuf;

use clap::{ArgGroup, Args};
use cmm_cluster::ListenAddress;
use cmm_cluster::gateway::{HttpOptions, Invitation, Listener};
use cmm_job::options::Group;
use qrcode::render::unicode::Dense1x2;
use qrcode::{EcLevel, QrCode};

use crate::failure::Result;
use crate::{console, network};

pub const WHAT_VISITORS_CAN_DO: &str = "\
note: visitors see the program and its inputs, and can lie about results; --replicas finds that, unless visitors on \
several addresses collude
";

#[derive(Args)]
pub struct HttpFlags {
    /// Where browsers reach this machine: ADDRESS, PORT or ADDRESS:PORT [default: 127.0.0.1:7654]
    #[arg(long, value_name = "ADDRESS")]
    http: Option<ListenAddress>,
    /// A name that browsers may ask for this machine by, beside its addresses; links have the first
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = host)]
    host: Vec<String>,
    /// Serve HTTPS with the certificate in this PEM file
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The PEM file with that certificate's key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
}

const HTTP_FLAGS: [&str; 4] = ["http", "host", "tls_cert", "tls_key"];

#[derive(Args)]
#[command(
    next_help_heading = Group::Providers.heading(),
    group(ArgGroup::new("page").args(HTTP_FLAGS).multiple(true).requires("invite")),
    mut_arg("http", |http| http.help("Where --invite listens: ADDRESS, PORT or ADDRESS:PORT [default: the local network]"))
)]
pub struct InviteFlags {
    /// Show a link and its QR code; whoever opens it in a browser helps this job
    #[arg(long, conflicts_with_all = ["zone", "profile"])]
    pub invite: bool,
    #[command(flatten)]
    http: HttpFlags,
}

impl HttpFlags {
    pub fn options(&self) -> HttpOptions {
        let tls = self.tls_cert.clone().zip(self.tls_key.clone()).map(<[PathBuf; 2]>::from);
        HttpOptions { address: self.http.unwrap_or_default(), hosts: self.host.clone(), tls }
    }
}

impl InviteFlags {
    /// Opens the port, if there is to be one.
    pub fn listener(&self) -> Result<Option<Listener>> {
        self.invite.then(|| Listener::for_invitation(&self.http.options())).transpose().map_err(network::failure)
    }

    /// The files that it reads.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.http.tls_cert.iter().chain(&self.http.tls_key)
    }
}

fn host(text: &str) -> Result<String, &'static str> {
    let is_name = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
    if is_name { Ok(text.into()) } else { Err("expected a name such as lab.example.org, without a scheme or a port") }
}

/// What the user is shown when the page is served.
pub fn announcement(invitation: &Invitation) -> String {
    let link = invitation.link();
    let reach = match invitation.is_loopback() {
        true => "note: the link works only on this machine; --http ADDRESS sets where it listens\n",
        false => "",
    };
    format!("{}to help this job, open: {link}\n{reach}{WHAT_VISITORS_CAN_DO}", qr_code(&link))
}

/// The link as a picture in lines of text.
pub fn qr_code(link: &str) -> String {
    let Ok(code) = QrCode::with_error_correction_level(link, EcLevel::L) else { return String::new() };
    let lines = code.render::<Dense1x2>().build();
    // Not every camera reads light on dark, so a terminal is told to show black on white.
    let is_coloured = matches!(console::colour(), cmm_lang::Colour::Always);
    let (start, end) = if is_coloured { ("\x1b[30;107m", "\x1b[0m") } else { ("", "") };
    lines.lines().map(|line| format!("{start}{line}{end}\n")).collect()
}
