//! `cmmc provide`, and the worker processes that it starts.

use std::num::NonZeroUsize;
use std::ops::RangeInclusive;
use std::process::Command;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use cmm::internal::{DriverError, with_devices};
use cmm_cluster::{AvailabilityPolicy, LogLine, ProviderConfig};
use cmm_job::{Engine, Name, parse};
use cmm_runtime::RunConfig;

use crate::failure::{Failure, Result, Status};
use crate::invoke::{self, Invoker};
use crate::{command_line, console, network, signals, watchdog};

/// No job fits less.
const MIN_MEMORY: u64 = 8 << 20;

#[derive(Args)]
#[command(after_help = "Example:\n  cmmc provide --swarm office.key --threads 4 --memory 8G --when-idle")]
pub struct Arguments {
    #[command(flatten)]
    network: network::Flags,
    #[command(flatten)]
    listen: network::ListenFlag,
    /// What consumers know it by [default: the host's name and the process's number]
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    name: Option<Name>,
    /// The number of CPU threads, for all jobs together [default: one for each core]
    #[arg(long, value_name = "N", value_parser = parse::threads, allow_negative_numbers = true)]
    threads: Option<NonZeroUsize>,
    /// auto, interp, jit, gpu or gpu-interp [default: auto]
    #[arg(long, value_name = "E")]
    engine: Option<Engine>,
    /// The OpenCL device, as `cmmc devices` numbers them
    #[arg(long, value_name = "N", value_parser = parse::device, allow_negative_numbers = true)]
    device: Option<usize>,
    /// The memory for all jobs together [default: half of the machine's, or of its control group's limit]
    #[arg(long, value_name = "SIZE", value_parser = memory, allow_hyphen_values = true)]
    memory: Option<u64>,
    /// Let each thread work for this share of the time, from 1 to 100
    #[arg(long, value_name = "PERCENT", value_parser = percent, allow_hyphen_values = true, default_value = "100")]
    cpu_limit: f64,
    /// End a request on cmm.invoke after this time, whatever timeout it asks for
    #[arg(long, value_name = "TIME", value_parser = request_time, allow_hyphen_values = true)]
    max_request_time: Option<Duration>,
    /// Serve the jobs that are kept to this zone too
    #[arg(long, value_name = "Z")]
    zone: Option<Name>,
    #[command(flatten)]
    availability: Availability,
}

/// When the machine cannot be spared.
#[derive(Args)]
struct Availability {
    /// Hand all work back while the machine is in use
    #[arg(long)]
    when_idle: bool,
    /// Hand all work back while running on a battery with less charge; 0 never does
    #[arg(long, value_name = "PERCENT", value_parser = charge, allow_hyphen_values = true, default_value = "50")]
    min_battery: f32,
    /// Hand all work back while a sensor is this close to its critical temperature
    #[arg(long, value_name = "DEGREES|off", value_parser = margin, allow_hyphen_values = true, default_value = "5")]
    temperature_margin: Margin,
    /// Hand all work back while any sensor has reached this many degrees Celsius
    #[arg(long, value_name = "DEGREES", value_parser = temperature, allow_hyphen_values = true)]
    max_temperature: Option<f32>,
}

/// In degrees, unless it is off.
#[derive(Clone, Copy)]
struct Margin(Option<f32>);

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments {
        network,
        listen,
        name,
        threads,
        engine,
        device,
        memory,
        cpu_limit,
        max_request_time,
        zone,
        availability,
    } = arguments;
    let Availability { when_idle, min_battery, temperature_margin: Margin(temperature_margin), max_temperature } =
        availability;
    let engine = engine.unwrap_or_default();
    RunConfig { engine, device, ..RunConfig::default() }.check().map_err(DriverError::Run)?;
    let network = network.network()?;
    let plain = plain_config()?;
    let (uses_device, devices) = used_devices(engine, device);
    // Loading the drivers can end a worker that has little memory, so it looks for a device only if there is one to use.
    let has_devices = engine.is_gpu() || device.is_some() || uses_device;
    let config = ProviderConfig {
        name,
        zone,
        listen: listen.addresses(),
        threads,
        engine,
        device,
        memory,
        cpu_limit,
        availability: AvailabilityPolicy { when_idle, min_battery, temperature_margin, max_temperature },
        launcher: if has_devices { launcher_with_devices } else { launcher },
        max_request_time,
        devices,
        ..plain
    };
    network.provide(config).map_err(network::failure)
}

