//! A small hot loop at the end of some programs, in one of the shapes that the JIT and the unroller treat specially.
//!
//! It is chosen after all else and uses no name from above, so the rest of a numbered program does not depend on it.

use super::Generator;
use super::types::Type;
use crate::files::DIVIDER;

impl Generator<'_> {
    pub(super) fn kernel(&mut self) {
        let library = self.text.find(DIVIDER).map(|at| self.text.split_off(at));
        self.inputs.clear();
        let start = self.text.len();
        let kernels: [fn(&mut Self); _] = [
            Self::scratch_arrays,
            Self::scratch_arrays,
            Self::changing_lengths,
            Self::changing_lengths,
            Self::limited_indices,
            Self::limited_indices,
            Self::variable_step,
            Self::triangular_nest,
            Self::bounded_draws,
            Self::floating_extremes,
            Self::short_rows,
            Self::constant_arguments,
        ];
        self.choices.pick(&kernels)(self);
        self.text.insert_str(start, &self.inputs.concat());
        self.text.extend(library);
    }

    fn lines(&mut self, text: &str) {
        text.lines().for_each(|line| self.line(line.trim_start()));
    }

    fn element_type(&mut self) -> Type {
        self.choices.pick(&[Type::Char, Type::Int, Type::Int, Type::Long, Type::Float, Type::Double])
    }

    /// Local arrays of a procedure that may call itself. They must be zero in each call, whatever the last one left.
    fn scratch_arrays(&mut self) {
        let (name, ty) = (self.new_name("scratch"), self.element_type());
        let most = self.choices.pick(&[1, 3, 8, 9, 33, 70, 130, 600, 1100]);
        let lengths = [most.to_string(), format!("1 + seed * 7 % {most}"), format!("seed * 5 % {}", most + 1)];
        let (first, second) = (self.choices.pick(&lengths), self.choices.pick(&lengths));
        let literal = format!("b := {{{ty}(1), {ty}(2), {ty}(3)}};");
        let between = self.choices.pick(&[
            "",
            "b := a;",
            "a -> b;",
            "b -> a; a := a;",
            literal.as_str(),
            "if (seed % 3 = 0) { return 0; }",
            "resize(a, length(a) / 2); resize(a, length(a) + 3);",
        ]);
        let inner = if self.chance(50) {
            format!("if (depth > 0) {{ <<{name}(seed + 1, depth - 1); }}")
        } else {
            String::new()
        };
        let (calls, depth) = (self.choices.between(2, 7), self.choices.pick(&[0, 1, 2, 2, 40]));
        let calls = self.number(Type::Int, calls);
        self.lines(&format!(
            "procedure int {name}(int seed, int depth) {{
                {ty}[{first}] a;
                {ty}[{second}] b;
                for (int i := length(a) - 1; i >= 0; i -= 1 + i / 4) {{ <<a[i]; a[i] := {ty}(seed + i + 1); }}
                {between}
                {inner}
                for (int i := length(b) - 1; i >= 0; i -= 1 + i / 2) {{ <<b[i]; b[i] := {ty}(9); }}
                return length(a) + length(b);
            }}
            for (int call := 0; call < {calls}; call++) {{ <<{name}(call, {depth}); }}"
        ));
    }

    /// An array of structs that grows and shrinks under two names, beside another that stays.
    fn changing_lengths(&mut self) {
        let [element, list, other, change] = ["Item", "list", "other", "change"].map(|stem| self.new_name(stem));
        let fields: String =
            (0..self.choices.between(0, 4)).map(|at| format!(" {} f{at};", self.element_type())).collect();
        let ty = self.element_type();
        let mut steps = String::new();
        for _ in 0..self.choices.between(2, 5) {
            let (array, amount) = (self.choices.pick(&["a", "b", &list]), self.choices.pick(&[1, 1, 1, 2, 5, 17, 300]));
            let step = match self.choices.below(8) {
                0..3 => format!(
                    "resize({array}, length({array}) + {amount}); {array}[length({array}) - 1].last := {ty}(i + 1);"
                ),
                3 if self.dares() => format!("resize({array}, length({array}) - {amount});"),
                3 | 4 => format!("if (length({array}) >= {amount}) {{ resize({array}, length({array}) - {amount}); }}"),
                5 => format!("resize({array}, {});", self.choices.pick(&[0, 0, 1, 4, 40])),
                6 => format!("resize({array}, i * {amount} % 23);"),
                _ => format!(
                    "if (length({array}) > 0) {{ <<{array}[i % length({array})]; {array}[length({array}) - 1].last := {ty}(7); }}"
                ),
            };
            let condition = self.choices.pick(&["true", "true", "i % 3 = 0", "i > 4"]);
            steps += &format!("if ({condition}) {{ {step} }}\n");
        }
        let (count, second) = (self.choices.between(3, 30), self.choices.pick(&[&list, &other]));
        let count = self.number(Type::Int, count);
        self.lines(&format!(
            "struct {element} {{{fields} {ty} last; }}
            {element}[] {list}, {other};
            procedure void {change}({element}[] a, {element}[] b, int depth) {{
                for (int i := 0; i < {count}; i++) {{
                    {steps}<<length(a), length(b);
                }}
                if (depth > 0) {{ {change}(b, a, depth - 1); }}
            }}
            {change}({list}, {second}, 1);
            for (int i := 0; i < length({list}); i += 1 + i / 8) {{ <<{list}[i].last; }}"
        ));
    }

    /// A table that is just long enough for an index that is masked, shifted or clamped, or not quite.
    fn limited_indices(&mut self) {
        let (table, ty) = (self.new_name("table"), self.choices.pick(&[Type::Int, Type::Int, Type::Long]));
        let bits = self.choices.between(0, 5);
        let highest = (1 << bits) - 1;
        let limit = if self.chance(8) { -1 } else { highest };
        let (limit, lowest) = (self.number(ty, limit), self.choices.pick(&[0, 0, 0, 0, 1, -1]));
        let index = self.choices.pick(&[
            format!("x & {limit}"),
            format!("{limit} & x"),
            format!("int(x & {limit})"),
            format!("(x & {limit}) + {lowest}"),
            format!("ushr(x, {})", i64::from(ty.bits()) - bits),
            format!("shr(x, {})", i64::from(ty.bits()) - bits),
            format!("min(max(x % 50, {lowest}), {limit})"),
            format!("max(min(x % 50, {limit}), {lowest})"),
            format!("x < {lowest} ? 0 : min(x, {limit})"),
            format!("min(x % 50, {limit})"),
        ]);
        let (length, count) = (highest + self.choices.pick(&[1, 1, 1, 1, 2, 0]), self.choices.between(1, 60));
        let (length, count) = (self.number(Type::Int, length), self.number(Type::Int, count));
        let condition = self.choices.pick(&["true", "true", "true", "i % 3 = 0"]);
        self.lines(&format!(
            "int[{length}] {table};
            for (int pass := 0; pass < 20; pass += 1 + pass) {{
                for (int i := 0; i < {count}; i++) {{
                    {ty} x := {ty}((i + pass) * 0x9E3779B97F4A7C15);
                    if ({condition}) {{ {table}[{index}] += i; }}
                }}
            }}
            <<{table};"
        ));
    }

    /// A loop whose step is a variable of either sign, and may carry its counter past the end of the `int`s.
    fn variable_step(&mut self) {
        let (marks, ty, length) = (self.new_name("marks"), self.element_type(), self.choices.between(20, 150));
        let shift = self.choices.pick(&[0, 0, 0, i64::from(i32::MAX) - length, i64::from(i32::MIN) + 1]);
        let slip = i64::from(self.chance(15));
        let [low, high] = [shift - slip, shift + length - 1 + slip].map(|bound| self.number(Type::Int, bound));
        let head = self.choices.pick(&[
            format!("int j := {low}; j <= {high}; j += step"),
            format!("int j := {low} + step; j < {high}; j += step"),
            format!("int j := {high}; j >= {low}; j -= step"),
            format!("int j := {high}; j > {low}; j += -step"),
        ]);
        let (least, shift) = (self.choices.pick(&[1, 1, 1, 2, -2]), self.number(Type::Int, shift));
        self.lines(&format!(
            "{ty}[{length}] {marks};
            for (int step := {least}; step < 60; step += 3 + abs(step)) {{
                for ({head}) {{ {marks}[j - {shift}] := {ty}({marks}[j - {shift}] + step); }}
            }}
            <<{marks};"
        ));
    }

    /// Short loops whose bounds are the counters of those around them, over a matrix that could become locals.
    fn triangular_nest(&mut self) {
        let (matrix, ty, side) = (self.new_name("matrix"), self.number_type(), self.choices.between(2, 5));
        let mut head = |counter: &str, outer: &str| {
            self.choices.pick(&[
                format!("for (int {counter} := {outer} + 1; {counter} < {side}; {counter}++)"),
                format!("for (int {counter} := 0; {counter} <= {outer}; {counter}++)"),
                format!("for (int {counter} := {side} - 1; {counter} >= {outer}; {counter}--)"),
            ])
        };
        let (outer, middle, inner) = (head("p", "0"), head("r", "p"), head("c", "r"));
        let way = self.choices.pick(&[
            "",
            "",
            "if (c = p) { continue; }",
            "if (count > 9) { break; }",
            "if (factor > 3) { count++; }",
            "if (factor > 3) { c := c * 1; continue; }",
        ]);
        let (seed, length) = (self.number(Type::Int, 5), side * side - i64::from(self.chance(8)));
        self.lines(&format!(
            "{{
                {ty}[{length}] {matrix};
                int count;
                for (int i := 0; i < {length}; i++) {{ {matrix}[i] := i * {seed} % 7; }}
                {outer} {{ {middle} {{
                    {ty} factor := {matrix}[r * {side} + p];
                    {inner} {{ {way} {matrix}[r * {side} + c] -= factor * {matrix}[p * {side} + c]; count++; }}
                }} }}
                <<count, {matrix};
            }}"
        ));
    }

    /// Finds the row with the least sum, and sorts pairs. The rows are short, and a resumed region knows how short.
    fn short_rows(&mut self) {
        let (table, ty, width) = (self.new_name("rows"), self.number_type(), self.choices.between(1, 9));
        let (length, width) = (width * 20 - i64::from(self.chance(10)), self.known(Type::Int, width.to_string()));
        let head = self.choices.pick(&[
            format!("int j := 0; j < {width}; j++"),
            format!("int j := 1; j < {width}; j += 2"),
            format!("int j := {width} - 1; j >= 0; j--"),
        ]);
        let way = self.choices.pick(&["", "", "if (sum > 9) { break; }", "if (j = i) { continue; }"]);
        let (order, term) = (self.choices.pick(&["<", ">", "<="]), self.literal(ty));
        self.lines(&format!(
            "{{
                {ty}[{length}] {table};
                {ty} best := 20;
                int at, low, high := 7;
                for (int i := 0; i < length({table}); i++) {{ {table}[i] := i * i % 11 = 4 ? {term} : i * 7 % 5; }}
                for (int i := 0; i < 20; i++) {{
                    {ty} sum;
                    for ({head}) {{ {way} sum += {table}[i * {width} + j]; }}
                    if (sum {order} best) {{ best := sum; at := i; }}
                    low += i % 5;
                    if (high {order} low) {{ int kept := low; low := high; high := kept; }}
                    <<best, at, low, high;
                }}
            }}"
        ));
    }

    /// Passes constant arrays again and again to a procedure that may change one, or hand them on.
    fn constant_arguments(&mut self) {
        let (table, name, ty) = (self.new_name("TABLE"), self.new_name("reads"), self.number_type());
        let values = [(); 3].map(|()| self.literal(ty)).join(", ");
        let change =
            self.choices.pick(&["", "", "", "a[1] += 1;", "resize(b, 4);", "if (i = 2) { b := a; b[0] := 3; }"]);
        let inner = self.choices.pick(&["a, b".into(), "b, a".into(), "a, a".into(), format!("{table}, a")]);
        let (depth, second) =
            (self.choices.pick(&["false", "i > 0"]), self.choices.pick(&[&table, "{1, 2}"]).to_owned());
        let count = self.number(Type::Int, 4);
        self.lines(&format!(
            "const {ty}[] {table} := {{{values}}};
            procedure void {name}({ty}[] a, {ty}[] b, int i) {{
                <<a[i % length(a)], b[0], length(b);
                if ({depth}) {{ {name}({inner}, i - 1); }}
                {change}
            }}
            for (int i := 0; i < {count}; i++) {{ {name}({table}, {second}, i); }}
            <<{table};"
        ));
    }

    /// Draws below bounds for which none, few or many are rejected.
    fn bounded_draws(&mut self) {
        let ty = self.choices.pick(&[Type::Int, Type::Int, Type::Long]);
        let large = 3 << (ty.bits() - 3);
        let mut bound = || {
            let bound = self.choices.pick(&[1, 6, 8, 1 << 30, large, large + 1]);
            self.number(ty, bound)
        };
        let (first, second) = (bound(), bound());
        self.lines(&format!("for (int i := 0; i < 25; i++) {{ <<random({first}), random({second}) / 4; }}"));
    }

    /// Minima and maxima of zeros, NaN and others: running ones, of two variables, and with a constant.
    fn floating_extremes(&mut self) {
        let (values, ty) = (self.new_name("values"), self.choices.pick(&[Type::Float, Type::Double]));
        let edges = ["0.0", "-0.0", "0.0", "-0.0", "1.5", "-1.5", "0.0 / 0.0", "1.0 / 0.0", "-1.0 / 0.0"];
        let mut edge = || format!("{ty}({})", self.choices.pick(&edges));
        let (list, constant) = ((0..7).map(|_| edge()).collect::<Vec<_>>().join(", "), edge());
        let (extreme, count) = (self.choices.pick(&["min", "max"]), self.known(Type::Int, "7".into()));
        self.lines(&format!(
            "{ty}[] {values} := {{{list}}};
            for (int i := 0; i < {count}; i++) {{
                {ty} x := {values}[i], running := x;
                for (int j := 0; j < {count}; j++) {{
                    running := {extreme}(running, {values}[j]);
                    <<running, {extreme}(x, {values}[j]);
                }}
                <<{extreme}(x, {constant});
            }}"
        ));
    }
}
