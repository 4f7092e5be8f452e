//! Runs the procedures of the standard library.

use super::{Cause, Datum, Evaluator, Result, Stop};
use crate::span::Span;
use crate::typed::{ExprId, Place, ProcId, StmtId, StmtKind, VarId};

/// How a statement ended.
enum Flow {
    Next,
    Break,
    Continue,
    Return(Datum),
}

impl Evaluator<'_> {
    pub(super) fn call(&mut self, id: ProcId, arguments: Vec<Datum>) -> Result<Datum> {
        let procedure = &self.program[id];
        let outer = self.machine.shadowed.len();
        for (&parameter, argument) in procedure.parameters.iter().zip(arguments) {
            self.bind(parameter, argument);
        }
        let flow = self.block(&procedure.body);
        self.unbind(outer);
        Ok(match flow? {
            Flow::Return(datum) => datum,
            _ => Datum::zero(self.program, procedure.result),
        })
    }

    fn bind(&mut self, variable: VarId, datum: Datum) {
        let earlier = std::mem::replace(&mut self.machine.variables[variable.index()], datum);
        self.machine.shadowed.push((variable, earlier));
    }

    fn unbind(&mut self, outer: usize) {
        for (variable, earlier) in self.machine.shadowed.drain(outer..).rev() {
            self.machine.variables[variable.index()] = earlier;
        }
    }

    fn block(&mut self, block: &[StmtId]) -> Result<Flow> {
        let outer = self.machine.shadowed.len();
        let flow = block.iter().map(|&id| self.statement(id)).find(|flow| !matches!(flow, Ok(Flow::Next)));
        self.unbind(outer);
        flow.unwrap_or(Ok(Flow::Next))
    }

    fn statement(&mut self, id: StmtId) -> Result<Flow> {
        let program = self.program;
        let span = program[id].span;
        match &program[id].kind {
            &StmtKind::Declare { variable, value } => {
                let datum = match value {
                    Some(value) => self.expr(value)?,
                    None => Datum::zero(program, program[variable].ty),
                };
                let datum = self.copy(datum, span)?;
                self.bind(variable, datum);
            }
            StmtKind::DeclareArrays { variables, lengths } => {
                let length = self.only_axis(lengths, span)?;
                for &variable in variables {
                    self.bind(variable, Datum::new(Vec::new()));
                    self.resize(variable, length, span)?;
                }
            }
            &StmtKind::Resize { array, ref lengths } => {
                let length = self.only_axis(lengths, span)?;
                self.resize(array, length, span)?;
            }
            StmtKind::Assign { place, value } => {
                let index = self.index(place)?;
                let datum = self.expr(*value)?;
                self.store(place, index, datum)?;
            }
            StmtKind::Update { place, op, value } => {
                let index = self.index(place)?;
                let left = match self.machine.variables[place.variable.index()].clone() {
                    Datum::Cells(cells) => self.load(&cells, self.position(place, index)?, place.ty, span)?,
                    scalar => scalar,
                };
                let result = Self::arithmetic(*op, left.scalar(), self.scalar(*value)?, span)?;
                self.store(place, index, Datum::Scalar(result))?;
            }
            &StmtKind::AssignArray { target, source } => self.copy_array(source, target, false, span)?,
            &StmtKind::CopyInto { source, target } => self.copy_array(source, target, true, span)?,
            &StmtKind::Evaluate(value) => drop(self.expr(value)?),
            StmtKind::If { condition, then, otherwise } => {
                let chosen = if self.holds(*condition)? { then } else { otherwise };
                return self.block(chosen);
            }
            StmtKind::Loop { condition, body, step } => {
                while condition.map_or(Ok(true), |condition| self.holds(condition))? {
                    self.charge(1, span)?;
                    match self.block(body)? {
                        Flow::Break => break,
                        Flow::Next | Flow::Continue => self.block(step)?,
                        flow @ Flow::Return(_) => return Ok(flow),
                    };
                }
            }
            StmtKind::Block(block) => return self.block(block),
            StmtKind::Break => return Ok(Flow::Break),
            StmtKind::Continue => return Ok(Flow::Continue),
            StmtKind::Return(value) => {
                return Ok(Flow::Return(value.map_or(Ok(Datum::Nothing), |value| self.expr(value))?));
            }
            &StmtKind::Assert { condition, .. } => {
                if !self.holds(condition)? {
                    return Err(Stop { cause: Cause::Assertion, span });
                }
            }
            StmtKind::Input { .. }
            | StmtKind::Output(_)
            | StmtKind::NamedOutput(_)
            | StmtKind::Debug(_)
            | StmtKind::DeclareTallies { .. }
            | StmtKind::AddToTally { .. } => {
                return Err(Stop { cause: Cause::NeedsRun, span });
            }
        }
        Ok(Flow::Next)
    }

    fn index(&mut self, place: &Place) -> Result<Option<i64>> {
        (!place.indices.is_empty()).then(|| self.only_axis(&place.indices, place.span)).transpose()
    }

    /// The index or the length for an array of one axis. No standard function has a variable with more.
    fn only_axis(&mut self, values: &[ExprId], span: Span) -> Result<i64> {
        match values {
            &[value] => self.integer(value),
            _ => Err(Stop { cause: Cause::NeedsRun, span }),
        }
    }

    /// Where a place starts in the cells of its variable.
    fn position(&self, place: &Place, index: Option<i64>) -> Result<usize> {
        let cells = self.machine.variables[place.variable.index()].cells();
        let element =
            index.map_or(Ok(0), |index| self.locate(cells, self.program[place.variable].ty, index, place.span))?;
        Ok(element + place.offset as usize)
    }

    fn store(&mut self, place: &Place, index: Option<i64>, datum: Datum) -> Result<()> {
        let Datum::Cells(cells) = &self.machine.variables[place.variable.index()] else {
            self.machine.variables[place.variable.index()] = datum;
            return Ok(());
        };
        let at = self.position(place, index)?;
        match datum {
            Datum::Scalar(value) => cells.borrow_mut()[at] = value.to_bits(),
            datum => {
                let bits = datum.cells().borrow();
                cells.borrow_mut()[at..at + bits.len()].copy_from_slice(&bits);
            }
        }
        Ok(())
    }

    fn resize(&mut self, array: VarId, length: i64, span: Span) -> Result<()> {
        let length = usize::try_from(length).map_err(|_| Stop { cause: Cause::NegativeLength(length), span })?;
        let scalars = length * self.width_of(self.program[array].ty);
        self.charge_copy(scalars, span)?;
        self.machine.variables[array.index()].cells().borrow_mut().resize(scalars, 0);
        Ok(())
    }

    fn copy_array(&mut self, source: ExprId, target: VarId, keeps_tail: bool, span: Span) -> Result<()> {
        let source = self.expr(source)?;
        let mut bits = self.copy(source, span)?.cells().take();
        let mut cells = self.machine.variables[target.index()].cells().borrow_mut();
        if keeps_tail {
            bits.extend(cells.iter().skip(bits.len()));
        }
        *cells = bits;
        Ok(())
    }
}
