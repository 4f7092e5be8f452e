//! `cmmc inspect`.

use std::path::Path;

use cmm::internal::DriverError;
use cmm_job::Placement;
use cmm_runtime::checkpoint::{self, Contents};
use cmm_vm::VerifiedModule;
use cmm_vm::bytecode::Module;

use super::help::default_of;
use crate::failure::{Failure, Result};
use crate::{console, program};

pub fn inspect(path: &Path) -> Result<()> {
    let lines = match checkpoint::read(path) {
        Ok(contents) => describe_checkpoint(&contents)
            .map_err(|error| Failure::refused(format_args!("{}: {error}", path.display())))?,
        Err(checkpoint::Error::NotACheckpoint) => match program::module(path)? {
            Some(module) => describe_module(&module),
            None => {
                return Err(Failure::refused(format_args!(
                    "{}: this is neither a checkpoint nor a module",
                    path.display()
                )));
            }
        },
        Err(error) => return Err(DriverError::Checkpoint(path.into(), error).into()),
    };
    console::print(lines.join("\n") + "\n")
}

fn describe_checkpoint(contents: &Contents) -> Result<Vec<String>, cmm_vm::snapshot::SnapshotError> {
    let Contents { state, version, output_bytes, .. } = contents;
    let (job, span) = (state.job(), state.job().span());
    let round = if job.rounds() > 1 { format!(" in round {}", job.round()) } else { String::new() };
    let ending = if state.is_final() { ", and the job has ended" } else { "" };
    let mut lines = vec![format!("checkpoint, format version {version}")];
    lines.extend(describe_sources(job.module()));
    lines.push(job.to_string());
    if let Some(Placement { zone, replicas }) = state.placement() {
        lines.extend(zone.as_ref().map(|zone| format!("zone: {}", console::printable(zone))));
        lines.extend((replicas.get() > 1).then(|| format!("replicas: {replicas}")));
    }
    lines.extend([
        format!("progress: {} of {} microtasks finished{round}{ending}", state.finished(), span.end - span.start),
        format!("output held: {output_bytes} bytes"),
        format!("steps: {}", state.steps()),
    ]);
    for snapshot in state.snapshots() {
        lines.push(format!(
            "{}: stopped after {} steps, snapshot of {} bytes{}",
            job.name_microtask(snapshot.identity().microtask),
            snapshot.progress().steps,
            snapshot.as_bytes().len(),
            snapshot.call_stack(job.instance())?,
        ));
    }
    Ok(lines)
}

fn describe_module(verified: &VerifiedModule) -> Vec<String> {
    let module = verified.module();
    let instructions: usize = module.functions.iter().map(|function| function.code.len()).sum();
    let mut lines = vec![
        format!("module, format version {}", module.format_version()),
        format!("size: {} bytes, {instructions} instructions", module.to_bytes().len()),
    ];
    lines.extend(describe_sources(verified));
    lines.extend(module.keywords.iter().map(|keyword| format!("reads: {keyword}")));
    lines.extend(
        (0..module.inputs.len())
            .filter(|&input| !module.inputs[input].is_axis())
            .map(|input| describe_input(module, input)),
    );
    if module.inputs.is_empty() {
        lines.push("no inputs".into());
    }
    lines.extend(
        module
            .outputs
            .iter()
            .map(|output| format!("output: {} {}", output.type_name(), console::printable(&output.name))),
    );
    lines
}

fn describe_sources(verified: &VerifiedModule) -> impl Iterator<Item = String> {
    let module = verified.module();
    let own = module.files.iter().filter(|file| !file.built_in);
    let checks = module.checks_numbers.then(|| "built with --check-numbers".into());
    own.map(|file| format!("source: {}", console::printable(&file.name))).chain(checks)
}

fn describe_input(module: &Module, number: usize) -> String {
    let input = &module.inputs[number];
    let default = default_of(input).map_or("required".into(), |value| format!("{value} by default"));
    format!("input: {} {}, {default}", module.input_type_name(number), console::printable(&input.name))
}
