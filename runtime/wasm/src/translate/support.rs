//! The code of the helpers that a module does not import from the scripts: those for arrays, texts and stops.
//!
//! Those that can trap give negative fuel, and have set the status. `used` is what the natively open frames count.

use cmm_vm::Type::{self, F64, I32};
use cmm_vm::bytecode::rules::BYTES_PER_STEP;
use wasm_encoder::{BlockType, Function};

use super::code::{Shorthand, Sink, at, value_type};
use super::helper::Helper::{self, *};
use super::soft_fma;
use crate::layout::array::{BUFFER, CAPACITY, DATA, LENGTH, SIZE, SOURCE};
use crate::layout::{Status, array, cell, frame};

/// A larger buffer goes back to the heap when its array is emptied.
const KEPT_BYTES: u32 = 64 << 10;

impl Helper {
    /// The code of one that is not imported.
    pub fn code(self) -> Function {
        let (locals, write): (&[Type], fn(&mut Sink<'_>)) = match self {
            Account => (&[F64], account),
            Charge => (&[I32], charge),
            Stop => (&[I32], stop),
            PassesLimit => (&[], passes_limit),
            Resize => (&[F64, I32, I32], resize),
            Append => (&[I32, F64], append),
            Clear => (&[], clear),
            Assign => (&[], assign),
            Share => (&[], share),
            Copy => (&[I32; 2], copy),
            Text => (&[I32], text),
            Close => (&[I32], close),
            FmaF32 => (soft_fma::F32_LOCALS, soft_fma::of_f32),
            FmaF64 => (soft_fma::F64_LOCALS, soft_fma::of_f64),
            Grow | ReserveOutput | Release | OutOfMemory | ExactFma => unreachable!("the scripts have it"),
        };
        let mut function = Function::new_with_locals_types(locals.iter().copied().map(value_type));
        write(&mut function.instructions());
        function.instructions().end();
        function
    }
}

fn account(code: &mut Sink<'_>) {
    let [bytes, left] = [0, 1];
    code.set_cell(cell::ARRAY_BYTES, |code| code.cell(cell::ARRAY_BYTES).local_get(bytes).f64_add());
    code.cell(cell::MEMORY_ROOM).cell(cell::ARRAY_BYTES).f64_sub().local_set(left);
    code.set_cell(cell::CEILING, |code| code.cell(cell::CALL_CEILING));
    code.local_get(left).cell(cell::CALL_CEILING).f64_convert_i32_s().f64_lt();
    code.then(|code| code.set_cell(cell::CEILING, |code| code.local_get(left).i32_trunc_sat_f64_u()));
}

fn charge(code: &mut Sink<'_>) {
    let [bytes, fuel, left] = [0, 1, 2];
    code.local_get(fuel).local_get(bytes).word(BYTES_PER_STEP as u32).i32_div_u().i32_sub().local_tee(left);
    code.word(0).i32_ge_s().then(|code| code.local_get(left).return_());
    code.set_cell(cell::EXCESS, |code| code.cell(cell::EXCESS).local_get(left).f64_convert_i32_s().f64_sub());
    code.word(0);
}

fn stop(code: &mut Sink<'_>) {
    let [function, pc, size, status, fuel, record] = [0, 1, 2, 3, 4, 5];
    code.local_get(status).then(|code| {
        code.set_cell(cell::STATUS, |code| code.local_get(status)).set_cell(cell::FUEL, |code| code.local_get(fuel))
    });
    code.set_cell(cell::UNWOUND, |code| code.cell(cell::UNWOUND).local_tee(record).local_get(size).i32_add());
    code.set_field(record, frame::FUNCTION, |code| code.local_get(function));
    code.set_field(record, frame::PC, |code| code.local_get(pc)).local_get(record);
}

/// The trap's detail is by how much they pass it.
fn passes_limit(code: &mut Sink<'_>) {
    let [more, used, fuel] = [0, 1, 2];
    code.local_get(more).cell(cell::ARRAY_BYTES).f64_add().local_get(used).f64_convert_i32_u().f64_add();
    code.cell(cell::MEMORY_ROOM).f64_sub().local_tee(more).number(0.0).f64_le().then(|code| code.word(0).return_());
    code.set_cell(cell::DETAIL, |code| code.local_get(more).i64_trunc_sat_f64_u());
    code.set_cell(cell::STATUS, |code| code.word(Status::MemoryLimit as u32));
    code.set_cell(cell::FUEL, |code| code.local_get(fuel)).word(1);
}

/// The length is not negative.
fn resize(code: &mut Sink<'_>) {
    let [array, stride, length, used, fuel, exact_size, size, kept] = [0, 1, 2, 3, 4, 5, 6, 7];
    let more = |code: &mut Sink<'_>| _ = code.local_get(exact_size).field(array, SIZE).f64_convert_i32_u().f64_sub();
    code.local_get(length).f64_convert_i32_u().local_get(stride).f64_convert_i32_u().f64_mul().local_set(exact_size);
    more(code);
    code.local_get(used).local_get(fuel).call(PassesLimit.index()).then(|code| code.i32_const(-1).return_());
    code.local_get(exact_size).field(array, CAPACITY).f64_convert_i32_u().f64_gt();
    code.then(|code| code.local_get(array).local_get(exact_size).call(Grow.index()));
    more(code);
    code.call(Account.index());

    code.local_get(length).local_get(stride).i32_mul().local_tee(size).field(array, SIZE);
    code.local_get(size).field(array, SIZE).i32_lt_u().select().local_set(kept);
    code.local_get(size).word(0).local_get(kept).field(array, SOURCE).select().i32_sub();
    code.local_get(fuel).call(Charge.index()).local_set(fuel);
    code.field(array, SOURCE);
    code.then(|code| code.field(array, BUFFER).field(array, DATA).local_get(kept).memory_copy(0, 0));
    code.set_field(array, DATA, |code| code.field(array, BUFFER)).set_field(array, SOURCE, |code| code.word(0));
    code.set_field(array, LENGTH, |code| code.local_get(length)).set_field(array, SIZE, |code| code.local_get(size));

    code.local_get(size).local_get(kept).i32_eq().then(|code| code.local_get(fuel).return_());
    code.local_get(size).local_get(kept).i32_sub().local_set(size);
    code.field(array, BUFFER).local_get(kept).i32_add().local_set(kept);
    // `memory.fill` is a call, which would cost more than the rest of appending an element.
    code.local_get(size).word(16).i32_le_u().if_(BlockType::Empty);
    code.local_get(kept).i64_const(0).i64_store(at(0)).local_get(kept).i64_const(0).i64_store(at(8));
    code.else_().local_get(kept).word(0).local_get(size).memory_fill(0).end();
    code.local_get(fuel);
}

fn append(code: &mut Sink<'_>) {
    // So many bytes cost no step, and lie within the spare ones that are cleared.
    let few = (BYTES_PER_STEP as u32 - 1).min(16);
    let [array, stride, length, used, fuel, more, counted] = [0, 1, 2, 3, 4, 5, 6];
    code.block(BlockType::Empty);
    code.local_get(length)
        .field(array, LENGTH)
        .i32_sub()
        .local_tee(more)
        .local_get(stride)
        .i32_or()
        .word(few)
        .i32_gt_u();
    code.field(array, SOURCE).i32_or().br_if(0);
    code.local_get(more).local_get(stride).i32_mul().local_tee(more).word(few).i32_gt_u().br_if(0);
    code.field(array, SIZE).local_get(more).i32_add().field(array, CAPACITY).i32_ge_u().br_if(0);
    // While the frames could reach their own ceiling within the limit on memory, that ceiling stays.
    code.cell(cell::ARRAY_BYTES).local_get(more).f64_convert_i32_s().f64_add().local_tee(counted);
    code.cell(cell::CALL_CEILING).f64_convert_i32_s().f64_add().cell(cell::MEMORY_ROOM).f64_gt().br_if(0);
    code.set_cell(cell::ARRAY_BYTES, |code| code.local_get(counted));
    for offset in [0, 8] {
        code.field(array, BUFFER).field(array, SIZE).i32_add().i64_const(0).i64_store(at(offset));
    }
    code.set_field(array, DATA, |code| code.field(array, BUFFER))
        .set_field(array, LENGTH, |code| code.local_get(length));
    code.set_field(array, SIZE, |code| code.field(array, SIZE).local_get(more).i32_add());
    code.local_get(fuel).return_().end();
    [array, stride, length, used, fuel].into_iter().for_each(|local| _ = code.local_get(local));
    code.call(Resize.index());
}

fn clear(code: &mut Sink<'_>) {
    let array = 0;
    code.field(array, SIZE).f64_convert_i32_u().f64_neg().call(Account.index());
    for place in [LENGTH, SIZE, SOURCE] {
        code.set_field(array, place, |code| code.word(0));
    }
    code.field(array, CAPACITY).word(KEPT_BYTES).i32_gt_u().then(|code| code.local_get(array).call(Release.index()));
}

/// Pushes by how many bytes the other array is larger.
fn size_difference(code: &mut Sink<'_>, array: u32, other: u32) {
    code.field(other, SIZE).f64_convert_i32_u().field(array, SIZE).f64_convert_i32_u().f64_sub();
}

fn assign(code: &mut Sink<'_>) {
    let [array, other] = [0, 1];
    code.field(other, SOURCE).if_(BlockType::Empty);
    code.set_field(array, DATA, |code| code.field(other, DATA));
    code.else_().field(other, SIZE).field(array, CAPACITY).i32_gt_u();
    code.then(|code| code.local_get(array).field(other, SIZE).f64_convert_i32_u().call(Grow.index()));
    code.set_field(array, DATA, |code| code.field(array, BUFFER));
    code.field(other, SIZE)
        .then(|code| code.field(array, DATA).field(other, DATA).field(other, SIZE).memory_copy(0, 0));
    code.end();
    size_difference(code, array, other);
    code.call(Account.index());
    for place in [LENGTH, SIZE, SOURCE] {
        code.set_field(array, place, |code| code.field(other, place));
    }
}

fn share(code: &mut Sink<'_>) {
    let [array, source, used, fuel] = [0, 1, 2, 3];
    size_difference(code, array, source);
    code.local_get(used).local_get(fuel).call(PassesLimit.index()).then(|code| code.i32_const(-1).return_());
    code.local_get(array).local_get(source).call(Assign.index()).local_get(fuel);
}

fn copy(code: &mut Sink<'_>) {
    let [to, from, stride, piece, cursor, fuel, count, offset] = [0, 1, 2, 3, 4, 5, 6, 7];
    code.field(to, LENGTH).field(from, LENGTH).field(to, LENGTH).field(from, LENGTH).i32_lt_u().select();
    code.local_tee(count).local_get(cursor).i32_le_u().then(|code| code.local_get(cursor).local_get(fuel).return_());
    code.local_get(count).local_get(cursor).i32_sub().local_tee(count).local_get(piece);
    code.local_get(count).local_get(piece).i32_lt_u().select().local_set(count);
    code.local_get(cursor).local_get(stride).i32_mul().local_set(offset);
    code.field(to, DATA).local_get(offset).i32_add().field(from, DATA).local_get(offset).i32_add();
    code.local_get(count).local_get(stride).i32_mul().memory_copy(0, 0);
    code.local_get(cursor).local_get(count).i32_add();
    code.local_get(count).local_get(stride).i32_mul().local_get(fuel).call(Charge.index());
}

fn text(code: &mut Sink<'_>) {
    let [array, tag, out] = [0, 1, 2];
    code.field(array, SIZE).cell(cell::OUT).i32_add().cell(cell::OUT_ROOM).i32_gt_u();
    code.then(|code| code.field(array, SIZE).call(ReserveOutput.index()));
    code.cell(cell::OUT).local_tee(out).local_get(tag).i32_store8(at(0));
    code.local_get(out).field(array, SIZE).i32_store(at(1));
    code.local_get(out).word(5).i32_add().local_tee(out).field(array, DATA).field(array, SIZE).memory_copy(0, 0);
    code.set_cell(cell::OUT, |code| code.local_get(out).field(array, SIZE).i32_add());
}

fn close(code: &mut Sink<'_>) {
    let [first, array] = [0, 1];
    code.cell(cell::ARRAY_TOP).local_set(array).set_cell(cell::ARRAY_TOP, |code| code.local_get(first));
    code.loop_(BlockType::Empty).local_get(array).local_get(first).i32_le_u().then(|code| code.return_());
    code.local_get(array).word(array::BYTES).i32_sub().local_tee(array).call(Clear.index()).br(0).end();
}
