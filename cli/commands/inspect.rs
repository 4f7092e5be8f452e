//! `cmmc inspect`.

use std::path::Path;

use cmm_runtime::checkpoint::{self, Contents};
use cmm_vm::bytecode::{Input, InputType};
use cmm_vm::{Value, VerifiedModule};

use super::execute::checkpoint_failure;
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
        Err(error) => return Err(checkpoint_failure(path, error)),
    };
    console::print(lines.join("\n") + "\n")
}

fn describe_checkpoint(contents: &Contents) -> Result<Vec<String>, cmm_vm::snapshot::SnapshotError> {
    let Contents { job, state, version, output_bytes, .. } = contents;
    let ending = if state.is_final() { ", and the job has ended" } else { "" };
    let mut lines = vec![
        format!("checkpoint, format version {version}"),
        job.to_string().trim_end().to_owned(),
        format!("progress: {} of {} microtasks finished{ending}", state.finished(), job.microtasks()),
        format!("output held: {output_bytes} bytes"),
        format!("steps: {}", state.steps()),
    ];
    for snapshot in state.snapshots() {
        lines.push(format!(
            "{}: stopped after {} steps, snapshot of {} bytes{}",
            super::execute::name_microtask(job, snapshot.identity().microtask),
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
        format!("module, format version {}", cmm_vm::bytecode::FORMAT_VERSION),
        format!("size: {} bytes, {instructions} instructions", module.to_bytes().len()),
    ];
    lines.extend(
        module.files.iter().filter(|file| !file.built_in).map(|file| format!("source: {}", file.name.escape_debug())),
    );
    lines.extend(module.keywords.iter().map(|keyword| format!("reads: {keyword}")));
    lines.extend(module.inputs.iter().map(describe_input));
    if module.inputs.is_empty() {
        lines.push("no inputs".into());
    }
    lines
}

fn describe_input(Input { name, ty, default }: &Input) -> String {
    let default = match (ty, default) {
        (_, None) => "required".into(),
        (InputType::Array(scalar), Some(bytes)) => format!("{} elements by default", bytes.len() / scalar.size()),
        (InputType::Scalar(scalar), Some(bytes)) => {
            Value::unpack(*scalar, bytes).map_or_else(String::new, |value| format!("{value} by default"))
        }
    };
    format!("input: {ty} {}, {default}", name.escape_debug())
}
