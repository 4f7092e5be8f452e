//! The meaning of a program, found by walking its typed tree.
//!
//! It is written to be plainly right, and uses nothing of the compiler, the engines or the front end's evaluator of
//! constants. It counts no steps and no memory: when a program takes too much of either, it gives up.

mod expressions;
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
    let mut owned = vec![Vec::new(); program.procedures.len()];
    for (id, variable) in (0..).zip(&program.variables) {
        variable.owner.into_iter().for_each(|owner| owned[owner.index()].push(VarId(id)));
    }
    let mut evaluator = Evaluator {
        program,
        microtask,
        debug,
        fuel,
        variables: vec![Datum::Nothing; program.variables.len()],
        owned: &owned,
        calls: Vec::new(),
        items: Vec::new(),
    };
    let ending = evaluator.top_level().err().map_or(Ending::Finished, |ending| *ending);
    (Trace { items: evaluator.items, ending }, fuel - evaluator.fuel)
}

type Result<T> = std::result::Result<T, Box<Ending>>;

/// The scalars of an array, element after element. A parameter shares them with its argument.
type Elements = Rc<RefCell<Vec<Value>>>;

#[derive(Clone)]
enum Datum {
    Nothing,
    Scalar(Value),
    /// Its scalars, nested structs flattened.
    Struct(Vec<Value>),
    Array(Elements),
}

impl Datum {
    fn array(scalars: Vec<Value>) -> Datum {
        Datum::Array(Rc::new(RefCell::new(scalars)))
    }

    fn of(ty: Type, scalars: &[Value]) -> Datum {
        match ty {
            Type::Void => Datum::Nothing,
            Type::Scalar(_) => Datum::Scalar(scalars[0]),
            Type::Struct(_) => Datum::Struct(scalars.to_vec()),
            Type::Array(_) => Datum::array(scalars.to_vec()),
        }
    }

    fn with_scalars<T>(&self, read: impl FnOnce(&[Value]) -> T) -> T {
        match self {
            Datum::Nothing => read(&[]),
            Datum::Scalar(value) => read(&[*value]),
            Datum::Struct(values) => read(values),
            Datum::Array(values) => read(&values.borrow()),
        }
    }

    fn with_scalars_mut(&mut self, write: impl FnOnce(&mut [Value])) {
        match self {
            Datum::Nothing => write(&mut []),
            Datum::Scalar(value) => write(std::slice::from_mut(value)),
            Datum::Struct(values) => write(values),
            Datum::Array(values) => write(&mut values.borrow_mut()),
        }
    }
}

struct Evaluator<'a> {
    program: &'a Program,
    microtask: &'a Microtask,
    debug: bool,
    fuel: u64,
    /// Those of each procedure's latest open call. As procedures are no values, nested ones see exactly these.
    variables: Vec<Datum>,
    /// The variables of each procedure.
    owned: &'a [Vec<VarId>],
    /// Each open call's procedure, and where it was called.
    calls: Vec<(ProcId, Span)>,
    items: Vec<Item>,
}

impl Evaluator<'_> {
    fn top_level(&mut self) -> Result<()> {
        let program = self.program;
        for (index, variable) in program.variables.iter().enumerate().filter(|(_, variable)| variable.owner.is_none()) {
            self.variables[index] = self.zero(variable.ty)?;
        }
        if let Some(procedure) = program.seed_random {
            self.call(procedure, vec![Datum::Scalar(Value::Long(self.microtask.seed as i64))], Span::default())?;
        }
        self.block(&program.body).map(drop)
    }

    fn call(&mut self, id: ProcId, arguments: Vec<Datum>, span: Span) -> Result<Datum> {
        if self.calls.len() == DEPTH {
            return Err(Ending::Cut.into());
        }
        let (procedure, owned) = (&self.program[id], &self.owned[id.index()]);
        let mut hidden = Vec::with_capacity(owned.len());
        for &variable in owned {
            let zero = self.zero(self.program[variable].ty)?;
            hidden.push(std::mem::replace(&mut self.variables[variable.index()], zero));
        }
        for (parameter, argument) in procedure.parameters.iter().zip(arguments) {
            self.variables[parameter.index()] = argument;
        }
        self.calls.push((id, span));
        let flow = self.block(&procedure.body)?;
        self.calls.pop();
        for (variable, datum) in owned.iter().zip(hidden) {
            self.variables[variable.index()] = datum;
        }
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
            Type::Void | Type::Array(_) => Datum::of(ty, &[]),
            Type::Scalar(scalar) => Datum::Scalar(Value::from_bits(scalar, 0)),
            Type::Struct(id) => Datum::Struct(self.zeros(Element::Struct(id), 1)?),
        })
    }

    fn zeros(&mut self, element: Element, count: usize) -> Result<Vec<Value>> {
        self.spend(count.max(1) * self.width(element.into()))?;
        let one: Vec<_> = self.program.scalars(element).into_iter().map(|scalar| Value::from_bits(scalar, 0)).collect();
        Ok(one.repeat(count))
    }

    /// The position of an element's first scalar.
    fn locate(&self, array: &Datum, ty: Type, index: i64, span: Span) -> Result<usize> {
        let length = array.with_scalars(<[_]>::len) / self.width(ty);
        match usize::try_from(index) {
            Ok(index) if index < length => Ok(index * self.width(ty)),
            _ => self.trap(Cause::OutOfBounds { index, length }, span),
        }
    }

    fn trap<T>(&self, cause: Cause, span: Span) -> Result<T> {
        let program = self.program;
        let places = std::iter::once(span).chain(self.calls.iter().rev().map(|(_, span)| *span));
        let procedures = self.calls.iter().rev().map(|(id, _)| Some(&program[*id].name)).chain([None]);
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
