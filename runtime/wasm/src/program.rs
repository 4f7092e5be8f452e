//! A translated module, and the requests that give it and a round's inputs to an engine.

use std::sync::Arc;

use bytes::BufMut;
use cmm_job::{Job, Reduction};
use cmm_vm::bytecode::InputType;
use cmm_vm::bytecode::rules::MAX_CALL_DEPTH;
use cmm_vm::ir::{Function, Instr, Source};
use cmm_vm::summary::SummaryPlan;
use cmm_vm::{Instance, VerifiedModule};
use serde_json::{Map, Value, json};

use crate::layout::{Layout, NATIVE_FRAME_BYTES, array, cell, frame};
use crate::target::{Features, TooLarge};
use crate::wire::{MAX_COUNT, Request, WriteRequest};
use crate::{summary, translate};

/// What becomes of the output in one round of a job.
pub struct RoundSettings {
    /// Each microtask must output whole rows of so many values.
    pub row: usize,
    /// What the engine may work out of it, in place of sending it.
    pub summary: Option<SummaryPlan>,
}

impl RoundSettings {
    /// Those of this round of a job.
    pub fn of(job: &Job) -> RoundSettings {
        let summary = job.reduction().filter(|_| !job.instance().debug()).and_then(Reduction::summary_plan);
        RoundSettings { row: job.microtask_row_width(), summary }
    }
}

/// A module as WebAssembly. It suits every round of one job.
pub struct Program {
    pub(crate) module: Arc<VerifiedModule>,
    pub(crate) layout: Layout,
    load: Vec<u8>,
}

impl Program {
    /// Translates the instance's module, for its limits and its choice of `debug`.
    pub fn new(instance: &Instance, features: Features) -> Result<Program, TooLarge> {
        let layout = Layout::new(instance)?;
        let mut load = vec![Request::Load as u8];
        load.put_sized(describe(instance.module(), &layout).to_string().as_bytes());
        load.put_sized(&translate::module(instance, &layout, features)?);
        Ok(Program { module: Arc::clone(instance.module()), layout, load })
    }

    /// The first request for an engine. It has no reply.
    pub fn load_request(&self) -> &[u8] {
        &self.load
    }

    /// The request that starts a round, which has no reply either. It leaves out the inputs that the `first` round has had
    /// too, so an engine that starts late needs only the first request and the latest.
    pub fn round_request(&self, instance: &Instance, settings: &RoundSettings, first: Option<&Instance>) -> Vec<u8> {
        let is_new = |source: &Source| {
            // Empty inputs have one address, though another may have come between them.
            let bytes = instance.source(*source).0;
            bytes.is_empty() || first.is_none_or(|first| !std::ptr::eq(first.source(*source).0, bytes))
        };
        let arrays = (0..).zip(self.module.inputs()).filter(|(_, input)| matches!(input.ty, InputType::Array(_)));
        let sources: Vec<_> = arrays.map(|(index, _)| Source::Input(index)).filter(is_new).collect();
        let round = json!({
            "memoryLimit": instance.memory_limit().min(MAX_COUNT),
            "stepLimit": instance.limits().steps.min(MAX_COUNT),
            "row": settings.row,
            "plan": settings.summary.as_ref().and_then(summary::describe),
        });
        let mut request = vec![Request::Round as u8];
        request.put_sized(round.to_string().as_bytes());
        request.put_u32_le(sources.len() as u32);
        for source in sources {
            let (bytes, length) = instance.source(source);
            request.put_u32_le(self.layout.source(source));
            request.put_u32_le(length);
            request.put_sized(bytes);
        }
        request
    }
}

/// What the scripts must know of a module. `js/machine.js` has this as the type `Description`.
fn describe(module: &VerifiedModule, layout: &Layout) -> Value {
    let function = |function: &Function| {
        let calls = function.code().iter().enumerate().filter_map(|(pc, instr)| match instr {
            Instr::Call(call) => Some((pc, call.results.iter().map(|slot| frame::local(function, *slot).offset))),
            _ => None,
        });
        let results: Map<_, _> = calls.map(|(pc, offsets)| (pc.to_string(), offsets.collect())).collect();
        json!({"recordSize": frame::size(function), "frameBytes": function.frame_bytes(), "results": results})
    };
    let saved = (0..).zip(&module.setup().arrays);
    let saved: Vec<_> = saved
        .map(|(number, name)| (layout.fixed_array(0, *name), layout.saved_arrays + number * array::BYTES))
        .collect();
    json!({
        "cells": cell::ALL.iter().map(|(name, place)| (name.to_string(), place.offset.into())).collect::<Map<_, _>>(),
        "array": {
            "data": array::DATA.offset,
            "length": array::LENGTH.offset,
            "size": array::SIZE.offset,
            "source": array::SOURCE.offset,
            "buffer": array::BUFFER.offset,
            "capacity": array::CAPACITY.offset,
            "bytes": array::BYTES,
        },
        "frame": {"function": frame::FUNCTION.offset, "pc": frame::PC.offset},
        "functions": module.functions().iter().map(function).collect::<Vec<_>>(),
        "globals": layout.globals,
        "savedGlobals": layout.saved_globals,
        "globalBytes": 8 * module.module().globals.len(),
        "parameters": layout.parameters,
        "nextParameters": layout.next_parameters,
        "parameterSteps": layout.parameter_steps,
        "parameterBytes": 8 * module.parameters().len(),
        "transfer": layout.transfer,
        "unwound": layout.unwound,
        "resumedFrame": layout.resumed_frame,
        "savedFrame": layout.saved_frame,
        "savedArrays": saved,
        "hasSetup": module.setup().end > 0,
        "setupParameters": module.setup().parameters,
        "arrays": layout.arrays,
        "heap": layout.heap,
        "maxDepth": MAX_CALL_DEPTH,
        "nativeFrameBytes": NATIVE_FRAME_BYTES,
    })
}
