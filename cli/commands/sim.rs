//! `cmmc sim`: reads a scenario and the files that it names, and shows what its simulation finds.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use clap::Args;
use cmm_sim::{Scenario, Switch};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::failure::{Failure, Result, Status};
use crate::output::{Destination, Protected};
use crate::{console, input};

/// The largest scenario or trace.
const MAX_BYTES: u64 = 64 << 20;

const EXAMPLES: &str = "\
A scenario is TOML. Only these keys have no default:
  [[providers]]
  count = 4
  cores = 1
  speed = 1e9   # steps per second and core
  [[jobs]]
  microtasks = 1000
  steps = 1e8   # each

Examples:
  cmmc sim samples/fleets/unequal.toml -o timeline.svg
  cmmc sim samples/fleets/drops-10.toml --without reactive,proactive --json";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Providers, a network and jobs
    #[arg(value_name = "SCENARIO.toml")]
    scenario: PathBuf,
    /// Write one JSON object in place of the tables
    #[arg(long)]
    json: bool,
    /// Draw each provider's timeline, for the first seed
    #[arg(short, long, value_name = "FILE.svg")]
    output: Option<PathBuf>,
    /// Switch these off: by_speed, small_spans, reactive, proactive
    #[arg(long, value_name = "RULES", value_delimiter = ',')]
    without: Vec<Switch>,
}

/// Finds files beside the scenario, and notes each that it finds.
struct ScenarioFolder<'a> {
    scenario: &'a Path,
    protected: &'a mut Protected,
}

impl ScenarioFolder<'_> {
    fn path(&mut self, name: &str) -> PathBuf {
        let path = self.scenario.parent().unwrap_or(Path::new("")).join(name);
        self.protected.add(&path, "a file that the scenario reads");
        path
    }
}

fn cause(failure: Failure) -> String {
    failure.message.trim_start_matches("error: ").trim_end().to_owned()
}

impl cmm_sim::Files for ScenarioFolder<'_> {
    fn text(&mut self, name: &str) -> Result<String, String> {
        read(&self.path(name)).map_err(cause)
    }

    fn column(&mut self, name: &str, column: &str) -> Result<Vec<f64>, String> {
        input::column(&self.path(name), column).map_err(cause)
    }
}

fn read(path: &Path) -> Result<String> {
    let (mut text, unreadable) = (String::new(), |error| Failure::reading(path, &error));
    let decoded = DecodeReaderBytesBuilder::new().strip_bom(true).build(File::open(path).map_err(unreadable)?);
    match decoded.take(MAX_BYTES + 1).read_to_string(&mut text).map_err(unreadable)? as u64 {
        ..=MAX_BYTES => Ok(text),
        _ => Err(Failure::refused(format_args!("{} is larger than {} MiB", path.display(), MAX_BYTES >> 20))),
    }
}

pub fn run(Arguments { scenario: path, json, output, without }: &Arguments) -> Result<()> {
    let mut protected = Protected::default();
    protected.add(path, "the scenario");
    if let Some(output) =
        output.as_ref().filter(|output| !output.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("svg")))
    {
        return Err(Failure::refused(format_args!("-o {}: a timeline's name must end in .svg", output.display())));
    }
    let text = read(path)?;
    let mut files = ScenarioFolder { scenario: path, protected: &mut protected };
    let mut scenario = Scenario::read(&text, &mut files).map_err(|mistake| {
        let line = text.lines().nth(mistake.line - 1).unwrap_or_default().trim();
        let message = mistake.to_string().lines().map(console::printable).collect::<Vec<_>>().join("\n");
        Failure::refused(format_args!("{}:{message}", path.display()))
            .note(format_args!("  {:.200}", console::printable(line)))
    })?;
    scenario.without.extend(without);
    output.iter().try_for_each(|output| protected.check("-o", output))?;
    let destination = output.as_deref().map(Destination::open).transpose()?;
    let report =
        cmm_sim::simulate(&scenario, output.is_some()).map_err(|stuck| Failure::new(Status::Unavailable, stuck))?;
    if let Some((mut destination, picture)) = destination.zip(report.picture.as_ref()) {
        destination.write(picture.as_bytes())?;
        destination.commit()?;
    }
    if *json { console::print(report.to_json()) } else { console::print(report) }
}
