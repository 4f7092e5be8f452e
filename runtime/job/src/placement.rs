//! A job's zone and replicas, which its checkpoint keeps so that no later run drops them by omission.

use std::io;
use std::num::NonZeroU32;

use crate::codec::{DecodeError, Reader, Writer};
use crate::options::ServerOptions;
use crate::spelling::{Explain, Spelling};

/// Which providers may see a job, and how many of them must agree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    /// The zone that its work and data stay in.
    pub zone: Option<String>,
    /// How many providers must give the same bits for a result to count.
    pub replicas: NonZeroU32,
}

/// Why a job is not sent to providers.
#[derive(Debug)]
#[non_exhaustive]
pub enum PlacementError {
    /// It would leave this zone.
    LeavesZone(String),
    /// It may have had a zone.
    UnknownZone,
}

impl Explain for PlacementError {
    fn explain(&self, spelling: Spelling) -> String {
        let [zone, any_zone] = ["zone", "any_zone"].map(|name| spelling.option(name));
        match self {
            PlacementError::LeavesZone(kept) => {
                format!(
                    "the job is kept to the zone `{:.64}`, and leaving that takes {any_zone}",
                    kept.escape_debug().to_string()
                )
            }
            PlacementError::UnknownZone => format!(
                "a checkpoint of format version 1 does not hold its job's zone, so using providers needs {zone} or {any_zone}"
            ),
        }
    }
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

    /// The placement of this run, for a job that has kept this one or, in version 1, none. What the options leave out
    /// stays as it was.
    pub(crate) fn resolve(options: &ServerOptions, kept: Option<&Placement>) -> Result<Placement, PlacementError> {
        let zone = match (&options.zone, kept.map(|kept| &kept.zone)) {
            (asked, _) if options.any_zone => asked,
            (None, None) => return Err(PlacementError::UnknownZone),
            (None, Some(kept)) => kept,
            (Some(asked), Some(Some(kept))) if asked != kept => return Err(PlacementError::LeavesZone(kept.clone())),
            (asked @ Some(_), _) => asked,
        };
        let replicas = options.replicas.or(kept.map(|kept| kept.replicas)).unwrap_or(NonZeroU32::MIN);
        Ok(Placement { zone: zone.clone(), replicas })
    }
}
