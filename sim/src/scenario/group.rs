//! A group of like providers.

use std::collections::BTreeMap;
use std::ops::Range;

use toml::Spanned;

use super::source::{Files, SpannedError};
use super::values::{FileOr, Share, TimeRange};
use super::{Map, file};

const MAX_CORES_EACH: f64 = 1024.0;

/// At higher rates, an assignment would fail almost for ever.
const MAX_FAULT_RATE: f64 = 0.95;

/// A time that a provider is away.
#[derive(Clone, Copy)]
pub(crate) struct Absence {
    pub leaves: f64,
    pub returns: f64,
    pub is_warned: bool,
}

pub(crate) struct Group {
    pub name: String,
    pub count: usize,
    pub cores: usize,
    /// Under its limit on the processor.
    pub speed: f64,
    pub memory: f64,
    pub zone: Option<String>,
    /// Its providers are dealt out over these.
    pub sites: Range<usize>,
    pub joins: (f64, f64),
    pub leaves_every: Option<f64>,
    /// In order, by the provider's number in the group.
    pub absences: BTreeMap<usize, Vec<Absence>>,
    pub drop_rate: f64,
    pub stall_rate: f64,
    pub crash_rate: f64,
    pub lie_rate: f64,
    pub warned: f64,
    pub silent: f64,
    pub away: f64,
}

impl Group {
    pub(super) fn new(
        place: &Spanned<file::Group>,
        number: usize,
        map: &Map,
        traced_speed: Option<f64>,
        files: &mut dyn Files,
    ) -> Result<Group, SpannedError> {
        let group = place.get_ref();
        let speed = group.speed.map(|speed| speed.0).or(traced_speed);
        let speed = speed.ok_or_else(|| {
            SpannedError::at(place, "missing field `speed`, which only a job's trace can stand in for")
        })?;
        if group.cores.get_ref().0 > MAX_CORES_EACH {
            return Err(SpannedError::at(
                &group.cores,
                format_args!("a provider can have {MAX_CORES_EACH} cores at most"),
            ));
        }
        let rate = |rate: &Option<Spanned<Share>>| match rate {
            Some(rate) if rate.get_ref().0 > MAX_FAULT_RATE => {
                Err(SpannedError::at(rate, format_args!("it can be {MAX_FAULT_RATE} at most")))
            }
            _ => Ok(rate.as_ref().map_or(0.0, |rate| rate.get_ref().0)),
        };
        if let (Some(trace), Some(_)) = (&group.trace, group.leaves_every) {
            return Err(SpannedError::at(trace, "providers leave by a `trace` or by `leaves_every`, not by both"));
        }
        let (count, TimeRange(first, last)) =
            (group.count.get_ref().0 as usize, group.joins.unwrap_or(TimeRange(0.0, 0.0)));
        Ok(Group {
            name: group.name.clone().unwrap_or_else(|| format!("group {}", number + 1)),
            count,
            cores: group.cores.get_ref().0 as usize,
            speed: speed * group.cpu_limit.map_or(1.0, |percent| percent.0 / 100.0),
            memory: group.memory.map_or(f64::INFINITY, |memory| memory.0),
            zone: group.zone.clone(),
            sites: map.find(&group.site, place)?,
            joins: (first, last),
            leaves_every: group.leaves_every.map(|every| every.0),
            absences: group.trace.as_ref().map(|trace| absences(trace, count, files)).transpose()?.unwrap_or_default(),
            drop_rate: rate(&group.drop_rate)?,
            stall_rate: rate(&group.stall_rate)?,
            crash_rate: rate(&group.crash_rate)?,
            lie_rate: group.lie_rate.map_or(0.0, |share| share.0),
            warned: group.warned.map_or(0.5, |share| share.0),
            silent: group.silent.map_or(0.0, |share| share.0),
            away: group.away.map_or(0.0, |away| away.0),
        })
    }

    pub(super) fn has_chance(&self) -> bool {
        let has_faults = self.drop_rate + self.stall_rate + self.crash_rate + self.lie_rate > 0.0;
        let may_be_silent = !self.absences.is_empty() && 0.0 < self.silent && self.silent < 1.0;
        self.joins.0 < self.joins.1 || self.leaves_every.is_some() || has_faults || may_be_silent
    }
}

fn absences(
    trace: &Spanned<FileOr<Vec<Spanned<file::Absence>>>>,
    count: usize,
    files: &mut dyn Files,
) -> Result<BTreeMap<usize, Vec<Absence>>, SpannedError> {
    let mut all = BTreeMap::<usize, Vec<Absence>>::new();
    let mut add = |provider: f64, absence: Absence| {
        if !(0.0..count as f64).contains(&provider) || provider.fract() != 0.0 {
            return Err(format!("there is no provider {provider}: the group has {count}, numbered from 0"));
        }
        if absence.returns.is_nan() {
            return Err("`returns` is empty or no number: write `inf` for a provider that stays away".into());
        }
        if !(absence.leaves.is_finite() && 0.0 <= absence.leaves && absence.leaves <= absence.returns) {
            return Err(format!("a provider cannot leave at {} and return at {}", absence.leaves, absence.returns));
        }
        all.entry(provider as usize).or_default().push(absence);
        Ok(())
    };
    match trace.get_ref() {
        FileOr::Inline(rows) => rows.iter().try_for_each(|place| {
            let file::Absence { provider, leaves, returns, warned } = place.get_ref();
            let (returns, is_warned) = (returns.map_or(f64::INFINITY, |time| time.0), warned.unwrap_or(false));
            add(provider.map_or(0.0, |index| index.0), Absence { leaves: leaves.0, returns, is_warned })
                .map_err(|cause| SpannedError::at(place, cause))
        })?,
        FileOr::File(name) => {
            let mut column = |column| files.column(name, column).map_err(|cause| SpannedError::at(trace, cause));
            let [providers, leaves, returns, warned] =
                [column("provider")?, column("leaves")?, column("returns")?, column("warned")?];
            if [&leaves, &returns, &warned].iter().any(|column| column.len() != providers.len()) {
                return Err(SpannedError::at(trace, format_args!("{name}: its columns differ in length")));
            }
            for (row, &provider) in providers.iter().enumerate() {
                let absence = Absence { leaves: leaves[row], returns: returns[row], is_warned: warned[row] != 0.0 };
                let is_clear = [0.0, 1.0].contains(&warned[row]);
                (if is_clear { add(provider, absence) } else { Err("`warned` must be 0 or 1".into()) }).map_err(
                    |cause| SpannedError::at(trace, format_args!("{name}: row {} of numbers: {cause}", row + 1)),
                )?;
            }
        }
    }
    for (provider, absences) in &mut all {
        absences.sort_by(|one, other| one.leaves.total_cmp(&other.leaves));
        if let Some([_, later]) = absences.array_windows().find(|[earlier, later]| earlier.returns > later.leaves) {
            return Err(SpannedError::at(
                trace,
                format_args!("provider {provider} leaves at {}, while it is away", later.leaves),
            ));
        }
    }
    Ok(all)
}
