//! Turns a small array into locals if it is only ever indexed by constants that are in bounds.
//!
//! The locals of the elements past the array's length are kept at zero, so growing it needs no code.

use cmm_vm::bytecode::ArrayRef;

use crate::ir::{Bounds, Function, Instr, Kind, Local, Operand, Pure, Tables};

/// The most scalars in such an array, and the most instructions that zeroing them may add to a function.
const MAX_SCALARS: usize = 32;
const MAX_GROWTH: usize = 4000;

#[derive(Clone, Copy, Default)]
struct Use {
    /// Whether something is done to it that only an array can take.
    is_needed: bool,
    longest: usize,
    resizes: usize,
}

/// Tells whether there were any.
pub fn replace_with_locals(function: &mut Function, tables: &Tables) -> bool {
    let mut growth = 0;
    // For each array that goes: the number of its first local, of its fields, and of its scalars.
    let mut homes = vec![None; function.arrays.len()];
    let mut code = Vec::new();
    for (array, usage) in uses(function).into_iter().enumerate() {
        let fields = tables.layouts[function.arrays[array].layout].fields();
        let scalars = usage.longest.saturating_mul(fields.len());
        if usage.is_needed || !(1..=MAX_SCALARS).contains(&scalars) {
            continue;
        }
        growth += scalars * (usage.resizes + 1);
        if growth > MAX_GROWTH {
            break;
        }
        homes[array] = Some((function.locals.len(), fields.len(), scalars));
        for ty in fields.iter().cycle().take(scalars).map(|field| field.slot_type()) {
            code.push(Instr::moving(function.new_local(ty), Operand::zero(ty), function.site));
        }
    }
    if code.is_empty() {
        return false;
    }

    for instr in std::mem::take(&mut function.code) {
        let home = match instr.kind {
            Kind::Set(_, Pure::Load(ArrayRef::Local(array), ..))
            | Kind::Store(ArrayRef::Local(array), ..)
            | Kind::Resize(ArrayRef::Local(array))
            | Kind::Clear(ArrayRef::Local(array)) => homes[array as usize],
            _ => None,
        };
        let Some((first, width, scalars)) = home else {
            code.push(instr);
            continue;
        };
        let element = (first + width * constant(&instr).unwrap_or(0)) as u32;
        match instr.kind {
            Kind::Set(to, Pure::Load(_, field, _)) => {
                code.push(Instr::moving(to, Local(element + field).into(), instr.site));
            }
            Kind::Store(_, field, _) => code.push(Instr::moving(Local(element + field), instr.operands[1], instr.site)),
            _ => {
                let past_the_end = (element..(first + scalars) as u32).map(Local);
                let zeroing =
                    |local: Local| Instr::moving(local, Operand::zero(function.locals[local.index()]), instr.site);
                code.extend(past_the_end.map(zeroing));
            }
        }
    }
    function.code = code;
    true
}

/// The index or the length, if that is a constant and not negative.
fn constant(instr: &Instr) -> Option<usize> {
    instr.operands.first()?.as_integer()?.try_into().ok()
}

fn uses(function: &mut Function) -> Vec<Use> {
    let mut uses = vec![Use::default(); function.arrays.len()];
    function.array_parameters.iter().for_each(|array| uses[*array as usize].is_needed = true);
    for instr in &mut function.code {
        let (length, resizes) = match instr.kind {
            Kind::Set(_, Pure::Load(_, _, Bounds::Within)) | Kind::Store(_, _, Bounds::Within) => {
                (constant(instr).map(|index| index.saturating_add(1)), 0)
            }
            Kind::Resize(_) => (constant(instr), 1),
            Kind::Clear(_) => (Some(0), 1),
            _ => (None, 0),
        };
        instr.map_arrays(|array| {
            if let ArrayRef::Local(index) = array {
                let usage = &mut uses[index as usize];
                usage.is_needed |= length.is_none();
                usage.longest = usage.longest.max(length.unwrap_or(0));
                usage.resizes += resizes;
            }
            array
        });
    }
    uses
}
