//! Checks a function's structure and operand stack, and turns it into the verified form on the way.

use std::collections::HashMap;
use std::ops::Range;

use super::error::VerifyError;
use super::sharing::Sharing;
use super::typing::{self, Refusal, Scope, WRONG_TYPE};
use crate::Type;
use crate::bytecode::rules::{FRAME_OVERHEAD_SLOTS, SLOT_BYTES};
use crate::bytecode::{ArrayRef, Module, Op};
use crate::ir::Liveness;
use crate::ir::{Call, Channel, Function, Instr, Operand, Parameter, Pc, Point, Slot, Source};

/// Numbers the parameters as the code first reads them.
#[derive(Default)]
pub(super) struct Parameters {
    list: Vec<Parameter>,
    numbers: HashMap<Parameter, u32>,
}

impl Parameters {
    fn number(&mut self, parameter: Parameter) -> u32 {
        *self.numbers.entry(parameter).or_insert_with(|| {
            self.list.push(parameter);
            self.list.len() as u32 - 1
        })
    }

    pub fn into_list(self) -> Vec<Parameter> {
        self.list
    }
}

/// A construct whose `end` is still to come.
enum Open {
    /// `exits` are the jumps to its end. `skip` is the branch of an `if` that has had no `else`.
    Block { exits: Vec<Pc>, skip: Option<Pc> },
    /// An entry of `loops`.
    Loop(usize),
}

struct Lowering<'a> {
    scope: Scope<'a>,
    index: usize,
    sharing: &'a Sharing,
    parameters: &'a mut Parameters,

    code: Vec<Instr>,
    sites: Vec<u32>,
    slots: Vec<Type>,
    loops: Vec<Range<Pc>>,
    stops: Vec<Point>,
    calls: Vec<Point>,
    statements: Vec<Pc>,

    stack: Vec<Operand>,
    deepest: usize,
    temporaries: HashMap<(usize, Type), Slot>,
    open: Vec<Open>,
    /// The safepoint of the function and of each open loop. The last one pays for the instruction in hand.
    safepoints: Vec<Pc>,
    statement: Pc,
    site: u32,
    position: u32,
}

pub(super) fn function(
    module: &Module,
    index: usize,
    sharing: &Sharing,
    parameters: &mut Parameters,
) -> Result<Function, VerifyError> {
    let function = &module.functions[index];
    let mut lowering = Lowering {
        scope: Scope { module, function },
        index,
        sharing,
        parameters,
        code: Vec::new(),
        sites: Vec::new(),
        slots: function.locals.clone(),
        loops: Vec::new(),
        stops: Vec::new(),
        calls: Vec::new(),
        statements: Vec::new(),
        stack: Vec::new(),
        deepest: 0,
        temporaries: HashMap::new(),
        open: Vec::new(),
        safepoints: Vec::new(),
        statement: 1,
        site: function.site,
        position: 0,
    };
    lowering.safepoint();
    let refuse = |position, cause| VerifyError::Code { function: index, position, cause };
    for (position, (op, site)) in function.code.iter().zip(&function.sites).enumerate() {
        lowering.site = *site;
        lowering.position = position as u32 + 1;
        lowering.instruction(op).map_err(|cause| refuse(position, cause))?;
    }
    if !lowering.open.is_empty() || !lowering.stack.is_empty() {
        return Err(refuse(function.code.len(), "the code ends inside a construct or a statement"));
    }
    Ok(lowering.finish())
}

