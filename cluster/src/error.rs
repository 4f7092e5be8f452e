//! Why a server or a swarm could not be used. No message holds a secret.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

use crate::module_id::ModuleId;
use crate::nats::jetstream::StoreError;

/// Why a command on other machines has failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message explains it and its fields")]
pub enum Error {
    #[error("the server's URL cannot be read: {0}; it should be like nats://host:4222 or tls://user:password@host")]
    Url(String),
    #[error("cannot read {}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("{}: this is neither a NATS credentials file, nor an NKey seed, nor one line USER:PASSWORD", .0.display())]
    Credentials(PathBuf),
    #[error("cannot connect to the server {server}: {cause}")]
    Connect { server: String, cause: String },
    #[error("cannot connect to the server {0}: authorization failed: the credentials are wrong or missing")]
    Unauthorised(String),
    #[error("{0}; and {1}")]
    BothNetworks(Box<Error>, Box<Error>),
    #[error("the server refuses these credentials what is needed: {0}")]
    Rights(String),
    #[error("the server does not answer")]
    Silent,
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("{0} has no module with the id {1}; `cmmc submit` stores one")]
    UnknownModule(&'static str, ModuleId),
    #[error("the module that the server has for the id {0} is damaged; submit it again")]
    DamagedModule(ModuleId),
    #[error("{}: this is not a swarm's key; `cmmc swarm new FILE` makes one", .0.display())]
    NoKey(PathBuf),
    #[error("a swarm is named by the file that holds its key, and not by the key itself")]
    KeyAsPath,
    #[error("{} exists, and is left as it is; give another name, or remove it first", .0.display())]
    KeyExists(PathBuf),
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
    #[error("cannot listen on {address}: {cause}")]
    Listen { address: SocketAddr, cause: io::Error },
    #[error("no member of the swarm has been found: {advice}")]
    NoMember { advice: String },
    #[error("no member of the swarm can store the module: {0}")]
    NotStored(String),
    #[error("this build was made without the feature `swarm`")]
    NoSwarm,
    #[error("{}: {cause}; remove the file to get new tokens", path.display())]
    Tokens { path: PathBuf, cause: String },
    #[error("{}: {cause}", path.display())]
    Certificate { path: PathBuf, cause: String },
    #[error("a worker cannot run here: {0}")]
    Worker(String),
    #[error("{what}: {cause}")]
    System { what: &'static str, cause: io::Error },
}

impl Error {
    /// The exit status on the command line: 2 if an argument or a file is at fault, or else 4.
    pub fn status(&self) -> u8 {
        use Error::*;
        match self {
            Url(_) | File { .. } | Credentials(_) | UnknownModule(..) | DamagedModule(_) => 2,
            NoKey(_) | KeyAsPath | KeyExists(_) | Write { .. } | Tokens { .. } | Certificate { .. } => 2,
            Listen { .. } | NoMember { .. } | NotStored(_) | NoSwarm => 4,
            Unauthorised(_) | BothNetworks(..) => 4,
            Connect { .. } | Rights(_) | Silent | Store(_) | Worker(_) | System { .. } => 4,
        }
    }

    /// Whether a network is just not there for now, so that it is worth trying again, or going on with the other.
    pub(crate) fn may_pass(&self) -> bool {
        self.status() == 4 && !matches!(self, Error::Unauthorised(_) | Error::Rights(_))
    }
}
