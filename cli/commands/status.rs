//! `cmmc status`: the providers and jobs in a swarm or on a server.

use clap::Args;
use cmm_cluster::Status;
use cmm_job::Name;

use crate::failure::Result;
use crate::{console, network};

#[derive(Args)]
#[command(after_help = "Example:\n  cmmc status --swarm office.key")]
pub struct Arguments {
    #[command(flatten)]
    network: network::Flags,
    /// Write one JSON object, with the lists "providers" and "jobs"
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (status, warnings) = arguments.network.network()?.status().map_err(network::failure)?;
    warnings.iter().for_each(|warning| console::tell(format!("warning: {warning}\n")));
    if arguments.json {
        return console::print(serde_json::to_string_pretty(&status).expect("it has only texts as keys") + "\n");
    }
    console::print(tables(&status))
}

fn tables(Status { providers, jobs, .. }: &Status) -> String {
    let zone = |zone: &Option<Name>| zone.as_ref().map_or("-".into(), Name::to_string);
    let providers = providers.iter().map(|provider| {
        [
            provider.name.to_string(),
            zone(&provider.zone),
            provider.engine.to_string(),
            provider.threads.to_string(),
            format!("{:.2e}", provider.speed as f64),
            provider.reason.as_ref().map_or_else(|| provider.load.to_string(), Name::to_string),
            provider.jobs.to_string(),
            match (provider.requests.running, provider.requests.waiting, provider.requests.oldest) {
                (0, 0, _) => "0".into(),
                (running, 0, oldest) => format!("{running}, the oldest for {oldest}s"),
                (running, waiting, oldest) => format!("{running} and {waiting} waiting, the oldest for {oldest}s"),
            },
        ]
    });
    let jobs = jobs.iter().map(|job| {
        let round = format!("{}/{}", job.round.saturating_add(1), job.rounds);
        let finished = format!("{}/{}", job.finished, job.microtasks);
        [job.id.to_string(), zone(&job.zone), round, finished, job.providers.to_string()]
    });
    table(["provider", "zone", "engine", "threads", "steps/s", "load", "jobs", "requests"], providers.collect())
        + "\n"
        + &table(["job", "zone", "round", "microtasks", "providers"], jobs.collect())
}

fn table<const N: usize>(header: [&str; N], mut rows: Vec<[String; N]>) -> String {
    if rows.is_empty() {
        return format!("no {}s\n", header[0]);
    }
    rows.insert(0, header.map(str::to_owned));
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        format!("{}\n", cells.trim_end())
    };
    rows.iter().map(line).collect()
}
