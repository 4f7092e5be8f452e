//! A job's zone and replicas, which its checkpoint keeps so that no later run drops them by omission.

use std::io;
use std::num::NonZeroU32;

use crate::wire::{DecodeError, Reader, Writer};

/// Which providers may see a job, and how many of them must agree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    /// The zone that its work and data stay in.
    pub zone: Option<String>,
    /// How many providers must give the same bits for a result to count.
    pub replicas: NonZeroU32,
}

/// What the options of one run say of that. What they leave out stays as it was.
#[derive(Clone, Debug, Default)]
pub struct PlacementRequest {
    /// `--zone`.
    pub zone: Option<String>,
    /// `--any-zone`: the job may leave the zone that it has.
    pub any_zone: bool,
    /// `--replicas`.
    pub replicas: Option<NonZeroU32>,
}

/// Why a job is not sent to providers.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PlacementError {
    /// It would leave this zone.
    #[error("the job is kept to the zone `{:.64}`, and leaving that takes --any-zone", .0.escape_debug().to_string())]
    LeavesZone(String),
    /// It may have had a zone.
    #[error("a checkpoint of format version 1 does not hold its job's zone, so --server needs --zone or --any-zone")]
    UnknownZone,
}

impl Default for Placement {
    fn default() -> Self {
        Placement { zone: None, replicas: NonZeroU32::MIN }
    }
}

impl Placement {
    pub(crate) fn write(&self, writer: &mut Writer<'_>) -> io::Result<()> {
        writer.put((&self.zone, self.replicas))
    }

    pub(crate) fn read(reader: &mut Reader<'_>) -> Result<Placement, DecodeError> {
        let (zone, replicas): (Option<&str>, _) = reader.get()?;
        Ok(Placement { zone: zone.map(str::to_owned), replicas })
    }
}

impl PlacementRequest {
    /// The placement of this run, for a job that has kept this one or, in version 1, none.
    pub(crate) fn resolve(&self, kept: Option<&Placement>) -> Result<Placement, PlacementError> {
        let zone = match (&self.zone, kept.map(|kept| &kept.zone)) {
            (asked, _) if self.any_zone => asked,
            (None, None) => return Err(PlacementError::UnknownZone),
            (None, Some(kept)) => kept,
            (Some(asked), Some(Some(kept))) if asked != kept => return Err(PlacementError::LeavesZone(kept.clone())),
            (asked @ Some(_), _) => asked,
        };
        let replicas = self.replicas.or(kept.map(|kept| kept.replicas)).unwrap_or(NonZeroU32::MIN);
        Ok(Placement { zone: zone.clone(), replicas })
    }
}
