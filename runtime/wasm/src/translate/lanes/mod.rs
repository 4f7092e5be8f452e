//! Code that runs four microtasks at once in SIMD lanes, each from the end of its set-up to its own end.
//!
//! Such a gang changes nothing until all four have ended. So at a trap, at a limit or when it takes too long, it simply gives
//! up, and the scalar code runs those microtasks. It has no safepoints, and suits only programs that change no array.

mod flow;

use std::collections::HashMap;

use cmm_vm::Type;
use cmm_vm::bytecode::ArrayRef;
use cmm_vm::ir::Parameter;
use wasm_encoder::{BlockType, Function, ValType};

use super::code::{Body, Shorthand, Sink, at};
use super::entry::varying_parameters;
use super::locals::FUEL;
use super::vector::Vector;
use super::{Context, MAX_LOCALS};
use crate::layout::{LANE_OUTPUT_BYTES, LANES, Place, Status, array, cell, frame};

/// The scalar locals after the fuel: what the gang may still spend on all its ways together, and two for any use.
const BUDGET: u32 = 1;
const SCRATCH: [u32; 2] = [2, 3];

/// The vector locals start with the lanes that run, and each lane's steps, values and place in its output.
const MASK: u32 = 4;
const STEPS: u32 = 5;
const VALUES: u32 = 6;
const CURSORS: u32 = 7;

/// Calls are inlined, up to so many instructions in all.
const MAX_INSTRUCTIONS: usize = 5000;

struct Writer<'a> {
    context: &'a Context<'a>,
    body: Body,
    globals: Vec<Vector>,
    /// The arrays that all lanes have cleared, or have shared with the source that has this descriptor.
    shared: HashMap<ArrayRef, Option<u32>>,
    /// The descriptors whose sizes would count towards the limit on memory, beside those that count now.
    counted: Vec<u32>,
    /// The instructions that have been taken in.
    instructions: usize,
    /// The most that its open frames would count towards the limit on memory.
    frame_bytes: u64,
}

/// The function that runs gangs until the fuel has fallen to the start fuel's cell. There is none if the module does not suit.
pub(super) fn gangs(context: &Context<'_>) -> Option<Function> {
    let Context { instance, features, .. } = context;
    if !features.has_simd || instance.debug() || instance.limits().output < LANE_OUTPUT_BYTES.into() {
        return None;
    }
    let locals = (BUDGET..=CURSORS).map(|local| if local < MASK { ValType::I32 } else { ValType::V128 });
    let saved_arrays = (0..).zip(&instance.module().setup().arrays);
    let mut writer = Writer {
        context,
        body: Body::new(1, locals),
        globals: Vec::new(),
        shared: HashMap::new(),
        counted: saved_arrays.map(|(number, _)| context.layout.saved_arrays + number * array::BYTES).collect(),
        instructions: 0,
        frame_bytes: 0,
    };
    writer.code().loop_(BlockType::Empty);
    let slots = writer.begin_gang()?;
    writer.top_level(slots)?;
    (writer.body.local_count() <= MAX_LOCALS).then_some(())?;
    writer.commit();
    writer.code().local_get(FUEL).cell(cell::START_FUEL).i32_gt_s();
    writer.code().cell(cell::OUT).cell(cell::OUT_ENOUGH).i32_lt_u().i32_and().br_if(0).end().local_get(FUEL).end();

    // Only now is it known what the microtasks would count towards the limit on memory.
    let Writer { body, frame_bytes, counted, .. } = writer;
    let (function, _) = body.finish(|code| {
        code.number(frame_bytes as f64).cell(cell::ARRAY_BYTES).f64_add();
        counted
            .iter()
            .for_each(|descriptor| _ = code.word(*descriptor).load(array::SIZE).f64_convert_i32_u().f64_add());
        give_up_if(code.cell(cell::MEMORY_ROOM).f64_gt());
    });
    Some(function)
}

/// If the `i32` on the stack is not zero.
fn give_up_if(code: &mut Sink<'_>) {
    code.then(|code| code.set_cell(cell::STATUS, |code| code.word(Status::Trap as u32)).local_get(FUEL).return_());
}

