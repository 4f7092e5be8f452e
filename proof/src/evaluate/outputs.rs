//! Named outputs and tallies, as the pairs of a key and a value that `docs/bytecode.md` describes.

use cmm_lang::Span;
use cmm_lang::typed::{ExprId, OutputId, UnaryOp, Value};

use super::{Evaluator, Result, scalars};
use crate::trace::Item;

/// The low half of a key that stands for an axis has this bit.
const AXIS: usize = 1 << 31;

impl Evaluator<'_> {
    fn pair(&mut self, output: OutputId, low: usize, value: Value) {
        for value in [Value::Long((i64::from(output.0) << 32) + low as i64), value] {
            self.items.push(Item::Value { debug: false, ty: value.ty().name(), bits: scalars::visible_bits(value) });
        }
    }

    fn output_lengths(&mut self, output: OutputId, lengths: &[usize]) {
        for (axis, &length) in lengths.iter().enumerate() {
            self.pair(output, AXIS + axis, Value::Int(length as i32));
        }
    }

    pub(super) fn named_output(&mut self, values: &[(ExprId, Vec<OutputId>)]) -> Result<()> {
        let data: Vec<_> = values.iter().map(|&(value, _)| self.copy(value)).collect::<Result<_>>()?;
        for (datum, (value, outputs)) in data.iter().zip(values) {
            let ty = self.program[*value].ty;
            if ty.rank() > 0 {
                let lengths = self.lengths(datum, ty);
                outputs.iter().for_each(|&output| self.output_lengths(output, &lengths));
            }
            for (index, element) in datum.with_scalars(<[_]>::to_vec).chunks(outputs.len()).enumerate() {
                outputs.iter().zip(element).for_each(|(&output, &field)| self.pair(output, index, field));
            }
        }
        Ok(())
    }

    pub(super) fn add_to_tally(
        &mut self,
        tally: OutputId,
        indices: &[ExprId],
        value: ExprId,
        subtracts: bool,
        span: Span,
    ) -> Result<()> {
        let indices = self.integers(indices)?;
        let cell = self.flat_index(&indices, &self.tallies[tally.index()], span)?;
        let value = self.scalar(value)?;
        let terms = match value.ty() {
            _ if !subtracts => vec![value],
            ty if ty.is_integer() => vec![scalars::unary(UnaryOp::Complement, value), Value::from_bits(ty, 1)],
            _ => vec![scalars::unary(UnaryOp::Negate, value)],
        };
        terms.into_iter().for_each(|term| self.pair(tally, cell, term));
        Ok(())
    }

    pub(super) fn output_tally_lengths(&mut self) {
        let program = self.program;
        for (tally, _) in (0..).map(OutputId).zip(&program.outputs).filter(|(_, output)| output.is_tally) {
            self.output_lengths(tally, &self.tallies[tally.index()].clone());
        }
    }
}
