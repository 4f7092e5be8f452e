//! The effects of statements.

use cmm_lang::Span;
use cmm_lang::typed::{Element, ExprId, Place, Stmt, StmtId, StmtKind, Type, Value, VarId};

use super::{Datum, Evaluator, Result, scalars};
use crate::trace::{Cause, Ending, Item};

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
                *self.variable_mut(variable) = self.zero(program[variable].ty)?;
            }
            StmtKind::Declare { variable, value: Some(source) }
            | StmtKind::AssignArray { target: variable, source } => {
                let datum = self.copy(source)?;
                self.set(variable, datum);
            }
            StmtKind::DeclareArrays { ref variables, ref lengths } => {
                let lengths = self.new_lengths(lengths, stmt.span)?;
                for &variable in variables {
                    let zeros = self.zeroed_array(variable, &lengths)?;
                    self.set(variable, zeros);
                }
            }
            StmtKind::DeclareTallies { ref tallies, ref lengths } => {
                let lengths = self.new_lengths(lengths, stmt.span)?;
                tallies.iter().for_each(|tally| self.tallies[tally.index()] = lengths.clone());
            }
            StmtKind::AddToTally { tally, ref indices, value, subtracts } => {
                self.add_to_tally(tally, indices, value, subtracts, stmt.span)?;
            }
            StmtKind::NamedOutput(ref values) => self.named_output(values)?,
            StmtKind::Assign { ref place, value } => {
                let (indices, value) = (self.integers(&place.indices)?, self.value(value)?);
                value.with_scalars(|scalars| self.write(place, &indices, scalars))?;
            }
            StmtKind::Update { ref place, op, value } => {
                let indices = self.integers(&place.indices)?;
                let position = self.position(place, &indices)?;
                let old = self.variable(place.variable).with_scalars(|scalars| scalars[position]);
                match scalars::binary(op, old, self.scalar(value)?) {
                    Some(new) => self.write(place, &indices, &[new])?,
                    None => return self.trap(Cause::DivisionByZero, stmt.span),
                }
            }
            StmtKind::CopyInto { source, target } => {
                let mut scalars = self.copy(source)?.with_scalars(<[_]>::to_vec);
                self.variable(target).with_scalars(|old| scalars.extend(old.iter().skip(scalars.len())));
                self.set(target, Datum::array(scalars, Vec::new()));
            }
            StmtKind::Resize { array, ref lengths } => {
                let lengths = self.new_lengths(lengths, stmt.span)?;
                self.resize(array, &lengths)?;
            }
            StmtKind::Evaluate(value) => drop(self.value(value)?),
            StmtKind::Input { variable, input, default } => {
                let Element::Scalar(scalar) = self.element_of(variable) else { unreachable!("inputs hold scalars") };
                let datum = match self.microtask.inputs.get(&program[input].name) {
                    Some(given) => {
                        let scalars: Vec<_> = given.iter().map(|bits| Value::from_bits(scalar, *bits)).collect();
                        Datum::of(program[variable].ty, &scalars)
                    }
                    None => self.copy(default.expect("an input without a default is given"))?,
                };
                self.set(variable, datum);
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

    /// Replaces all of a variable. An array stays the same array.
    fn set(&mut self, variable: VarId, new: Datum) {
        match (self.variable_mut(variable), new) {
            (Datum::Array(array), Datum::Array(new)) => array.swap(&new),
            (datum, new) => *datum = new,
        }
    }

    /// Lengths whose product may pass a limit end the comparison, as other limits do.
    fn new_lengths(&mut self, ids: &[ExprId], span: Span) -> Result<Vec<usize>> {
        let lengths = self.integers(ids)?;
        if lengths.len() > 1 && lengths.iter().any(|&length| length > 100) {
            return Err(Ending::Cut.into());
        }
        let checked = |&length| usize::try_from(length).or_else(|_| self.trap(Cause::NegativeLength(length), span));
        lengths.iter().map(checked).collect()
    }

    fn zeroed_array(&mut self, variable: VarId, lengths: &[usize]) -> Result<Datum> {
        let zeros = self.zeros(self.element_of(variable), lengths.iter().product())?;
        Ok(Datum::array(zeros, if lengths.len() > 1 { lengths.to_vec() } else { Vec::new() }))
    }

    fn resize(&mut self, variable: VarId, lengths: &[usize]) -> Result<()> {
        let (old, ty) = (self.variable(variable).clone(), self.program[variable].ty);
        let (before, width) = (self.lengths(&old, ty), self.width(ty));
        if let (&[before], &[after], Datum::Array(array)) = (&before[..], lengths, &old) {
            array.borrow_mut().scalars.truncate(after * width);
            array.borrow_mut().scalars.extend(self.zeros(self.element_of(variable), after.saturating_sub(before))?);
            return Ok(());
        }
        // The position of each element that both shapes have, in the old one and in the new.
        let mut kept = vec![(0, 0)];
        for (&before, &after) in before.iter().zip(lengths) {
            let along = |(from, to)| (0..before.min(after)).map(move |at| (from * before + at, to * after + at));
            kept = kept.into_iter().flat_map(along).collect();
        }
        let mut new = self.zeroed_array(variable, lengths)?;
        for (from, to) in kept {
            let element = old.with_scalars(|old| old[from * width..][..width].to_vec());
            new.with_scalars_mut(|new| new[to * width..][..width].copy_from_slice(&element));
        }
        self.set(variable, new);
        Ok(())
    }

    /// Where a place starts among the scalars of its variable as it is now.
    fn position(&self, place: &Place, indices: &[i64]) -> Result<usize> {
        let (datum, ty) = (self.variable(place.variable), self.program[place.variable].ty);
        let start = if indices.is_empty() { 0 } else { self.locate(datum, ty, indices, place.span)? };
        Ok(start + place.offset as usize)
    }

    fn write(&mut self, place: &Place, indices: &[i64], new: &[Value]) -> Result<()> {
        let position = self.position(place, indices)?;
        self.variable_mut(place.variable).with_scalars_mut(|old| old[position..][..new.len()].copy_from_slice(new));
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
        let items = if ty == Type::TEXT {
            vec![Item::Text { debug, bytes: values.iter().map(|value| scalars::integer(*value) as u8).collect() }]
        } else {
            let of_structs = matches!(ty.element(), Some(Element::Struct(_)));
            let elements = values.chunks(self.width(ty));
            let items = elements.flat_map(|element| bracketed(of_structs, element.iter().map(item).collect()));
            bracketed(matches!(ty, Type::Array(..)), items.collect())
        };
        if self.debug || !debug {
            self.items.extend(items);
        }
        Ok(())
    }
}
