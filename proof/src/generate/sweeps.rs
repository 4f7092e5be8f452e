//! Sweeps: counted loops over arrays, planned so that the generator knows which elements each iteration touches.

use super::Generator;
use super::literals::integer;
use super::types::{Role, Shape, Type};

/// A counted loop whose body is being written.
#[derive(Clone)]
pub(super) struct Sweep {
    /// The counter, and perhaps another variable that advances with it.
    pub courses: Vec<Course>,
    pub reach: Reach,
    /// The variable that holds the bound, if one does.
    pub bound: Option<String>,
    /// Whether the body has no calls and only affine indices.
    pub straight: bool,
    pub mixes_types: bool,
    pub unit_strides: bool,
    /// How many in a hundred indices go out of bounds at some iteration.
    pub straying: u64,
}

/// The values that a variable takes, iteration by iteration.
#[derive(Clone)]
pub(super) struct Course {
    pub name: String,
    pub ty: Type,
    pub start: i64,
    pub step: i64,
}

impl Course {
    pub fn at(&self, iteration_number: i64) -> i64 {
        self.start.wrapping_add(iteration_number * self.step)
    }
}

/// What is known of how far a sweep goes.
#[derive(Clone)]
pub(super) enum Reach {
    /// So many iterations, perhaps for each of so many rows, which a variable counts from 0.
    Planned { iterations: i64, rows: Option<(String, i64)> },
    /// The counter keeps so far from the start and from the end of these arrays.
    Within { arrays: Vec<String>, below: i64, above: i64 },
}

/// The first value of a loop's counter, and its condition.
struct Head {
    start: String,
    condition: String,
}

