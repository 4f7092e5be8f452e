//! `cmmc devices`.

mod check;
mod trials;

use clap::Args;
use cmm_gpu::{Device, DeviceKind};
use cmm_job::{Engine, parse};

use crate::console;
use crate::failure::{Failure, Result, Status};

#[derive(Args)]
pub struct Arguments {
    /// Run built-in programs on each GPU, or on the other devices if there is none, and compare them with the CPU
    #[arg(long)]
    check: bool,
    /// Check only this device
    #[arg(long, value_name = "N", requires = "check", value_parser = parse::device, allow_negative_numbers = true)]
    device: Option<usize>,
}

pub fn run(Arguments { check, device }: Arguments) -> Result<()> {
    if check { check_all(device) } else { list() }
}

/// That there are none is an answer too, not an error.
fn list() -> Result<()> {
    match cmm_gpu::devices() {
        Ok(devices) if devices.is_empty() => console::print("no OpenCL devices; programs run on the CPU\n")?,
        Ok(devices) => devices.iter().try_for_each(describe)?,
        Err(error) => console::print(format_args!("no OpenCL devices ({error}); programs run on the CPU\n"))?,
    }
    cmm_gpu::hidden_gpu().into_iter().try_for_each(|cure| console::print(format_args!("{cure}\n")))
}

fn describe(device: &Device) -> Result<()> {
    let double = if device.has_double() { "with" } else { "without" };
    console::print(format_args!(
        "{}: {}\n   {}, {} compute units, {} MiB, {double} double\n   {}, driver {}\n",
        device.number(),
        device.name(),
        device.kind(),
        device.compute_units(),
        device.memory() >> 20,
        device.platform(),
        device.driver(),
    ))?;
    match device.unusable() {
        Some(reason) => console::print(format_args!("   unusable: {reason}\n")),
        None if device.float_faults().are_any() => console::print(format_args!("   {}\n", device.float_faults())),
        None => Ok(()),
    }
}

fn check_all(number: Option<usize>) -> Result<()> {
    let devices = cmm_gpu::candidates(number).map_err(|error| Failure::new(Status::Unavailable, error))?;
    let (system, cores) = (std::env::consts::OS, std::thread::available_parallelism().map_or(1, usize::from));
    console::print(format_args!(
        "cmmc {} on {system}, {}, {cores} cores\n",
        env!("CARGO_PKG_VERSION"),
        std::env::consts::ARCH
    ))?;
    let mut all_agree = true;
    for device in &devices {
        console::print("\n")?;
        describe(device)?;
        all_agree &= device.unusable().is_none() && check::check(device)?;
    }
    if all_agree {
        console::print("\nall agree\n")
    } else {
        Err(Failure::new(Status::CompileError, "the check has failed"))
    }
}

/// Prints, as one line of JSON, whether a provider uses a device, and the line in which it says which.
pub fn tell_use(engine: Engine, number: Option<usize>) -> Result<()> {
    let is_named = engine.is_gpu() || number.is_some();
    let mut clauses = if engine.is_gpu() { Vec::new() } else { vec!["uses the CPU".to_owned()] };
    let mut devices = cmm_gpu::candidates(number).unwrap_or_default();
    devices.retain(|device| is_named || device.kind() == DeviceKind::Gpu);
    devices.sort_by_key(|device| device.unusable().is_some());
    devices.truncate(if is_named { 1 } else { usize::MAX });
    clauses.extend(devices.iter().map(|device| {
        let name = format!("device {} ({})", device.number(), device.name());
        let jobs = [(!is_named).then_some("that are long"), (!device.has_double()).then_some("that have no double")];
        match (device.unusable(), jobs.into_iter().flatten().collect::<Vec<_>>().join(" and ")) {
            (Some(reason), _) => format!("cannot use {name}: {reason}"),
            (None, jobs) if jobs.is_empty() => format!("uses {name}"),
            (None, jobs) => format!("uses {name} for jobs {jobs}"),
        }
    }));
    if devices.is_empty() {
        clauses.push(cmm_gpu::hidden_gpu().unwrap_or("has found no GPU").to_owned());
    }
    let uses_device = devices.iter().any(|device| device.unusable().is_none());
    console::print(format_args!("\n{}\n", serde_json::json!([uses_device, clauses.join("; ")])))
}
