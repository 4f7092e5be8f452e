//! Evaluates constants by walking the typed tree.
//!
//! A maths function is evaluated by running its procedure in the standard library, so a constant has the bits that the same
//! expression has at run time.

mod expressions;
pub(crate) mod scalar;
mod statements;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use crate::limits::MAX_CONSTANT_WORK;
use crate::span::Span;
use crate::typed::{DataId, Element, ExprId, ExprKind, ProcId, Program, Type, Value, VarId};

/// The work that each byte of a constant's text adds to the budget, which is more than it takes to evaluate plain text.
const WORK_PER_BYTE: u64 = 8;

/// The work of copying one scalar, in operations.
const WORK_PER_COPY: u64 = 2;

/// The value of a `const`.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Constant {
    Scalar(Value),
    Data(DataId, Type),
}

/// Why and where evaluation stopped.
#[derive(Debug)]
pub(crate) struct Stop {
    pub cause: Cause,
    pub span: Span,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error("division by zero")]
    DivisionByZero,
    #[error("index {index} is out of bounds for length {length}")]
    OutOfBounds { index: i64, length: usize },
    #[error("the length {0} is negative")]
    NegativeLength(i64),
    #[error("an assertion failed")]
    Assertion,
    #[error("the constants take too much work to evaluate")]
    TooMuchWork,
    #[error("only a running program can do this")]
    NeedsRun,
}

type Result<T> = std::result::Result<T, Stop>;

/// The bits of the scalars of a struct, or of all elements of an array.
type Cells = Rc<RefCell<Vec<u64>>>;

#[derive(Clone, Debug, Default)]
enum Datum {
    #[default]
    Nothing,
    Scalar(Value),
    /// Shared with the variable or constant that it was read from, until it is stored.
    Cells(Cells),
}

impl Datum {
    fn new(bits: Vec<u64>) -> Self {
        Self::Cells(Rc::new(RefCell::new(bits)))
    }

    fn zero(program: &Program, ty: Type) -> Self {
        match ty {
            Type::Void | Type::Procedure(_) => Self::Nothing,
            Type::Scalar(scalar) => Self::Scalar(Value::from_bits(scalar, 0)),
            Type::Struct(id) => Self::new(vec![0; program[id].scalar_count as usize]),
            Type::Array(..) => Self::new(Vec::new()),
        }
    }

    fn scalar(&self) -> Value {
        let Self::Scalar(value) = self else { unreachable!("the checker found a scalar here") };
        *value
    }

    fn cells(&self) -> &Cells {
        let Self::Cells(cells) = self else { unreachable!("the checker found a struct or an array here") };
        cells
    }
}

/// The state that lasts from one evaluation to the next.
pub(crate) struct Machine {
    /// The current value of each variable. Entering a scope saves the earlier one in `shadowed`.
    variables: Vec<Datum>,
    shadowed: Vec<(VarId, Datum)>,
    /// Operations that wait for their left operand.
    waiting: Vec<ExprId>,
    decoded: HashMap<DataId, Cells>,
    pub work_left: u64,
}

/// A machine at work on a program.
struct Evaluator<'a> {
    program: &'a Program,
    machine: &'a mut Machine,
}

impl Machine {
    pub fn new() -> Self {
        Self {
            variables: Vec::new(),
            shadowed: Vec::new(),
            waiting: Vec::new(),
            decoded: HashMap::new(),
            work_left: MAX_CONSTANT_WORK,
        }
    }

    pub fn with_zeroed_variables(program: &Program) -> Self {
        Self {
            variables: program.variables.iter().map(|variable| Datum::zero(program, variable.ty)).collect(),
            ..Self::new()
        }
    }

    /// Evaluates the expression written at `text`, which uses no variable and calls only standard functions.
    pub fn constant(&mut self, program: &mut Program, id: ExprId, text: Span) -> Result<Constant> {
        let ty = program[id].ty;
        if let ExprKind::Data(data) = program[id].kind {
            return Ok(Constant::Data(data, ty));
        }
        self.work_left += WORK_PER_BYTE * text.range().len() as u64;
        self.variables.resize(program.variables.len(), Datum::Nothing);
        let mut evaluator = Evaluator { program, machine: self };
        let axes = evaluator.axes(id)?.to_vec();
        match (evaluator.expr(id)?, ty.element()) {
            (Datum::Cells(cells), Some(element)) => {
                let bits = cells.borrow();
                evaluator.charge_copy(bits.len(), text)?;
                let length = bits.len() / evaluator.width(element);
                Ok(Constant::Data(program.add_data(element, length as u32, axes, &bits), ty))
            }
            (datum, _) => Ok(Constant::Scalar(scalar::canonical(datum.scalar()))),
        }
    }

    /// Calls a procedure whose parameters are scalars, with a full budget.
    pub fn call(&mut self, program: &Program, id: ProcId, arguments: &[Value]) -> Result<Option<Value>> {
        self.work_left = MAX_CONSTANT_WORK;
        let arguments = arguments.iter().copied().map(Datum::Scalar).collect();
        Ok(match (Evaluator { program, machine: self }).call(id, arguments)? {
            Datum::Scalar(value) => Some(scalar::canonical(value)),
            _ => None,
        })
    }
}

impl Evaluator<'_> {
    fn width(&self, element: Element) -> usize {
        self.program.scalar_count(element) as usize
    }

    /// How many scalars a value of type `ty` has, or each of its elements.
    fn width_of(&self, ty: Type) -> usize {
        ty.element().map_or(0, |element| self.width(element))
    }

    fn charge(&mut self, work: u64, span: Span) -> Result<()> {
        self.machine.work_left =
            self.machine.work_left.checked_sub(work).ok_or(Stop { cause: Cause::TooMuchWork, span })?;
        Ok(())
    }

    fn charge_copy(&mut self, scalars: usize, span: Span) -> Result<()> {
        self.charge(scalars as u64 * WORK_PER_COPY, span)
    }

    /// A value that shares nothing with `datum`.
    fn copy(&mut self, datum: Datum, span: Span) -> Result<Datum> {
        let Datum::Cells(cells) = &datum else { return Ok(datum) };
        self.charge_copy(cells.borrow().len(), span)?;
        Ok(Datum::new(cells.borrow().clone()))
    }

    /// The scalar or struct of type `ty` that starts at `cells[at]`.
    fn load(&mut self, cells: &Cells, at: usize, ty: Type, span: Span) -> Result<Datum> {
        if let Type::Scalar(scalar) = ty {
            return Ok(Datum::Scalar(Value::from_bits(scalar, cells.borrow()[at])));
        }
        let width = self.width_of(ty);
        self.charge_copy(width, span)?;
        Ok(Datum::new(cells.borrow()[at..at + width].to_vec()))
    }

    /// Where element `index` starts in the cells of an array of type `ty`.
    fn locate(&self, cells: &Cells, ty: Type, index: i64, span: Span) -> Result<usize> {
        let width = self.width_of(ty);
        let length = cells.borrow().len() / width;
        let inside = usize::try_from(index).ok().filter(|&index| index < length);
        Ok(inside.ok_or(Stop { cause: Cause::OutOfBounds { index, length }, span })? * width)
    }
}