impl Writer<'_> {
    fn code(&mut self) -> Sink<'_> {
        self.body.sink()
    }

    fn new_local(&mut self) -> u32 {
        self.body.new_local(ValType::V128)
    }

    fn lane_output(&self, lane: u8) -> u32 {
        self.context.layout.lane_output + u32::from(lane) * 2 * LANE_OUTPUT_BYTES
    }

    /// Gives the top level's slots, as the set-up has left them.
    fn begin_gang(&mut self) -> Option<Vec<Vector>> {
        let Context { instance, layout, .. } = self.context;
        let (module, top) = (instance.module().module(), &instance.module().functions()[0]);
        if module.globals.len() + top.slots().len() > MAX_INSTRUCTIONS {
            return None;
        }
        let starts = (0..LANES).rfold(0, |bits, lane| bits << 32 | i128::from(self.lane_output(lane)));
        let code = &mut self.code();
        code.cell(cell::LEFT).cell(cell::LISTED).i32_sub().word(LANES.into()).i32_lt_s();
        code.cell(cell::OUT)
            .word(u32::from(LANES) * LANE_OUTPUT_BYTES)
            .i32_add()
            .cell(cell::OUT_ROOM)
            .i32_gt_u()
            .i32_or();
        code.then(|code| code.local_get(FUEL).return_());
        code.local_get(FUEL).local_set(BUDGET).v128_const(-1).local_set(MASK).v128_const(starts).local_set(CURSORS);
        code.v128_const(0).local_tee(STEPS).local_set(VALUES);

        let has_setup = instance.module().setup().end > 0;
        let mut saved = |ty, offset: Option<u32>| match offset.filter(|_| has_setup) {
            Some(offset) => self.body.splat(ty, |code| _ = code.cell(Place { offset, ty })),
            None => self.body.copy(Vector::Constant(ty, 0)),
        };
        let globals =
            (0..).zip(&module.globals).map(|(at, ty)| saved(*ty, Some(layout.saved_globals + 8 * at))).collect();
        let place = |slot| (slot < top.locals()).then(|| layout.saved_frame + frame::local(top, slot).offset);
        let slots = (0..).zip(top.slots()).map(|(slot, ty)| saved(*ty, place(slot))).collect();
        self.globals = globals;
        Some(slots)
    }

    fn parameter(&mut self, index: u32, ty: Type) -> Vector {
        let Context { instance, layout, .. } = self.context;
        if !matches!(instance.module().parameters()[index as usize], Parameter::Seed | Parameter::Range(_)) {
            return self.body.splat(ty, |code| _ = code.cell(Place { offset: layout.parameters + 8 * index, ty }));
        }
        let [next, step] = [layout.next_parameters, layout.parameter_steps].map(|table| table + 8 * index);
        let bits = self.body.by_lane(if ty.is_wide() { Type::I64 } else { Type::I32 }, |function, lane| {
            let code = &mut function.instructions();
            code.word(0).i64_load(at(next)).word(0).i64_load(at(step)).i64_const(lane.into()).i64_mul().i64_add();
            if !ty.is_wide() {
                code.i32_wrap_i64();
            }
        });
        bits.retyped(ty)
    }

    /// Takes the gang's output and steps, and moves on to the next microtasks, unless it must give up after all.
    fn commit(&mut self) {
        let (context, starts) = (self.context, (0..LANES).map(|lane| self.lane_output(lane)).collect::<Vec<_>>());
        let (code, [from, end]) = (&mut self.code(), SCRATCH);
        code.cell(cell::SETUP_FUEL).word(LANES.into()).i32_mul();
        (0..LANES).for_each(|lane| _ = code.local_get(STEPS).i32x4_extract_lane(lane).i32_add());
        give_up_if(code.local_tee(BUDGET).local_get(FUEL).i32_gt_u());
        code.cell(cell::ROW).word(1).i32_ne().then(|code| {
            code.local_get(VALUES).cell(cell::ROW).i32x4_splat().i32x4_ne().v128_any_true().then(|code| {
                for lane in 0..LANES {
                    give_up_if(code.local_get(VALUES).i32x4_extract_lane(lane).cell(cell::ROW).i32_rem_u());
                }
                code
            })
        });
        code.local_get(FUEL).local_get(BUDGET).i32_sub().local_set(FUEL);
        // `memory.copy` is a call, which would cost more than a short microtask.
        let out = BUDGET;
        code.cell(cell::OUT).local_set(out);
        for (lane, start) in (0..).zip(starts) {
            code.word(0)
                .local_set(from)
                .local_get(CURSORS)
                .i32x4_extract_lane(lane)
                .word(start)
                .i32_sub()
                .local_set(end);
            code.loop_(BlockType::Empty).local_get(out).local_get(from).i32_add();
            code.local_get(from).v128_load(at(start)).v128_store(at(0));
            code.local_get(from).word(16).i32_add().local_tee(from).local_get(end).i32_lt_u().br_if(0).end();
            code.local_get(out).local_get(end).i32_add().local_set(out);
        }
        code.set_cell(cell::OUT, |code| code.local_get(out));
        code.set_cell(cell::LEFT, |code| code.cell(cell::LEFT).word(LANES.into()).i32_sub());
        for number in varying_parameters(context) {
            let tables = [context.layout.next_parameters, context.layout.parameter_steps];
            let [next, step] = tables.map(|table| Place { offset: table + 8 * number, ty: Type::I64 });
            code.set_cell(next, |code| code.cell(next).cell(step).i64_const(LANES.into()).i64_mul().i64_add());
        }
    }
}