impl Lowering<'_> {
    fn finish(mut self) -> Function {
        let source = self.scope.function;
        self.emit(Instr::Return(source.results.iter().map(|ty| Operand::Constant(*ty, 0)).collect()));
        let locals = source.locals.len() as u32;
        let frame_slots = (source.locals.len() + source.arrays.len() + self.deepest) as u64 + FRAME_OVERHEAD_SLOTS;
        let liveness = Liveness::new(&self.code, locals, &self.stops, &self.statements);
        Function {
            starts_zero: liveness.at(0).filter(|slot| *slot >= source.parameters).collect(),
            liveness,
            code: self.code,
            sites: self.sites,
            slots: self.slots,
            locals,
            parameters: source.parameters,
            arrays: source.arrays.clone(),
            array_parameters: source.array_parameters,
            results: source.results.clone(),
            frame_bytes: frame_slots * SLOT_BYTES,
            loops: self.loops,
            stops: self.stops,
            calls: self.calls,
            may_share: self.sharing.locals(self.index).to_vec(),
        }
    }

    fn instruction(&mut self, op: &Op) -> Result<(), Refusal> {
        if !matches!(op, Op::Block | Op::Loop | Op::Else | Op::End)
            && let Some(&payer) = self.safepoints.last()
            && let Instr::Safepoint { steps } = &mut self.code[payer as usize]
        {
            *steps += 1;
        }

        let named = self.scope.check_names(op)?;
        let row = op.operands();
        let signature = self.scope.signature(op);
        let count = signature.map_or(row.pops.len(), <[Type]>::len);
        let base = self.stack.len().checked_sub(count).ok_or("an operand is missing")?;
        let operands = self.stack.split_off(base);
        let types = operands.iter().map(|operand| match *operand {
            Operand::Slot(slot) => self.slots[slot as usize],
            Operand::Constant(ty, _) => ty,
        });
        let free = match signature {
            Some(signature) => types.eq(signature.iter().copied()).then_some(None).ok_or(WRONG_TYPE)?,
            None => typing::check_operands(row.pops, types, named)?,
        };

        if let Some(class) = row.pushes {
            let result = class.resolve(free, named).ok_or(WRONG_TYPE)?;
            let value = self.value(op, &operands, free.unwrap_or(result), result)?;
            self.stack.push(value);
            self.deepest = self.deepest.max(self.stack.len());
        } else if self.stack.is_empty() {
            self.effect(op, operands)?;
            self.statement = self.pc();
            self.statements.push(self.statement);
        } else {
            return Err("the statement leaves operands behind");
        }
        Ok(())
    }

    /// Lowers a pure instruction. A local can stand on the stack for its value, as nothing changes it in mid-statement.
    fn value(&mut self, op: &Op, operands: &[Operand], ty: Type, result: Type) -> Result<Operand, Refusal> {
        let constant = |bits| Ok(Operand::Constant(result, result.canonical(bits)));
        match *op {
            Op::I32(value) => return constant(value as u64),
            Op::I64(value) => return constant(value as u64),
            Op::F32(value) => return constant(value.to_bits().into()),
            Op::F64(value) => return constant(value.to_bits()),
            Op::Get(local) => return Ok(Operand::Slot(local)),
            Op::Convert(to) if to == ty => return Ok(operands[0]),
            _ => {}
        }
        let dst = *self.temporaries.entry((self.stack.len(), result)).or_insert_with(|| {
            self.slots.push(result);
            self.slots.len() as Slot - 1
        });
        let mut parameter = |parameter| Instr::Parameter { dst, index: self.parameters.number(parameter) };
        let instr = match (op.clone(), operands) {
            (Op::GetGlobal(global), _) => Instr::GetGlobal { dst, global },
            (Op::Input(input), _) => parameter(Parameter::Input(input)),
            (Op::Given(input), _) => parameter(Parameter::Given(input)),
            (Op::Range(keyword), _) => parameter(Parameter::Range(keyword)),
            (Op::Seed, _) => parameter(Parameter::Seed),
            (Op::Length(array), _) => Instr::Length { dst, array },
            (Op::Load(array, field), &[index]) => Instr::Load { dst, field: self.scope.field(array, field)?, index },
            (Op::Select, &[condition, a, b]) => Instr::Select { ty, dst, condition, a, b },
            (Op::Fma, &[a, b, c]) => Instr::Fma { ty, dst, a, b, c },
            (Op::Convert(to), &[a]) => Instr::Convert { from: ty, to, dst, a },
            (Op::Unary(op), &[a]) => Instr::Unary { op, ty, dst, a },
            (Op::Binary(op), &[a, b]) => Instr::Binary { op, ty, dst, a, b },
            _ => unreachable!("the opcode table says that {op} is pure"),
        };
        self.emit(instr);
        Ok(Operand::Slot(dst))
    }

    /// Lowers the instruction that ends a statement.
    fn effect(&mut self, op: &Op, operands: Vec<Operand>) -> Result<(), Refusal> {
        let instr = match (op, &operands[..]) {
            (Op::Block | Op::Loop | Op::If | Op::Else | Op::End | Op::Br(_) | Op::BrIf(_), _) => {
                return self.control(op, operands.first().copied());
            }
            (Op::Drop, _) => return Ok(()),
            (Op::Call(call), _) => {
                self.calls.push(Point { pc: self.pc(), position: self.position });
                let (arrays, results) = (call.arrays.clone(), call.results.clone());
                Instr::Call(Box::new(Call { function: call.function, arguments: operands, arrays, results }))
            }
            (Op::Return, _) => Instr::Return(operands.into()),
            (&Op::Fail(message), _) => Instr::Fail { message },
            (Op::FailRandom, &[bound]) => Instr::FailRandom { bound },
            (&Op::Set(local), &[src]) => {
                // The value is the last one computed, if any was: compute it straight into the local.
                if self.pc() > self.statement
                    && let Some(dst) = self.code.last_mut().and_then(destination)
                {
                    *dst = local;
                    return Ok(());
                }
                Instr::Move { dst: local, src }
            }
            (&Op::SetGlobal(global), &[src]) => Instr::SetGlobal { global, src },
            (&Op::Store(array, field), &[index, value]) => {
                self.own(array);
                Instr::Store { field: self.scope.field(array, field)?, index, value }
            }
            (&Op::Resize(array), &[length]) => {
                Instr::Resize { array, stride: self.scope.layout(array)?.stride(), length }
            }
            (&Op::Clear(array), _) => Instr::Clear { array },
            (&Op::Share(array, constant), _) => Instr::Share { array, source: Source::Constant(constant) },
            (&Op::ShareInput(array, input), _) => Instr::Share { array, source: Source::Input(input) },
            (&Op::Copy(to, from, cursor), _) => {
                self.own(to);
                Instr::Copy { to, from, stride: self.scope.layout(to)?.stride(), cursor }
            }
            (&Op::Output(scalar), &[value]) => Instr::Emit { channel: Channel::Output, scalar, value },
            (&Op::Debug(scalar), &[value]) => Instr::Emit { channel: Channel::Debug, scalar, value },
            (&Op::OutputText(array), _) => Instr::EmitText { channel: Channel::Output, array },
            (&Op::DebugText(array), _) => Instr::EmitText { channel: Channel::Debug, array },
            (&Op::DebugMark(mark), _) => Instr::Mark(mark),
            _ => unreachable!("the opcode table says that {op} ends a statement"),
        };
        if instr.may_stop_before() {
            self.stops.push(Point { pc: self.statement, position: self.position });
        }
        self.emit(instr);
        Ok(())
    }

    fn control(&mut self, op: &Op, condition: Option<Operand>) -> Result<(), Refusal> {
        let here = self.pc();
        match (op, condition) {
            (Op::Block, _) => self.open.push(Open::Block { exits: Vec::new(), skip: None }),
            (Op::Loop, _) => {
                self.open.push(Open::Loop(self.loops.len()));
                self.loops.push(here..here);
                self.safepoint();
            }
            (Op::If, Some(condition)) => {
                self.open.push(Open::Block { exits: Vec::new(), skip: Some(here) });
                self.emit(Instr::Branch { condition, when: false, target: 0 });
            }
            (Op::Else, _) => {
                let Some(Open::Block { exits, skip: skip @ Some(_) }) = self.open.last_mut() else {
                    return Err("there is no open `if` for this `else`");
                };
                exits.push(here);
                let skip = skip.take();
                self.emit(Instr::Jump { target: 0 });
                self.land(skip);
            }
            (Op::End, _) => match self.open.pop().ok_or("there is no open construct to end")? {
                Open::Block { exits, skip } => self.land(exits.into_iter().chain(skip)),
                Open::Loop(index) => {
                    self.loops[index].end = here;
                    self.safepoints.pop();
                }
            },
            (Op::Br(depth) | Op::BrIf(depth), _) => {
                let target = match self.open.iter_mut().nth_back(*depth as usize) {
                    Some(Open::Loop(index)) => self.loops[*index].start,
                    Some(Open::Block { exits, .. }) => {
                        exits.push(here);
                        0
                    }
                    None => return Err("the branch leaves the function"),
                };
                self.emit(match condition {
                    Some(condition) => Instr::Branch { condition, when: true, target },
                    None => Instr::Jump { target },
                });
            }
            _ => unreachable!("{op} is not about control"),
        }
        Ok(())
    }

    /// Points these forward jumps at the next instruction.
    fn land(&mut self, jumps: impl IntoIterator<Item = Pc>) {
        let here = self.pc();
        for jump in jumps {
            if let Instr::Jump { target } | Instr::Branch { target, .. } = &mut self.code[jump as usize] {
                *target = here;
            }
        }
    }

    /// Each safepoint costs a step at least, so that no two pauses have the same count.
    fn safepoint(&mut self) {
        self.safepoints.push(self.pc());
        self.emit(Instr::Safepoint { steps: 1 });
        self.stops.push(Point { pc: self.pc(), position: self.position });
    }

    /// Puts the check for a shared array before the statement in hand, where no temporary is alive.
    fn own(&mut self, array: ArrayRef) {
        if self.sharing.may_share(self.index, array) {
            self.code.insert(self.statement as usize, Instr::Own { array });
            self.sites.insert(self.statement as usize, self.site);
            self.stops.push(Point { pc: self.statement, position: self.position });
        }
    }

    fn pc(&self) -> Pc {
        self.code.len() as Pc
    }

    fn emit(&mut self, instr: Instr) {
        self.code.push(instr);
        self.sites.push(self.site);
    }
}

fn destination(instr: &mut Instr) -> Option<&mut Slot> {
    use Instr::*;
    match instr {
        Unary { dst, .. }
        | Binary { dst, .. }
        | Fma { dst, .. }
        | Convert { dst, .. }
        | Select { dst, .. }
        | GetGlobal { dst, .. }
        | Parameter { dst, .. }
        | Length { dst, .. }
        | Load { dst, .. } => Some(dst),
        _ => None,
    }
}
