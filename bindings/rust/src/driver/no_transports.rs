//! Takes the place of the transports in a build without them.

#![allow(missing_docs, reason = "`transports.rs` has them")]

use std::convert::Infallible;

use cmm_job::options::ServerOptions;
use cmm_runtime::Run;

use super::error::DriverError;

#[derive(Clone)]
pub struct ExecutorHandle(Infallible);

impl ExecutorHandle {
    pub fn attach(&self, _: &mut Run) {
        match self.0 {}
    }
}

pub enum Invitation {}

#[derive(Clone)]
pub struct Providers(Infallible);

impl Providers {
    pub(super) fn announce<E>(
        _: &ServerOptions,
        _: Option<Invitation>,
        _: &mut Run,
    ) -> Result<Providers, DriverError<E>> {
        Err(DriverError::Server(4, "this build was made without the feature `server`".into()))
    }

    pub fn disconnect(&self) -> Option<String> {
        match self.0 {}
    }
}
