//! The meaning of a program, found by walking its typed tree.
//!
//! It is written to be plainly right, and uses nothing of the compiler, the engines or the front end's evaluator of
//! constants. It counts no steps and no memory: when a program takes too much of either, it gives up.

mod expressions;
mod outputs;
mod scalars;
mod statements;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use cmm_lang::Span;
use cmm_lang::typed::{Element, ProcId, Program, Type, Value, VarId};

use crate::trace::{Cause, Ending, Frame, Item, Trace};

/// The depth of calls that the language promises.
const DEPTH: usize = 10_000;

/// A trap's stack shows so many innermost frames, and as many outermost ones.
const FRAMES_AT_EACH_END: usize = 10;

/// What one microtask is given.
#[derive(Clone, Debug)]
pub struct Microtask {
    /// The bits of each given input's value or elements.
    pub inputs: HashMap<String, Vec<u64>>,
    pub lower: i64,
    pub upper: i64,
    /// Where SplitMix64 starts for its generator.
    pub seed: u64,
}

/// Runs a microtask for at most `fuel` nodes of the tree and scalars of bulk work, and also gives the fuel that it used.
pub fn run(program: &Program, microtask: &Microtask, debug: bool, fuel: u64) -> (Trace, u64) {
    let (mut owned, mut positions) = (vec![Vec::new(); program.procedures.len() + 1], Vec::new());
    for (id, variable) in (0..).zip(&program.variables) {
        let siblings: &mut Vec<_> = &mut owned[variable.owner.map_or(0, |owner| owner.index() + 1)];
        positions.push(siblings.len());
        siblings.push(VarId(id));
    }
    let mut evaluator = Evaluator {
        program,
        microtask,
        debug,
        fuel,
        variables: Vec::new(),
        owned: &owned,
        positions,
        tallies: program.outputs.iter().map(|output| vec![0; output.ty.rank()]).collect(),
        calls: Vec::new(),
        items: Vec::new(),
    };
    let ending = evaluator.top_level().err().map_or(Ending::Finished, |ending| *ending);
    (Trace { items: evaluator.items, ending }, fuel - evaluator.fuel)
}

type Result<T> = std::result::Result<T, Box<Ending>>;

/// A parameter shares this with its argument.
#[derive(Clone, Default)]
struct Array {
    /// Element after element, by row.
    scalars: Vec<Value>,
    /// The length of each axis, if there are several.
    axes: Vec<usize>,
}

/// A procedure, and the open call of the one that it is nested in.
#[derive(Clone, Copy)]
struct Closure {
    procedure: ProcId,
    parent: Option<usize>,
}

struct OpenCall {
    closure: Closure,
    /// Where it was called.
    span: Span,
    /// Where its variables start.
    base: usize,
}

#[derive(Clone)]
enum Datum {
    Nothing,
    Scalar(Value),
    /// Its scalars, nested structs flattened.
    Struct(Vec<Value>),
    Array(Rc<RefCell<Array>>),
    Procedure(Closure),
}

impl Datum {
    fn array(scalars: Vec<Value>, axes: Vec<usize>) -> Datum {
        Datum::Array(Rc::new(RefCell::new(Array { scalars, axes })))
    }

    fn axes(&self) -> Vec<usize> {
        if let Datum::Array(array) = self { array.borrow().axes.clone() } else { Vec::new() }
    }

    /// The same value, which shares nothing with this one.
    fn copied(&self) -> Datum {
        if let Datum::Array(array) = self { Datum::Array(Rc::new(RefCell::clone(array))) } else { self.clone() }
    }

    /// An array of several axes is empty.
    fn of(ty: Type, scalars: &[Value]) -> Datum {
        match ty {
            Type::Void | Type::Procedure(_) => Datum::Nothing,
            Type::Scalar(_) => Datum::Scalar(scalars[0]),
            Type::Struct(_) => Datum::Struct(scalars.to_vec()),
            Type::Array(_, 1) => Datum::array(scalars.to_vec(), Vec::new()),
            Type::Array(_, rank) => Datum::array(Vec::new(), vec![0; rank]),
        }
    }

    fn with_scalars<T>(&self, read: impl FnOnce(&[Value]) -> T) -> T {
        match self {
            Datum::Nothing | Datum::Procedure(_) => read(&[]),
            Datum::Scalar(value) => read(&[*value]),
            Datum::Struct(values) => read(values),
            Datum::Array(array) => read(&array.borrow().scalars),
        }
    }

    fn with_scalars_mut(&mut self, write: impl FnOnce(&mut [Value])) {
        match self {
            Datum::Nothing | Datum::Procedure(_) => write(&mut []),
            Datum::Scalar(value) => write(std::slice::from_mut(value)),
            Datum::Struct(values) => write(values),
            Datum::Array(array) => write(&mut array.borrow_mut().scalars),
        }
    }
}

struct Evaluator<'a> {
    program: &'a Program,
    microtask: &'a Microtask,
    debug: bool,
    fuel: u64,
    /// Those of the top level, and then of each open call.
    variables: Vec<Datum>,
    /// The variables of the top level, and then of each procedure.
    owned: &'a [Vec<VarId>],
    /// Where each variable stands among those of its owner.
    positions: Vec<usize>,
    /// The lengths of each output that is a tally.
    tallies: Vec<Vec<usize>>,
    calls: Vec<OpenCall>,
    items: Vec<Item>,
}

