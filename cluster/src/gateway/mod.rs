//! Browsers as providers, and HTTP for thin devices. `docs/browsers.md` is the manual.
//!
//! The protocol's provider runs here, one for each visitor, and its workers ask the tab's Web Workers for slices of work. So
//! nothing that a browser sends reaches a consumer before it has been read and checked here.

mod assets;
mod fleet;
mod hosted;
mod http;
mod invitation;
mod invoke;
mod jobs;
mod listener;
mod loaded;
mod page;
mod response;
mod shared_host;
mod site;
mod socket;
mod tokens;
mod trial;
mod visitor;
mod worker;

pub use self::fleet::GatewayConfig;
pub use self::invitation::Invitation;
pub use self::listener::{HttpOptions, Listener};
pub use self::tokens::Tokens;
