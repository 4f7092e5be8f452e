//! What `--stats` and `--profile` show when a run ends.

use cmm_runtime::Stats;
use cmm_vm::{Profile, Share};

use crate::console;

/// The most lines, and the most procedures, that a profile lists.
const MAX_SHARES: usize = 10;

pub fn stats(stats: &Stats) -> String {
    let mut text = String::new();
    for engine in &stats.engines {
        text += &format!("{}: {} microtasks, {} steps\n", engine.name, engine.microtasks, engine.steps);
    }
    if let Some(lanes) = &stats.lanes {
        text += &format!("lanes: {lanes}\n");
    }
    for (name, microtasks) in &stats.providers {
        text += &format!("provider {name}: {microtasks} microtasks\n");
    }
    text + &format!("moved: {} microtasks\nsteps: {}\n", stats.moved, stats.steps)
}

pub fn profile(profile: &Profile) -> String {
    let how = if profile.sampled { ", sampled" } else { "" };
    let mut text = format!("profile of {} steps{how}\n", profile.steps);
    let width = profile.steps.to_string().len().max("steps".len());
    let mut list = |heading: &str, shares: &[Share], name: fn(&Share) -> String| {
        text += &format!("   share  {:>width$}  {heading}\n", "steps");
        for share in shares.iter().take(MAX_SHARES) {
            let percent = 100.0 * share.steps as f64 / profile.steps.max(1) as f64;
            text += &format!("  {percent:5.1}%  {:width$}  {}\n", share.steps, name(share));
        }
    };
    list("line", &profile.lines, |share| share.place.to_string());
    list("procedure", &profile.procedures, |share| {
        console::printable(share.place.procedure.as_deref().unwrap_or("(top level)"))
    });
    text
}
