//! The scheduler's driver for other machines, without the network between them.
//!
//! On the consumer a [`Foreman`] makes each thread and device of a provider, a *seat*, one worker of the scheduler. On
//! a provider an [`Outpost`] runs the same threads and devices as a local run does. The two exchange orders and news
//! as bytes, which their owners must carry in order and once. Neither trusts the other's.
//!
//! Where there is only a way to call a function elsewhere, a [`Courier`] and an [`ErrandRunner`] take their places.

mod conduct;
mod courier;
mod court;
mod errand;
mod fleet;
mod foreman;
mod leg;
mod outpost;
mod relay;
#[cfg(test)]
mod tests;
mod wire;
mod worker_timeout;

pub use courier::{Courier, Letterbox};
pub use errand::{ErrandError, ErrandRunner};
pub use fleet::{Fleet, Terms};
pub use foreman::{Departure, Dispatch, Foreman, Session, Visitor};
pub use outpost::Outpost;
pub use wire::Parcel;
pub use worker_timeout::workers_time_out;

pub(super) use relay::{Relay, Uplink};
