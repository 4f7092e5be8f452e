//! Says why a job in a zone has had no offer: the zone's name may be misspelt.

use std::sync::Arc;

use cmm_job::Name;
use tokio::task::JoinSet;

use super::AnnouncedJob;

/// Asks one network, once at most, which zones its providers serve.
#[derive(Default)]
pub(crate) struct ZoneCheck {
    has_started: bool,
    task: JoinSet<Option<String>>,
}

impl ZoneCheck {
    /// Starts it, if the job has a zone and no offer. `other_zones` gives the zones that are served in this `place`, unless
    /// the job's is among them.
    pub fn start<F>(&mut self, job: &Arc<AnnouncedJob>, place: &'static str, other_zones: impl FnOnce(Name) -> F)
    where
        F: Future<Output = Option<Vec<Name>>> + Send + 'static,
    {
        if !std::mem::replace(&mut self.has_started, true)
            && let Some(wanted) = job.unconfirmed_zone()
        {
            let (others, job) = (other_zones(wanted.clone()), Arc::clone(job));
            self.task.spawn(async move {
                let others = others.await?;
                Some(unserved(job.unconfirmed_zone()?, place, others))
            });
        }
    }

    /// Waits for the check that is under way, if one is, and gives its warning.
    pub async fn warning(&mut self) -> Option<String> {
        self.task.join_next().await?.ok()?
    }
}

/// The warning for a zone that no provider in this place serves, where they serve these others.
fn unserved(zone: &Name, place: &str, mut others: Vec<Name>) -> String {
    let distance =
        |other: &Name| strsim::damerau_levenshtein(&zone.as_str().to_lowercase(), &other.as_str().to_lowercase());
    others.sort();
    let hint = match others.into_iter().min_by_key(distance) {
        Some(nearest) => format!("the nearest that one serves is `{nearest}`"),
        None => "none of them is in any zone".to_owned(),
    };
    format!("no provider {place} serves the zone `{zone}`; {hint}")
}
