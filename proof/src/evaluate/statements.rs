//! The effects of statements.

use cmm_lang::Span;
use cmm_lang::typed::{Element, ExprId, Place, Scalar, Stmt, StmtId, StmtKind, Type, Value, VarId};

use super::{Datum, Elements, Evaluator, Result, scalars};
use crate::trace::{Cause, Item};

/// Where control goes after a statement.
pub(super) enum Flow {
    Next,
    Break,
    Continue,
    Return(Datum),
}

impl Evaluator<'_> {
    pub(super) fn block(&mut self, statements: &[StmtId]) -> Result<Flow> {
        for id in statements {
            let stmt = &self.program[*id];
            match self.visit(|evaluator| evaluator.control(stmt))? {
                Flow::Next => {}
                flow => return Ok(flow),
            }
        }
        Ok(Flow::Next)
    }

    fn control(&mut self, stmt: &Stmt) -> Result<Flow> {
        match stmt.kind {
            StmtKind::If { condition, ref then, ref otherwise } => {
                let arm = if self.holds(condition)? { then } else { otherwise };
                self.block(arm)
            }
            StmtKind::Loop { condition, ref body, ref step } => {
                while condition.map_or(Ok(true), |condition| self.holds(condition))? {
                    self.spend(1)?;
                    match self.block(body)? {
                        Flow::Next | Flow::Continue => self.block(step)?,
                        Flow::Break => break,
                        flow @ Flow::Return(_) => return Ok(flow),
                    };
                }
                Ok(Flow::Next)
            }
            StmtKind::Block(ref statements) => self.block(statements),
            StmtKind::Break => Ok(Flow::Break),
            StmtKind::Continue => Ok(Flow::Continue),
            StmtKind::Return(value) => Ok(Flow::Return(value.map_or(Ok(Datum::Nothing), |value| self.value(value))?)),
            _ => self.effect(stmt).map(|()| Flow::Next),
        }
    }

    fn effect(&mut self, stmt: &Stmt) -> Result<()> {
        let program = self.program;
        match stmt.kind {
            StmtKind::Declare { variable, value: None } => {
                self.variables[variable.index()] = self.zero(program[variable].ty)?;
            }
            StmtKind::Declare { variable, value: Some(source) }
            | StmtKind::AssignArray { target: variable, source } => {
                let scalars = self.copy(source)?;
                self.set(variable, scalars);
            }
            StmtKind::DeclareArrays { ref variables, length } => {
                let length = self.length(length, stmt.span)?;
                for &variable in variables {
                    let zeros = self.zeros(self.element_of(variable), length)?;
                    self.set(variable, zeros);
                }
            }
            StmtKind::Assign { place, value } => {
                let (index, value) = (self.index_of(place)?, self.value(value)?);
                value.with_scalars(|scalars| self.write(place, index, scalars))?;
            }
            StmtKind::Update { place, op, value } => {
                let index = self.index_of(place)?;
                let position = self.position(place, index)?;
                let old = self.variables[place.variable.index()].with_scalars(|scalars| scalars[position]);
                match scalars::binary(op, old, self.scalar(value)?) {
                    Some(new) => self.write(place, index, &[new])?,
                    None => return self.trap(Cause::DivisionByZero, stmt.span),
                }
            }
            StmtKind::CopyInto { source, target } => {
                let mut scalars = self.copy(source)?;
                scalars.extend(self.elements(target).borrow().iter().skip(scalars.len()));
                self.set(target, scalars);
            }
            StmtKind::Resize { array, length } => {
                let (length, width) = (self.length(length, stmt.span)?, self.width(program[array].ty));
                let elements = self.elements(array);
                let more = length.saturating_sub(elements.borrow().len() / width);
                elements.borrow_mut().truncate(length * width);
                elements.borrow_mut().extend(self.zeros(self.element_of(array), more)?);
            }
            StmtKind::Evaluate(value) => drop(self.value(value)?),
            StmtKind::Input { variable, input, default } => {
                let Element::Scalar(scalar) = self.element_of(variable) else { unreachable!("inputs hold scalars") };
                let scalars = match self.microtask.inputs.get(&program[input].name) {
                    Some(given) => given.iter().map(|bits| Value::from_bits(scalar, *bits)).collect(),
                    None => self.copy(default.expect("an input without a default is given"))?,
                };
                self.set(variable, scalars);
            }
            StmtKind::Output(value) => {
                let datum = self.value(value)?;
                self.show(&datum, program[value].ty, false)?;
            }
            StmtKind::Assert { condition, ref message } => {
                if !self.holds(condition)? {
                    return self.trap(Cause::Assertion(message.clone().unwrap_or_default()), stmt.span);
                }
            }
            StmtKind::Debug(ref arguments) => {
                let data: Vec<_> = arguments.iter().map(|argument| self.value(*argument)).collect::<Result<_>>()?;
                for (datum, argument) in data.iter().zip(arguments) {
                    self.show(datum, program[*argument].ty, true)?;
                }
                self.items.extend(self.debug.then_some(Item::End));
            }
            ref kind => unreachable!("{kind:?} changes the flow"),
        }
        Ok(())
    }

    fn element_of(&self, variable: VarId) -> Element {
        self.program[variable].ty.element().expect("no variable is void")
    }

    fn elements(&self, variable: VarId) -> Elements {
        let Datum::Array(elements) = &self.variables[variable.index()] else { unreachable!("it is an array") };
        elements.clone()
    }

    /// Replaces all of a variable. An array stays the same array.
    fn set(&mut self, variable: VarId, scalars: Vec<Value>) {
        match &mut self.variables[variable.index()] {
            Datum::Array(elements) => *elements.borrow_mut() = scalars,
            datum => *datum = Datum::of(self.program[variable].ty, &scalars),
        }
    }

    fn length(&mut self, id: ExprId, span: Span) -> Result<usize> {
        let length = self.integer(id)?;
        usize::try_from(length).or_else(|_| self.trap(Cause::NegativeLength(length), span))
    }

    fn index_of(&mut self, place: Place) -> Result<Option<i64>> {
        place.index.map(|index| self.integer(index)).transpose()
    }

    /// Where a place starts among the scalars of its variable as it is now.
    fn position(&self, place: Place, index: Option<i64>) -> Result<usize> {
        let (datum, ty) = (&self.variables[place.variable.index()], self.program[place.variable].ty);
        Ok(index.map_or(Ok(0), |index| self.locate(datum, ty, index, place.span))? + place.offset as usize)
    }

    fn write(&mut self, place: Place, index: Option<i64>, new: &[Value]) -> Result<()> {
        let position = self.position(place, index)?;
        self.variables[place.variable.index()]
            .with_scalars_mut(|old| old[position..][..new.len()].copy_from_slice(new));
        Ok(())
    }

    /// `debug` brackets arrays and structs; the output does not.
    fn show(&mut self, datum: &Datum, ty: Type, debug: bool) -> Result<()> {
        let values = datum.with_scalars(<[_]>::to_vec);
        self.spend(values.len())?;
        let bracketed = |wanted: bool, items: Vec<Item>| match wanted && debug {
            true => [vec![Item::Open], items, vec![Item::Close]].concat(),
            false => items,
        };
        let item = |value: &Value| Item::Value { debug, ty: value.ty().name(), bits: scalars::visible_bits(*value) };
        let items = if ty == Type::Array(Element::Scalar(Scalar::Char)) {
            vec![Item::Text { debug, bytes: values.iter().map(|value| scalars::integer(*value) as u8).collect() }]
        } else {
            let of_structs = matches!(ty.element(), Some(Element::Struct(_)));
            let elements = values.chunks(self.width(ty));
            let items = elements.flat_map(|element| bracketed(of_structs, element.iter().map(item).collect()));
            bracketed(matches!(ty, Type::Array(_)), items.collect())
        };
        if self.debug || !debug {
            self.items.extend(items);
        }
        Ok(())
    }
}
