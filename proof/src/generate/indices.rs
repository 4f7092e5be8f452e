//! Indices: in bounds unless the program dares, and in a sweep mostly affine in its counter.

use super::Generator;
use super::literals::integer;
use super::sweeps::{Course, Reach, Sweep};
use super::types::{Shape, Type, Variable};

impl Generator<'_> {
    pub(super) fn index(&mut self, array: &Variable) -> String {
        if let Some(sweep) = self.context.sweep.clone()
            && (sweep.straight || self.chance(90))
            && let Some(index) = self.index_in_sweep(array, &sweep)
        {
            return index;
        }
        let ty = if self.chance(12) { Type::Long } else { Type::Int };
        let length = match array.shape {
            Shape::Steady(length) if self.context.in_constant || self.chance(80) => length.to_string(),
            _ => format!("length({})", array.name),
        };
        if self.dares() {
            let any = self.expression(ty, 1);
            return self.choices.pick(&[
                any.clone(),
                format!("({any} % {length})"),
                length,
                "-1".into(),
                "0x100000000".into(),
            ]);
        }
        match (array.shape, self.choices.below(10)) {
            (Shape::Steady(length), 0..=3) => integer(ty, self.choices.between(0, length - 1)),
            (Shape::Steady(length), 4..=6) => format!("({} & {})", self.expression(ty, 1), (1 << length.ilog2()) - 1),
            (_, 0..=2) => "0".to_owned(),
            (_, 3 | 4 | 7) => format!("({length} - 1)"),
            _ => format!("(ushr({}, 1) % {length})", self.expression(ty, 1)),
        }
    }

    fn index_in_sweep(&mut self, array: &Variable, sweep: &Sweep) -> Option<String> {
        match (&sweep.reach, array.shape) {
            (Reach::Planned { iterations, rows }, Shape::Steady(length)) => {
                let course = self.choices.pick(&sweep.courses);
                self.affine_index(&course, *iterations, rows.as_ref(), length, sweep)
            }
            (Reach::Within { arrays, below, above }, _) if arrays.contains(&array.name) => {
                let stray = i64::from(self.chance(sweep.straying));
                let offset = self.choices.between(-below - stray, above + stray);
                Some(self.plus(sweep.courses[0].name.clone(), sweep.courses[0].ty, offset))
            }
            _ => None,
        }
    }

    /// `counter * stride + offset`, placed so that it touches an end of the array or, if it strays, goes past one.
    fn affine_index(
        &mut self,
        course: &Course,
        iterations: i64,
        rows: Option<&(String, i64)>,
        length: i64,
        sweep: &Sweep,
    ) -> Option<String> {
        let last_iteration = (iterations - 1).max(0);
        let span_of = |stride: i64| (stride * course.step).abs() * last_iteration;
        let mut stride = if sweep.unit_strides {
            i64::from(self.chance(93))
        } else {
            self.choices.pick(&[1, 1, 1, -1, -1, 2, 3, -2, 0, 4])
        };
        let strays = self.chance(sweep.straying);
        if span_of(stride) >= length && !strays {
            stride = [stride.signum(), 0].into_iter().find(|stride| span_of(*stride) < length)?;
        }
        let (span, rising) = (span_of(stride), stride * course.step >= 0);
        let mut slack = (length - 1 - span).max(0);
        let row = rows.filter(|_| self.chance(70)).map(|(name, rows)| {
            let width = (slack / (rows - 1)).min(span + 1);
            slack -= width * (rows - 1);
            format!("({name} * {})", self.number(Type::Int, width))
        });

        // The least index of all iterations, and what it would be without an offset.
        let plain = course.start.wrapping_mul(stride).wrapping_sub(if rising { 0 } else { span });
        let lowest = if strays {
            let far = self.choices.between(1, span + 1);
            self.choices.pick(&[-1, slack + 1, slack + 1, -far, slack + far, slack + (1 << 32)])
        } else {
            let (near, any) = (plain.wrapping_add(self.choices.between(-4, 4)), self.choices.between(0, slack));
            let wanted = self.choices.pick(&[
                plain,
                plain,
                plain,
                plain.wrapping_sub(1),
                plain.wrapping_add(1),
                near,
                any,
                slack,
            ]);
            wanted.clamp(0, slack)
        };
        let offset = lowest.wrapping_sub(plain);

        // The same index by arithmetic of the other width, or by a product that wraps.
        let (mut counter, mut ty) = (course.name.clone(), course.ty);
        if !sweep.unit_strides && self.chance(20) {
            ty = if ty == Type::Int { Type::Long } else { Type::Int };
            counter = format!("{ty}({counter})");
        }
        let (stride, offset) = match !sweep.unit_strides && self.chance(8) {
            true => {
                let huge = 1i64 << (ty.bits() - 1 - course.step.trailing_zeros().saturating_sub(1));
                (stride.wrapping_add(huge), offset.wrapping_sub(course.start.wrapping_mul(huge)))
            }
            false => (stride, offset),
        };
        let index = match (stride, self.choices.below(4)) {
            (1, _) if sweep.unit_strides || self.chance(85) => self.plus(counter, ty, offset),
            (-1, 0..=2) => format!("({} - {counter})", self.number(ty, offset)),
            (0, 0..=2) => self.number(ty, offset),
            (2 | 4, 0) => self.plus(format!("shl({counter}, {})", stride / 2), ty, offset),
            (2, 1) => self.plus(format!("({counter} + {counter})"), ty, offset),
            (_, 2) => {
                let shift = self.choices.between(-2, 2);
                let product = format!("({} * {})", self.number(ty, stride), self.plus(counter, ty, shift));
                self.plus(product, ty, offset.wrapping_sub(shift.wrapping_mul(stride)))
            }
            _ => {
                let product = format!("({counter} * {})", self.number(ty, stride));
                self.plus(product, ty, offset)
            }
        };
        Some(row.map_or(index.clone(), |row| format!("({row} + {index})")))
    }

    pub(super) fn plus(&mut self, value: String, ty: Type, offset: i64) -> String {
        match self.choices.below(10) {
            0..=8 if offset == 0 => value,
            0..=7 if offset < 0 => format!("({value} - {})", self.number(ty, offset.wrapping_neg())),
            0 | 1 => format!("({} + {value})", self.number(ty, offset)),
            _ => format!("({value} + {})", self.number(ty, offset)),
        }
    }
}