impl Generator<'_> {
    pub(super) fn sweep(&mut self, depth: u32) {
        let (start, inputs) = (self.text.len(), self.inputs.len());
        let accumulators = self.declare_accumulators();
        let array = self.variable(|_, variable| variable.is_array());
        self.scope(|generator| match array.map(|array| (array.shape, array.name)) {
            Some((Shape::Steady(length), _)) if !generator.habits.bare && generator.chance(25) => {
                generator.sweep_rows(length, depth)
            }
            Some((Shape::Steady(length), _)) if generator.chance(85) => generator.planned_sweep(length, None, depth),
            Some((_, name)) => generator.sweep_whole_arrays(name, depth),
            None => generator.planned_sweep(generator.length, None, depth),
        });
        if self.context.depth > 0 && !accumulators.is_empty() {
            self.line(format!("<<{};", accumulators.join(", ")));
        }
        // Locals are kept in registers, where globals that a procedure sees are not.
        if self.chance(60) {
            let declarations = self.inputs.split_off(inputs).concat();
            self.text.insert_str(start, &declarations);
        }
    }

    fn sweep_rows(&mut self, length: i64, depth: u32) {
        let (row, rows) = (self.new_name("row"), self.choices.between(2, 4));
        let bound = self.number(Type::Int, rows);
        self.braces(format!("for (int {row} := 0; {row} < {bound}; {row}++)"), |generator| {
            generator.add_variable(&row, Type::Int, Shape::Single, Role::Fixed);
            (generator.context.in_loop, generator.context.may_continue) = (true, true);
            generator.scope(|generator| generator.planned_sweep(length / rows, Some((row.clone(), rows)), depth));
            if generator.chance(25) {
                generator.statement(0);
            }
        });
    }

    fn new_sweep(&mut self, step: i64, start: i64, ty: Type, reach: Reach) -> Sweep {
        Sweep {
            courses: vec![Course { name: self.new_name("i"), ty, start, step }],
            reach,
            bound: None,
            straight: self.habits.textbook || self.chance(55),
            mixes_types: self.chance(35),
            unit_strides: self.habits.textbook || self.chance(45),
            straying: if self.chance(if self.habits.bare { 10 } else { 25 }) { 35 } else { 0 },
        }
    }

    fn counter_type(&mut self) -> Type {
        if self.chance(20) { Type::Long } else { Type::Int }
    }

    fn sweep_whole_arrays(&mut self, first: String, depth: u32) {
        let mut length = format!("length({first})");
        let mut arrays = vec![first];
        if let Some(second) = self.variable(|_, variable| variable.is_array() && variable.name != arrays[0]) {
            if self.chance(80) {
                length = format!("min({length}, length({}))", second.name);
            }
            arrays.push(second.name);
        }
        let [below, above] = [(); 2].map(|()| self.choices.pick(&[0, 0, 0, 1, 1, 4]));
        let (ty, step) = (self.counter_type(), self.choices.pick(&[1, 1, 1, 1, -1, 2, -3]));
        let sweep = self.new_sweep(step, below, ty, Reach::Within { arrays, below, above });
        let counter = &sweep.courses[0].name;
        let head = if step > 0 {
            let condition = match self.chance(25) {
                true => format!("{} < {length}", self.plus(counter.clone(), ty, above)),
                false => format!("{counter} < {}", self.plus(length, Type::Int, -above)),
            };
            Head { start: below.to_string(), condition }
        } else {
            Head { start: format!("({length} - {})", above + 1), condition: format!("{counter} >= {below}") }
        };
        self.write_sweep(sweep, head, None, depth);
    }

    fn planned_sweep(&mut self, length: i64, rows: Option<(String, i64)>, depth: u32) {
        let ty = self.counter_type();
        let step: i64 = self.choices.weighted(&[
            (if self.habits.textbook { 1000 } else { 40 }, 1),
            (if self.habits.textbook { 300 } else { 18 }, -1),
            (6, 2),
            (4, -2),
            (4, 3),
            (2, -3),
            (2, 4),
            (2, 7),
        ]);
        let margin = self.choices.pick(&[0, 0, 0, 1, 1, 2, 4]);
        let most = ((length - margin + step.abs() - 1) / step.abs()).max(0);
        let some = self.choices.between(0, most);
        let iterations =
            self.choices.weighted(&[(if self.habits.bare { 500 } else { 75 }, most), (10, most / 2), (15, some)]);

        let greatest = i64::MAX >> (64 - ty.bits());
        let (ahead, behind) = if step > 0 { (greatest, !greatest) } else { (!greatest, greatest) };
        let start = match self.choices.below(20) {
            // The last iteration, or the step after it, meets the end of the type.
            0 | 1 => {
                ahead
                    - (iterations - self.choices.between(0, 1)).max(0) * step
                    - self.choices.between(0, 2) * step.signum()
            }
            2 => behind + self.choices.between(0, 2) * step.signum(),
            3 => self.choices.between(-length, length),
            4 if ty == Type::Long => self.choices.pick(&[1 << 31, -(1 << 31), 1 << 32]) - iterations / 2 * step,
            _ if step > 0 => self.choices.between(0, margin),
            _ => length - 1 - self.choices.between(0, margin),
        };
        let mut sweep = self.new_sweep(step, start, ty, Reach::Planned { iterations, rows });
        if self.chance(15) {
            let (ty, step) = (self.counter_type(), self.choices.pick(&[1, 1, -1, 2]));
            let start = if step > 0 { 0 } else { length - 1 };
            sweep.courses.push(Course { name: self.new_name("j"), ty, start, step });
        }

        // The bound lies past the planned iterations, which only a `break` or a trap keeps the loop to.
        let beyond =
            if !self.habits.textbook && self.chance(15) { self.choices.pick(&[1, 5, 1 << 20, 1 << 62]) } else { 0 };
        let end = i128::from(start) + i128::from(iterations + beyond) * i128::from(step);
        let head = Head { start: self.number(ty, start), condition: self.sweep_condition(&mut sweep, end, greatest) };
        let wraps = !(i128::from(!greatest)..=greatest.into()).contains(&end);
        let stop = ((beyond > 0 || wraps) && self.chance(80))
            .then_some(iterations + self.choices.between(-1, 0) * i64::from(iterations > 0));
        self.write_sweep(sweep, head, stop, depth);
    }

    /// A condition that first fails when the counter is `end`, if that is a value of its type.
    fn sweep_condition(&mut self, sweep: &mut Sweep, end: i128, greatest: i64) -> String {
        let Course { name, ty, step, .. } = sweep.courses[0].clone();
        let short = self.choices.between(0, step.abs() - 1) * step.signum();
        let [strict, loose, swapped, negated] = if step > 0 { ["<", "<=", ">", ">="] } else { [">", ">=", "<", "<="] };
        let form = if self.habits.textbook && self.chance(60) { 19 } else { self.choices.below(20) };
        let bound = match form {
            0..=3 => end - i128::from(short + step.signum()),
            4 | 5 => end,
            _ => end - i128::from(short),
        };
        let bound = bound.clamp((!greatest).into(), greatest.into()) as i64;
        let bound_type = if form == 6 { Type::Long } else { ty };
        let array = self.variable(|_, it| matches!(it.shape, Shape::Steady(length) if length.abs_diff(bound) < 4));
        let bound = match (self.choices.below(10), array.map(|array| (array.shape, array.name))) {
            (0..=2, Some((Shape::Steady(length), name))) => {
                self.plus(format!("length({name})"), Type::Int, bound - length)
            }
            (0..=5, _) => sweep.bound.insert(self.known(bound_type, integer(bound_type, bound))).clone(),
            _ => integer(bound_type, bound),
        };
        match form {
            0..=3 => format!("{name} {loose} {bound}"),
            4 | 5 => format!("{name} # {bound}"),
            7 | 8 => format!("{bound} {swapped} {name}"),
            9 => format!("!({name} {negated} {bound})"),
            10 => format!("({name} - {bound}) {strict} 0"),
            11 => format!("({name} + {}) {loose} {bound}", step.signum()),
            _ => format!("{name} {strict} {bound}"),
        }
    }

    fn advance(&mut self, course: &Course) -> String {
        let Course { name, ty, step, .. } = course;
        match (*step, self.choices.below(10)) {
            (1, 0..=7) => format!("{name}++"),
            (-1, 0..=7) => format!("{name}--"),
            (..=-1, 0..=4) => format!("{name} -= {}", integer(*ty, -step)),
            (_, 8) => format!("{name} := {} + {name}", integer(*ty, *step)),
            (_, 9) => format!("{name} += {}", self.number(*ty, *step)),
            _ => format!("{name} += {}", integer(*ty, *step)),
        }
    }

    /// Writes the loop in one of the ways that people do. It is left by `break` at the iteration `stop`.
    fn write_sweep(&mut self, mut sweep: Sweep, head: Head, stop: Option<i64>, depth: u32) {
        let (Head { start, condition }, courses) = (head, sweep.courses.clone());
        let (Course { name, ty, .. }, advance) = (&courses[0], self.advance(&courses[0]));
        for other in &courses[1..] {
            let start = self.number(other.ty, other.start);
            self.line(format!("{} {} := {start};", other.ty, other.name));
        }
        courses.iter().for_each(|course| self.add_variable(&course.name, course.ty, Shape::Single, Role::Fixed));

        let form = self.choices.below(20);
        let outlives = form < 9;
        if outlives {
            self.line(format!("{ty} {name} := {start};"));
        }
        let advances_first = form == 0 && matches!(sweep.reach, Reach::Planned { .. });
        if advances_first {
            sweep.courses[0].start = courses[0].at(1);
        }
        let head = match form {
            0..=4 => format!("while ({condition})"),
            5 => "while (true)".to_owned(),
            6..=8 => format!("for (; {condition}; {advance})"),
            _ => format!("for ({ty} {name} := {start}; {condition}; {advance})"),
        };
        self.braces(head, |generator| {
            let context = &mut generator.context;
            (context.in_loop, context.may_continue) = (true, (form > 5 || advances_first) && courses.len() == 1);
            if advances_first {
                generator.line(format!("{advance};"));
            }
            if let Some(iteration_number) = stop {
                let last = generator.number(*ty, sweep.courses[0].at(iteration_number));
                generator.braces(format!("if ({name} = {last})"), |generator| generator.line("break;"));
            }
            generator.scope(|generator| generator.sweep_body(sweep, depth));
            for other in &courses[1..] {
                let advance = generator.advance(other);
                generator.line(format!("{advance};"));
            }
            if form <= 5 && !advances_first {
                generator.line(format!("{advance};"));
            }
            if form == 5 {
                generator.braces(format!("if (!({condition}))"), |generator| generator.line("break;"));
            }
        });
        for course in &courses[usize::from(!outlives)..] {
            if self.chance(70) {
                self.line(format!("<<{};", course.name));
            }
        }
    }
}