/// That of a provider with all cores and no device, which only a signal stops.
pub fn plain_config() -> Result<ProviderConfig> {
    let stop = Arc::default();
    signals::set_flag(&stop)?;
    Ok(ProviderConfig {
        name: None,
        zone: None,
        listen: Vec::new(),
        threads: None,
        engine: Engine::Auto,
        device: None,
        devices: String::new(),
        memory: None,
        cpu_limit: 1.0,
        availability: AvailabilityPolicy {
            when_idle: false,
            min_battery: 0.0,
            temperature_margin: None,
            max_temperature: None,
        },
        launcher,
        timeout_of: invoke::timeout_of,
        max_request_time: None,
        log,
        stop,
    })
}

pub fn log(line: LogLine) {
    console::tell(console::printable(&line.to_string()) + "\n");
}

/// Whether the provider uses a device, and the line that tells its owner which. Another process finds that out, since a
/// driver takes some hundred megabytes, which an idle provider should not hold.
fn used_devices(engine: Engine, device: Option<usize>) -> (bool, String) {
    if matches!(engine, Engine::Interp | Engine::Jit) {
        return (false, "uses the CPU".into());
    }
    let mut command = command_line::again();
    command.args(["used-devices", engine.name()]).args(device.map(|number| number.to_string()));
    let found = match command.output() {
        // A driver may print lines of its own.
        Ok(ended) if ended.status.success() => (ended.stdout.split(|byte| *byte == b'\n'))
            .find_map(|line| serde_json::from_slice(line).ok())
            .ok_or("cannot list the OpenCL devices".into()),
        Ok(ended) => Err(format!("cannot list the OpenCL devices ({})", ended.status)),
        Err(error) => Err(format!("cannot list the OpenCL devices: {error}")),
    };
    found.unwrap_or_else(|line| (false, line))
}

/// A terminal sends its signals to workers too, but they must live to hand their work back.
pub fn work(has_devices: bool) -> Result<()> {
    signals::set_flag(&Arc::default())?;
    let mut invoker = Invoker::default();
    let config = RunConfig { exits_when_out_of_memory: true, ..RunConfig::default() };
    let config = if has_devices { with_devices(config) } else { config };
    cmm_cluster::worker::serve(config, |invocation| invoker.answer(&invocation), || watchdog::exit(Status::Done))
        .map_err(|error| Failure::new(Status::Unavailable, format_args!("the worker cannot start: {error}")))
}

fn launcher() -> Command {
    let mut command = command_line::again();
    command.arg("worker").env("RUST_BACKTRACE", "0");
    command
}

fn launcher_with_devices() -> Command {
    let mut command = launcher();
    command.arg("--devices");
    command
}

fn memory(text: &str) -> Result<u64, String> {
    let bytes = parse::size(text)?;
    if bytes < MIN_MEMORY { Err(format!("expected {}M at least", MIN_MEMORY >> 20)) } else { Ok(bytes) }
}

fn request_time(text: &str) -> Result<Duration, String> {
    let time = parse::time(text)?;
    if time.is_zero() { Err("expected a time above 0, such as 10s".into()) } else { Ok(time) }
}

fn percent(text: &str) -> Result<f64, String> {
    let percent = number_in(text.trim_end_matches('%'), 1.0..=100.0);
    percent.map(|percent: f64| percent / 100.0).ok_or_else(|| "expected a percentage from 1 to 100".into())
}

fn charge(text: &str) -> Result<f32, String> {
    number_in(text.trim_end_matches('%'), 0.0..=100.0).ok_or_else(|| "expected a percentage from 0 to 100".into())
}

fn margin(text: &str) -> Result<Margin, String> {
    match number_in(text, 0.0..=60.0) {
        None if text != "off" => Err("expected `off`, or degrees Celsius from 0 to 60".into()),
        degrees => Ok(Margin(degrees)),
    }
}

fn temperature(text: &str) -> Result<f32, String> {
    number_in(text, 30.0..=150.0).ok_or_else(|| "expected degrees Celsius from 30 to 150".into())
}

fn number_in<T: FromStr + PartialOrd>(text: &str, range: RangeInclusive<T>) -> Option<T> {
    text.trim().parse().ok().filter(|number| range.contains(number))
}
