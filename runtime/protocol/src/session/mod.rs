//! A session is one provider's stay with one job, over one [`Link`](crate::Link). It first gets the job's parts to the
//! provider, then carries the messages about work, and ends with the provider's reason for leaving.

mod consumer;
mod download;
mod drain;
mod messages;
mod provider;

pub use self::consumer::{ConsumerEvent, ConsumerSession};
pub use self::drain::WorkerUsage;
pub use self::messages::{ConsumerMessage, PartRequest, PartSource, ProviderMessage, StoredPart};
pub use self::provider::{ProviderAction, ProviderLimits, ProviderSession};
