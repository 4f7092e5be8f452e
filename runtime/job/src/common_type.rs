//! Finds the one type that an array of mixed output can have without changing a value.

use cmm_vm::{Scalar, Value};

use crate::convert::fits_mantissa;
use crate::output::Item;

/// What the numbers so far ask of an array's type.
#[derive(Clone, Copy, Debug, Default)]
pub struct CommonType {
    /// A bit for each [`Scalar`] that has occurred.
    scalars: u8,
    /// The first integer that a `double` would round.
    too_precise: Option<i128>,
}

impl CommonType {
    /// Takes an item into account, if it is a number. A sum that no `long` holds asks for a `double`.
    #[inline]
    pub fn add(&mut self, item: Item<'_>) {
        let (scalar, integer) = match item {
            Item::Value(Value::Long(integer)) => (Scalar::Long, integer.into()),
            Item::Wide(sum) => (Scalar::Double, sum),
            Item::Value(value) => (value.scalar(), 0),
            _ => return,
        };
        self.scalars |= 1 << scalar as u8;
        if !fits_mantissa(integer, f64::MANTISSA_DIGITS) {
            self.too_precise.get_or_insert(integer);
        }
    }

    /// The widest of the types, but `double` for `float` with `int` or `long`, and for no numbers at all. The error is
    /// an integer that this type would round.
    pub fn scalar(self) -> Result<Scalar, i128> {
        let has = |scalar: &Scalar| self.scalars & (1 << *scalar as u8) != 0;
        match Scalar::ALL.into_iter().rfind(has) {
            Some(Scalar::Float) if !has(&Scalar::Int) && !has(&Scalar::Long) => Ok(Scalar::Float),
            Some(Scalar::Float | Scalar::Double) | None => self.too_precise.map_or(Ok(Scalar::Double), Err),
            Some(widest) => Ok(widest),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mixed_values_take_the_narrowest_type_that_holds_them_all() {
        use Value::*;
        let odd = (1 << 53) + 1;
        for (values, expected) in [
            (&[][..], Ok(Scalar::Double)),
            (&[Bool(true), Char(200), Int(-3), Long(i64::MAX), Int(-4)], Ok(Scalar::Long)),
            (&[Char(7), Float(0.5)], Ok(Scalar::Float)),
            (&[Float(0.5), Int(1)], Ok(Scalar::Double)),
            (&[Long(i64::MIN), Long(odd + 1), Float(0.5)], Ok(Scalar::Double)),
            (&[Long(odd), Long(i64::MAX), Float(0.5)], Err(odd.into())),
            (&[Double(0.5), Long(i64::MAX)], Err(i64::MAX.into())),
        ] {
            let mut common = CommonType::default();
            values.iter().for_each(|value| common.add(Item::Value(*value)));
            assert_eq!(common.scalar(), expected, "{values:?}");
        }
    }
}
