//! Shapes of code that people write and optimisers look for, which chance alone would seldom make.

use super::Generator;
use super::literals::integer;
use super::types::{Role, Shape, Type, Variable};

impl Generator<'_> {
    pub(super) fn idiom(&mut self) {
        let idioms: [fn(&mut Self); _] = [
            Self::insertion,
            Self::search,
            Self::recurrence,
            Self::recurrence,
            Self::small_array,
            Self::root_against_constant,
            Self::exact_division,
            Self::invariant_call,
            Self::dispatch,
            Self::moving_bytes,
            Self::stack,
        ];
        let idiom = self.choices.pick(&idioms);
        self.braces("", idiom);
    }

    /// An array of numbers with at least three elements, and how many it is sure to have.
    fn numbers(&mut self) -> (Variable, i64) {
        loop {
            let fits = |it: &Variable| {
                it.role == Role::Plain && it.ty.is_arithmetic() && matches!(it.shape, Shape::Steady(3..))
            };
            if let Some(array @ Variable { shape: Shape::Steady(length), .. }) = self.variable(|_, it| fits(it)) {
                return (array, length);
            }
            let (ty, length) = (self.number_type(), self.choices.between(3, 20));
            self.declare_steady_array(ty, length);
        }
    }

    fn local(&mut self, stem: &str, ty: Type, value: &str, role: Role) -> String {
        let name = self.new_name(stem);
        self.line(format!("{ty} {name} := {value};"));
        self.add_variable(&name, ty, Shape::Single, role);
        name
    }

    fn counting(&mut self, from: i64, to: i64, body: impl FnOnce(&mut Self, &str)) {
        let (counter, bound) = (self.new_name("i"), self.number(Type::Int, to));
        self.braces(format!("for (int {counter} := {from}; {counter} < {bound}; {counter}++)"), |generator| {
            generator.add_variable(&counter, Type::Int, Shape::Single, Role::Fixed);
            (generator.context.in_loop, generator.context.may_continue) = (true, true);
            body(generator, &counter);
        });
    }

    /// Now and then, something that may change what the loop has at hand.
    fn disturbance(&mut self) {
        if self.chance(30) {
            self.context.may_continue = false;
            self.statement(0);
        }
    }

    /// A chain of `else if` on one value. Its constants may repeat, and a further condition leads into its middle.
    fn dispatch(&mut self) {
        let ty = self.choices.pick(&[Type::Int, Type::Int, Type::Long]);
        let (least, gap) = (self.choices.pick(&[0, 0, 1, -4, 2_147_483_640]), self.choices.pick(&[1, 1, 1, 3, -1000]));
        let case = move |number: i64| i64::from((least + number * gap) as i32);
        self.counting(0, 14, |generator, counter| {
            let value = format!("({} + (({counter} - 1) * {}))", integer(Type::Int, least), integer(Type::Int, gap));
            let code = generator.local("code", ty, &value, Role::Fixed);
            for link in 0..generator.choices.between(5, 12) {
                let number = if generator.chance(85) { link } else { generator.choices.between(0, 12) };
                let further = match generator.chance(5) {
                    true => format!(" && {}", generator.expression(Type::Bool, 1)),
                    false => String::new(),
                };
                let opening = if link == 0 { "if" } else { "} else if" };
                generator.line(format!("{opening} (({code} = {}){further}) {{", integer(ty, case(number))));
                generator.body(|generator| {
                    generator.line(format!("<<{link};"));
                    generator.disturbance();
                });
            }
            generator.line("}");
        });
    }

    /// Fills or copies bytes, upward or downward, perhaps within one array.
    fn moving_bytes(&mut self) {
        let (length, target) = (self.choices.between(60, 130), self.new_name("bytes"));
        let source = if self.chance(60) { target.clone() } else { self.new_name("bytes") };
        for array in [&target, &source].into_iter().take(if source == target { 1 } else { 2 }) {
            self.line(format!("char[{length}] {array};"));
            let first = self.choices.between(0, 200);
            self.counting(0, length, |generator, at| generator.line(format!("{array}[{at}] := char({at} + {first});")));
        }
        let (at, shift) = (self.new_name("i"), self.choices.between(-18, 18));
        let (from, to) = ((-shift).max(0), length - shift.max(0) - self.choices.between(-1, 9));
        let value = match self.choices.below(5) {
            0 => self.expression(Type::Char, 0),
            1 => format!("{source}[{}]", self.choices.between(0, length - 1)),
            _ => format!("{source}[{}]", self.plus(at.clone(), Type::Int, shift)),
        };
        let head = match self.chance(50) {
            true => format!("for (int {at} := {from}; {at} < {to}; {at}++)"),
            false => format!("for (int {at} := {to} - 1; {at} >= {from}; {at}--)"),
        };
        self.braces(head, |generator| generator.line(format!("{target}[{at}] := {value};")));
        self.line(format!("<<{target};"));
    }

    /// An array that grows and shrinks by a few elements, which must come back as zeros.
    fn stack(&mut self) {
        let (ty, stack, iterations) = (self.number_type(), self.new_name("stack"), self.choices.between(5, 90));
        let start = if self.chance(50) { self.array_literal(ty, 3) } else { format!("{{{}}}", self.literal(ty)) };
        self.line(format!("{ty}[] {stack} := {start};"));
        self.counting(0, iterations, |generator, counter| {
            let (period, growth) = (generator.choices.between(2, 6), generator.choices.pick(&[1, 1, 1, 2, 4, 15, 16]));
            let drop = generator.choices.pick(&[0, 1, 2, 3, 40]);
            generator.braces(format!("if (({counter} % {period}) = 0)"), |generator| {
                generator.line(format!("resize({stack}, max(length({stack}) - {drop}, 0));"));
            });
            generator.line(format!("resize({stack}, length({stack}) + {growth});"));
            generator.line(format!("{stack}[length({stack}) - 1] += {ty}({counter} + 1);"));
            generator.disturbance();
        });
        self.line(format!("<<{stack};"));
    }

    fn insertion(&mut self) {
        let (Variable { name: array, ty, .. }, length) = self.numbers();
        self.counting(1, length.min(12), |generator, counter| {
            let key = generator.local("key", ty, &format!("{array}[{counter}]"), Role::Plain);
            let at = generator.local("at", Type::Int, counter, Role::Fixed);
            let guard = if generator.dares() { String::new() } else { format!("({at} > 0) && ") };
            let order = generator.choices.pick(&[">", "<", ">="]);
            generator.braces(format!("while ({guard}({array}[{at} - 1] {order} {key}))"), |generator| {
                generator.line(format!("{array}[{at}] := {array}[{at} - 1];"));
                generator.disturbance();
                generator.line(format!("{at}--;"));
            });
            generator.line(format!("{array}[{at}] := {key};"));
        });
        self.line(format!("<<{array};"));
    }

    fn search(&mut self) {
        let (Variable { name: array, ty, .. }, length) = self.numbers();
        let (wanted, at) = (self.expression(ty, 0), self.local("at", Type::Int, "0", Role::Fixed));
        let sum = self.local("sum", ty, "0", Role::Plain);
        let guard = if self.chance(25) { String::new() } else { format!("({at} < {length}) && ") };
        let order = self.choices.pick(&["#", "#", "<", ">"]);
        self.braces(format!("while ({guard}({array}[{at}] {order} {wanted}))"), |generator| {
            generator.context.in_loop = true;
            generator.disturbance();
            generator.line(format!("{sum} += {array}[{at}];"));
            generator.line(format!("{at}++;"));
        });
        self.line(format!("<<{at}, {sum};"));
    }

    /// Each iteration reads what an earlier one read or wrote, through the same array or one that may be the same.
    fn recurrence(&mut self) {
        let ((target, target_length), (source, source_length)) = (self.numbers(), self.numbers());
        self.counting(2, target_length.min(source_length).min(30), |generator, counter| {
            let element = |generator: &mut Self, array: &Variable| {
                let index = generator.choices.pick(&["@", "@", "@ - 1", "@ - 1", "@ - 2", "1", "2"]);
                format!("{}[{}]", array.name, index.replace('@', counter))
            };
            generator.repeat(1, 3, |generator| {
                let (written, read) =
                    generator.choices.pick(&[(&target, &source), (&target, &target), (&source, &target)]);
                let (place, left, right) =
                    (element(generator, written), element(generator, written), element(generator, read));
                let (assignment, operator) =
                    (generator.choices.pick(&[":=", ":=", "+="]), generator.choices.pick(&["+", "-", "*"]));
                let store = format!("{place} {assignment} ({left} {operator} {}({right}));", written.ty);
                if generator.chance(20) {
                    let condition = generator.expression(Type::Bool, 1);
                    generator.braces(format!("if ({condition})"), |generator| generator.line(store));
                } else {
                    generator.line(store);
                }
                generator.disturbance();
            });
        });
        self.line(format!("<<{}, {};", target.name, source.name));
    }

    /// An array that could live in registers, unless an index or a length gives it away.
    fn small_array(&mut self) {
        let (array, ty) = (self.new_name("small"), self.any_type());
        let mut length = self.choices.between(1, 4);
        self.counting(0, 3, |generator, _| {
            generator.line(format!("{ty}[{length}] {array};"));
            generator.repeat(2, 6, |generator| {
                let last = length - i64::from(generator.chance(96));
                let index = generator.choices.between(0, last);
                let line = match generator.choices.below(8) {
                    0 | 1 => {
                        length = generator.choices.between(1, 5);
                        format!("resize({array}, {length});")
                    }
                    2 => format!("<<{array}[{index}], length({array});"),
                    3 => {
                        length = generator.choices.between(1, 3);
                        format!("{array} := {};", generator.computed_array(ty, length))
                    }
                    _ => format!("{array}[{index}] := {};", generator.value_for(ty, 1)),
                };
                if generator.chance(15) {
                    let condition = generator.expression(Type::Bool, 1);
                    generator.braces(format!("if ({condition})"), |generator| generator.line(line));
                } else {
                    generator.line(line);
                }
            });
            (0..length).for_each(|index| generator.line(format!("<<{array}[{index}];")));
        });
    }

    /// The root's argument goes through the neighbours of the constant's square.
    fn root_against_constant(&mut self) {
        let ty = self.choices.pick(&[Type::Float, Type::Double]);
        let (limit, other) = (self.literal(ty), self.expression(ty, 0));
        let hidden = self.known(ty, limit.clone());
        self.counting(-3, 4, |generator, counter| {
            let near = |of: &str| format!("fromBits(toBits({of}) + {counter})");
            let side = generator.local("side", ty, &near(&hidden), Role::Fixed);
            let argument = generator.choices.pick(&[
                near(&format!("{hidden} * {hidden}")),
                format!("(({side} * {side}) + ({other} * {other}))"),
                format!("({side} * {side})"),
                format!("({side} * {other})"),
            ]);
            let order = generator.choices.pick(&["<", "<=", ">", ">="]);
            generator.line(format!("<<(sqrt({argument}) {order} {limit}), ({limit} {order} sqrt({argument}));"));
        });
    }

    /// A quotient that a test has shown to be exact, or only seems to have.
    fn exact_division(&mut self) {
        let (ty, tested) = (self.choices.pick(&[Type::Int, Type::Long]), self.choices.pick(&[2, 2, 4, 8, -4, 3]));
        let centre = self.choices.pick(&[0, 0, 0, 1 << (ty.bits() - 1)]);
        let centre = self.known(ty, integer(ty, centre));
        self.counting(-9, 9, |generator, counter| {
            let value = generator.local("v", ty, &format!("{centre} + {counter}"), Role::Plain);
            let test = generator.choices.pick(&["= 0", "= 0", "# 0", "= 1", "> 0"]);
            generator.line(format!("if (({value} % {tested}) {test}) {{"));
            for closing in ["} else {", "}"] {
                generator.body(|generator| {
                    generator.disturbance();
                    let divisor = generator.choices.pick(&[tested, tested, 2, 2 * tested, -tested]);
                    generator.line(format!("<<({value} / {divisor}), ({value} % {divisor});"));
                });
                generator.line(closing);
            }
        });
    }

    fn invariant_call(&mut self) {
        let ty = self.choices.pick(&[Type::Float, Type::Double]);
        let (start, function) = (self.expression(ty, 0), self.choices.pick(&["exp", "log", "sqrt", "sqrt"]));
        let (argument, sum) = (self.local("x", ty, &start, Role::Plain), self.local("sum", ty, "0", Role::Plain));
        self.counting(0, 4, |generator, counter| {
            generator.line(format!("{sum} += ({function}({argument}) * {counter});"));
            generator.disturbance();
        });
        self.line(format!("<<{sum}, {function}({argument});"));
    }

    /// A procedure that calls itself twice, after base cases that may have effects.
    pub(super) fn tree_recursion(&mut self) {
        let (name, ty) = (self.new_name("tree"), self.number_type());
        self.braces(format!("procedure {ty} {name}(int height)"), |generator| {
            generator.context.result = Some(ty);
            generator.add_variable("height", Type::Int, Shape::Single, Role::Fixed);
            if generator.chance(20) {
                generator.statement(0);
            }
            for test in &["height = 3", "height < 2"][generator.choices.pick(&[0, 1, 1, 1])..] {
                generator.braces(format!("if ({test})"), |generator| {
                    generator.repeat(0, 1, |generator| generator.statement(0));
                    generator.leave();
                });
            }
            generator.disturbance();
            let operator = generator.choices.pick(&["+", "+", "-", "*"]);
            generator.line(format!("return ({name}(height - 1) {operator} {name}(height - 2));"));
        });
        let height = self.choices.between(0, 8);
        let height = self.number(Type::Int, height);
        self.line(format!("<<{name}({height});"));
    }
}
