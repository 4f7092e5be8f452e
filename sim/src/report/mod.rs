//! What the runs of a scenario have shown, as means over their seeds.

mod table;
mod timeline;

use serde::Serialize;

pub(crate) use self::timeline::Timeline;
use crate::scenario::Scenario;

/// What a run counts as it goes.
#[derive(Default)]
pub(crate) struct Counters {
    pub steps: f64,
    pub messages: u64,
    pub assignments: u64,
    pub drops: u64,
    pub leaves: u64,
    pub groups: Vec<GroupCounters>,
}

#[derive(Clone, Default)]
pub(crate) struct GroupCounters {
    pub steps: f64,
    pub bytes: f64,
}

impl Counters {
    pub fn new(scenario: &Scenario) -> Counters {
        Counters { groups: vec![GroupCounters::default(); scenario.groups.len()], ..Counters::default() }
    }
}

/// The end of a run.
pub(crate) struct SeedOutcome {
    pub seed: u64,
    pub completion: f64,
    pub lower_bound: f64,
    pub lost: f64,
    pub consumer_load: f64,
    pub server_load: f64,
    pub migrations: u64,
    /// When each job has ended.
    pub jobs: Vec<f64>,
    pub links: Vec<f64>,
    pub counters: Counters,
    pub timeline: Option<Timeline>,
}

/// The figures of one run, or their means.
#[derive(Serialize)]
struct Figures {
    completion_s: f64,
    lower_bound_s: f64,
    steps: f64,
    lost_steps: f64,
    migrations: f64,
    leaves: f64,
    assignments: f64,
    drops: f64,
    messages: f64,
    bytes: f64,
    consumer_load: f64,
    server_load: f64,
}

#[derive(Serialize)]
struct Run {
    seed: i64,
    #[serde(flatten)]
    figures: Figures,
}

#[derive(Serialize)]
struct Job {
    name: String,
    completion_s: f64,
}

#[derive(Serialize)]
struct Group {
    name: String,
    steps: f64,
    /// Its steps over those that it could have taken from the start to the end.
    #[serde(rename = "use")]
    usage: f64,
    bytes: f64,
}

#[derive(Serialize)]
struct Link {
    name: String,
    bytes: f64,
}

/// All that a simulation has found. It is shown as a table.
#[derive(Serialize)]
pub struct SimulationReport {
    #[serde(flatten)]
    means: Figures,
    jobs: Vec<Job>,
    groups: Vec<Group>,
    links: Vec<Link>,
    runs: Vec<Run>,
    /// The first run's timelines, as SVG, if they were asked for.
    #[serde(skip)]
    pub picture: Option<String>,
}

/// It is cut to twelve digits, past which the clock's many additions have left only noise.
fn mean(outcomes: &[SeedOutcome], figure: impl Fn(&SeedOutcome) -> f64) -> f64 {
    let mean = outcomes.iter().map(figure).sum::<f64>() / outcomes.len() as f64;
    format!("{mean:.11e}").parse().unwrap_or(mean)
}

impl Figures {
    fn of(outcomes: &[SeedOutcome]) -> Figures {
        Figures {
            completion_s: mean(outcomes, |run| run.completion),
            lower_bound_s: mean(outcomes, |run| run.lower_bound),
            steps: mean(outcomes, |run| run.counters.steps),
            lost_steps: mean(outcomes, |run| run.lost),
            migrations: mean(outcomes, |run| run.migrations as f64),
            leaves: mean(outcomes, |run| run.counters.leaves as f64),
            assignments: mean(outcomes, |run| run.counters.assignments as f64),
            drops: mean(outcomes, |run| run.counters.drops as f64),
            messages: mean(outcomes, |run| run.counters.messages as f64),
            bytes: mean(outcomes, |run| run.counters.groups.iter().map(|group| group.bytes).sum()),
            consumer_load: mean(outcomes, |run| run.consumer_load),
            server_load: mean(outcomes, |run| run.server_load),
        }
    }
}

impl SimulationReport {
    pub(crate) fn new(scenario: &Scenario, outcomes: Vec<SeedOutcome>) -> SimulationReport {
        let job = |(number, job): (usize, &crate::scenario::Job)| Job {
            name: job.name.clone(),
            completion_s: mean(&outcomes, |run| run.jobs[number]),
        };
        let group = |(number, group): (usize, &crate::scenario::Group)| {
            let speed = (group.count * group.cores) as f64 * group.speed;
            Group {
                name: group.name.clone(),
                steps: mean(&outcomes, |run| run.counters.groups[number].steps),
                usage: mean(&outcomes, |run| run.counters.groups[number].steps / speed / run.completion),
                bytes: mean(&outcomes, |run| run.counters.groups[number].bytes),
            }
        };
        let links = scenario.map.links.iter().enumerate();
        SimulationReport {
            means: Figures::of(&outcomes),
            jobs: scenario.jobs.iter().enumerate().map(job).collect(),
            groups: scenario.groups.iter().enumerate().map(group).collect(),
            links: links
                .map(|(number, link)| Link { name: link.name.clone(), bytes: mean(&outcomes, |run| run.links[number]) })
                .collect(),
            runs: outcomes.chunks(1).map(|run| Run { seed: run[0].seed as i64, figures: Figures::of(run) }).collect(),
            picture: outcomes.first().and_then(|first| Some(first.timeline.as_ref()?.draw(scenario, first.completion))),
        }
    }

    /// One JSON object.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("it has only texts as keys") + "\n"
    }
}
