//! Gives a job its inputs from untrusted JSON, which can name no file.

use std::collections::HashSet;
use std::ffi::OsStr;

use cmm_data::read::{Document, ReadError};
use cmm_job::{Each, JobBuilder, quoted};
use cmm_vm::bytecode::InputType;
use serde_json::value::RawValue;

use crate::failure::{Failure, Result};
use crate::input::{list, lone_value, shaped};

/// Binds the members of two objects: the inputs that vary, and those others that have one value.
pub fn bind(job: &mut JobBuilder, inputs: Option<&RawValue>, each: Option<&RawValue>) -> Result<()> {
    let mut varied = HashSet::new();
    for_members(job, "each", each, |job, name, ty, document, json| {
        let InputType::Scalar(scalar) = ty else { return Err(Failure::refused("`each` can vary only a scalar input")) };
        let values = match serde_json::from_str::<String>(json.get()) {
            Ok(text) if text.contains("..") => Each::parse(&text, scalar).map_err(Failure::refused)?,
            Ok(text) => Each::List(scalar, list(OsStr::new(&text), scalar, lone_value)?.bytes),
            Err(_) => {
                Each::List(scalar, document.input(json, InputType::Array(scalar)).map_err(unreadable)?.elements.bytes)
            }
        };
        varied.insert(name.to_owned());
        job.each(name, values).map_err(Failure::refused)
    })?;
    for_members(job, "inputs", inputs, |job, name, ty, document, json| match varied.contains(name) {
        true => Ok(()),
        false => job.input(name, shaped(document.input(json, ty).map_err(unreadable)?, ty)?).map_err(Failure::refused),
    })
}

fn for_members(
    job: &mut JobBuilder,
    field: &str,
    object: Option<&RawValue>,
    mut bind: impl FnMut(&mut JobBuilder, &str, InputType, &Document, &RawValue) -> Result<()>,
) -> Result<()> {
    let Some(object) = object else { return Ok(()) };
    let document = Document::read(object.get().as_bytes()).map_err(unreadable)?;
    let members = document.members();
    let members = members
        .map_err(|_| Failure::refused(format_args!("`{field}` must be an object, with a member for each input")))?;
    let mut names = HashSet::new();
    for (name, json) in &members {
        let ty = job.input_type(name).map_err(Failure::refused)?;
        if !names.insert(name) {
            return Err(Failure::refused(format_args!("the input {} is given twice", quoted(name))));
        }
        bind(job, name, ty, &document, json)
            .map_err(|failure| failure.note(format_args!("note: the input `{name}` has the type {ty}")))?;
    }
    Ok(())
}

fn unreadable(error: ReadError) -> Failure {
    Failure::refused(error.cause())
}