impl Evaluator<'_> {
    fn top_level(&mut self) -> Result<()> {
        self.make_variables(&self.owned[0])?;
        if let Some(procedure) = self.program.seed_random {
            let seed = Datum::Scalar(Value::Long(self.microtask.seed as i64));
            self.call(self.closure(procedure), vec![seed], Span::default())?;
        }
        self.block(&self.program.body)?;
        self.output_tally_lengths();
        Ok(())
    }

    fn make_variables(&mut self, variables: &[VarId]) -> Result<()> {
        for &variable in variables {
            let zero = self.zero(self.program[variable].ty)?;
            self.variables.push(zero);
        }
        Ok(())
    }

    /// The open call of a procedure that the running one is, or is nested in.
    fn enclosing_call(&self, procedure: ProcId) -> usize {
        let mut outward =
            std::iter::successors(self.calls.len().checked_sub(1), |&call| self.calls[call].closure.parent);
        outward.find(|&call| self.calls[call].closure.procedure == procedure).expect("a name is used within its owner")
    }

    fn closure(&self, procedure: ProcId) -> Closure {
        Closure { procedure, parent: self.program[procedure].parent.map(|parent| self.enclosing_call(parent)) }
    }

    /// Where in `variables` the one stands that a name means here.
    fn slot(&self, variable: VarId) -> usize {
        let base = self.program[variable].owner.map_or(0, |owner| self.calls[self.enclosing_call(owner)].base);
        base + self.positions[variable.index()]
    }

    fn variable(&self, variable: VarId) -> &Datum {
        &self.variables[self.slot(variable)]
    }

    fn variable_mut(&mut self, variable: VarId) -> &mut Datum {
        let slot = self.slot(variable);
        &mut self.variables[slot]
    }

    fn call(&mut self, closure: Closure, arguments: Vec<Datum>, span: Span) -> Result<Datum> {
        if self.calls.len() == DEPTH {
            return Err(Ending::Cut.into());
        }
        let (procedure, base) = (&self.program[closure.procedure], self.variables.len());
        self.make_variables(&self.owned[closure.procedure.index() + 1])?;
        self.calls.push(OpenCall { closure, span, base });
        for (&parameter, argument) in procedure.parameters.iter().zip(arguments) {
            *self.variable_mut(parameter) = argument;
        }
        let flow = self.block(&procedure.body)?;
        self.calls.pop();
        self.variables.truncate(base);
        match flow {
            statements::Flow::Return(result) => Ok(result),
            _ => self.zero(procedure.result),
        }
    }

    fn spend(&mut self, fuel: usize) -> Result<()> {
        self.fuel = self.fuel.checked_sub(fuel as u64).ok_or(Ending::Cut)?;
        Ok(())
    }

    /// Runs `walk` on one node, with room on the stack however deep the tree or the recursion is.
    fn visit<T>(&mut self, walk: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.spend(1)?;
        stacker::maybe_grow(128 << 10, 4 << 20, || walk(self))
    }

    /// The scalars in a value of this type, or in one element of it.
    fn width(&self, ty: Type) -> usize {
        ty.element().map_or(0, |element| self.program.scalar_count(element) as usize)
    }

    fn zero(&mut self, ty: Type) -> Result<Datum> {
        Ok(match ty {
            Type::Void | Type::Array(..) | Type::Procedure(_) => Datum::of(ty, &[]),
            Type::Scalar(scalar) => Datum::Scalar(Value::from_bits(scalar, 0)),
            Type::Struct(id) => Datum::Struct(self.zeros(Element::Struct(id), 1)?),
        })
    }

    fn zeros(&mut self, element: Element, count: usize) -> Result<Vec<Value>> {
        self.spend(count.max(1) * self.width(element.into()))?;
        let one: Vec<_> = self.program.scalars(element).into_iter().map(|scalar| Value::from_bits(scalar, 0)).collect();
        Ok(one.repeat(count))
    }

    /// The length of each axis of an array with elements of this type.
    fn lengths(&self, array: &Datum, ty: Type) -> Vec<usize> {
        match array.axes() {
            axes if axes.is_empty() => vec![array.with_scalars(<[_]>::len) / self.width(ty)],
            axes => axes,
        }
    }

    /// The position by row that some indices give.
    fn flat_index(&self, indices: &[i64], lengths: &[usize], span: Span) -> Result<usize> {
        let mut flat = 0;
        for (axis, (&index, &length)) in indices.iter().zip(lengths).enumerate() {
            match usize::try_from(index) {
                Ok(index) if index < length => flat = flat * length + index,
                _ if lengths.len() == 1 => return self.trap(Cause::OutOfBounds { index, length }, span),
                _ => return self.trap(Cause::OutsideAxis { axis, index, length }, span),
            }
        }
        Ok(flat)
    }

    /// The position of an element's first scalar.
    fn locate(&self, array: &Datum, ty: Type, indices: &[i64], span: Span) -> Result<usize> {
        Ok(self.flat_index(indices, &self.lengths(array, ty), span)? * self.width(ty))
    }

    fn trap<T>(&self, cause: Cause, span: Span) -> Result<T> {
        let program = self.program;
        let places = std::iter::once(span).chain(self.calls.iter().rev().map(|call| call.span));
        let procedures = self.calls.iter().rev().map(|call| Some(&program[call.closure.procedure].name)).chain([None]);
        let mut stack: Vec<_> = (places.zip(procedures))
            .filter(|(span, _)| !program[span.file].is_built_in())
            .map(|(span, procedure)| Frame {
                procedure: procedure.cloned(),
                file: program[span.file].name().to_owned(),
                line: program.line(span),
            })
            .collect();
        let omitted = stack.len().saturating_sub(2 * FRAMES_AT_EACH_END);
        if omitted > 0 {
            stack.drain(FRAMES_AT_EACH_END..FRAMES_AT_EACH_END + omitted);
        }
        Err(Ending::Trapped { cause, stack, omitted: omitted as u64 }.into())
    }
}
