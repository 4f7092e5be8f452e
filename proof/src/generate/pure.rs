//! Writes split programs that change no array after their set-up, as WebAssembly's lanes need them. Their microtasks part
//! ways in branches, loops and calls, and use every operation on every type.

use std::fmt::Write;

use crate::Choices;

const TYPES: [&str; 4] = ["int", "long", "float", "double"];
const PROCEDURES: usize = 3;

struct Generator<'a> {
    choices: Choices<'a>,
    text: String,
    /// The variables in scope, with their types' numbers.
    variables: Vec<(String, usize)>,
    /// The result types of the procedures so far.
    procedures: Vec<usize>,
    /// That of the procedure that is being written.
    result: Option<usize>,
    has_tables: bool,
    loops: u32,
    names: u32,
}

pub(crate) fn program(mut choices: Choices<'_>) -> String {
    let has_tables = choices.chance(70);
    let (text, variables, procedures) = (String::new(), Vec::new(), Vec::new());
    let mut generator =
        Generator { choices, text, variables, procedures, result: None, has_tables, loops: 0, names: 0 };
    generator.line("const char[] letters := \"abcdefgh\";");
    if has_tables {
        let input = ">>int[] sizedInts := {1, 2, 3, 4, 5, 6, 7, 8};";
        let table = "double[8] halves;\nfor (int i := 0; i < 80; i++) {\nhalves[i & 7] += i / 2.0;\nbase += i;\n}";
        // An input that comes last is bound after the set-up.
        let order = generator.choices.pick(&[[input, table], [table, input]]);
        generator.line(&format!("int base := 3;\n{}", order.join("\n")));
        generator.variables.push(("base".into(), 0));
    }
    generator.line("long own := (rangeLowerBoundL * 0x9E3779B97F4A7C15);");
    generator.variables.push(("own".into(), 1));
    (0..TYPES.len()).for_each(|ty| generator.declare(ty));
    (0..generator.choices.below(PROCEDURES as u64 + 1)).for_each(|_| generator.procedure());
    (0..generator.choices.between(2, 7)).for_each(|_| generator.statement(3));
    generator.variables.clone().iter().for_each(|(name, _)| generator.line(&format!("<<{name};")));
    generator.text
}

impl Generator<'_> {
    fn line(&mut self, line: &str) {
        writeln!(self.text, "{line}").expect("a text takes all");
    }

    fn name(&mut self, start: &str) -> String {
        self.names += 1;
        format!("{start}{}", self.names)
    }

    fn any_type(&mut self) -> usize {
        self.choices.below(TYPES.len() as u64) as usize
    }

    fn declare(&mut self, ty: usize) {
        let (name, value) = (self.name("v"), self.expression(ty, 2));
        self.line(&format!("{} {name} := {value};", TYPES[ty]));
        self.variables.push((name, ty));
    }

    fn procedure(&mut self) {
        let (result, outer) = (self.any_type(), self.variables.len());
        self.line(&format!("procedure {} f{}(int p, double q) {{", TYPES[result], self.procedures.len()));
        self.variables.extend([("p".into(), 0), ("q".into(), 3)]);
        self.result = Some(result);
        (0..self.choices.between(1, 4)).for_each(|_| self.statement(2));
        let value = self.expression(result, 2);
        self.line(&format!("return {value};\n}}"));
        self.variables.truncate(outer);
        self.procedures.extend(self.result.take());
    }

    fn block(&mut self, depth: u32) {
        let outer = self.variables.len();
        (0..self.choices.between(1, 3)).for_each(|_| self.statement(depth));
        self.variables.truncate(outer);
    }

    fn statement(&mut self, depth: u32) {
        let ty = self.any_type();
        let line = match self.choices.below(if depth == 0 { 7 } else { 12 }) {
            0 => return self.declare(ty),
            1 => format!("<<{};", self.expression(ty, 2)),
            2 if self.choices.chance(30) => format!("<<{};\n<<char({});", self.condition(1), self.expression(0, 1)),
            2 if self.choices.chance(5) => format!("assert((own & 255) # 7 || {});", self.condition(1)),
            3 if self.loops > 0 => {
                format!("if ({}) {{\n{};\n}}", self.condition(1), self.choices.pick(&["break", "continue"]))
            }
            4 if let Some(ty) = self.result => {
                format!("if ({}) {{\nreturn {};\n}}", self.condition(1), self.expression(ty, 1))
            }
            2..=6 => {
                let (name, ty) = self.choices.pick(&self.variables);
                format!("{name} := {};", self.expression(ty, 3))
            }
            7..=9 => {
                let condition = self.condition(2);
                self.line(&format!("if ({condition}) {{"));
                self.block(depth - 1);
                if self.choices.chance(50) {
                    self.line("} else {");
                    self.block(depth - 1);
                }
                "}".into()
            }
            _ => {
                let (counter, limit) = (self.name("i"), self.name("n"));
                let (turns, seen) = (self.expression(0, 1), self.name("v"));
                self.line(&format!(
                    "int {limit} := ({turns} & 3);\nfor (int {counter} := 0; {counter} < {limit}; {counter}++) {{"
                ));
                self.line(&format!("int {seen} := {counter};"));
                self.variables.push((seen, 0));
                self.loops += 1;
                self.block(depth - 1);
                self.loops -= 1;
                self.variables.pop();
                "}".into()
            }
        };
        self.line(&line);
    }

    fn condition(&mut self, depth: u32) -> String {
        let ty = self.any_type();
        match self.choices.below(if depth == 0 { 3 } else { 5 }) {
            0 => format!("((ushr(own, {}) & 1) = 0)", self.choices.below(64)),
            1 | 2 => {
                let relation = self.choices.pick(&["=", "#", "<", "<=", ">", ">="]);
                format!("({} {relation} {})", self.expression(ty, depth), self.expression(ty, depth))
            }
            3 => format!("(!{})", self.condition(depth - 1)),
            _ => format!(
                "({} {} {})",
                self.condition(depth - 1),
                self.choices.pick(&["&&", "||"]),
                self.condition(depth - 1)
            ),
        }
    }

    fn leaf(&mut self, ty: usize) -> String {
        let suitable: Vec<_> = self.variables.iter().filter(|(_, own)| *own == ty).cloned().collect();
        match (self.choices.below(10), self.choices.among(&suitable)) {
            (0..=5, Some((name, _))) => name,
            (6 | 7, _) if ty < 2 => format!("{}(0x{:016X}L)", TYPES[ty], self.choices.integer(32 << ty)),
            (6 | 7, _) if ty == 2 => format!("fromBits(0x{:08X})", (self.choices.floating(false, 20) as f32).to_bits()),
            (6 | 7, _) => format!("fromBits(0x{:016X}L)", self.choices.floating(true, 20).to_bits()),
            (8, _) if self.choices.chance(30) => format!("random({})", TYPES[ty]),
            _ => format!("{}(shr(own, {}))", TYPES[ty], self.choices.below(64)),
        }
    }

    fn expression(&mut self, ty: usize, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(ty) };
        let (name, is_whole) = (TYPES[ty], ty < 2);
        let [a, b] = [(); 2].map(|()| self.expression(ty, depth));
        // Now and then a divisor is zero, or an index out of bounds.
        let is_rash = self.choices.chance(2);
        match self.choices.below(14) {
            0..=2 => format!("({a} {} {b})", self.choices.pick(&["+", "-", "*"])),
            3 => format!("{}({a}, {b})", self.choices.pick(&["min", "max"])),
            4 => format!("{}({a})", self.choices.pick(&["abs", "-"])),
            5 => format!("({} ? {a} : {b})", self.condition(depth)),
            6 => {
                let from = self.any_type();
                format!("{name}({})", self.expression(from, depth))
            }
            7 => {
                let (index_type, bound) = (self.choices.below(2) as usize, if is_rash { 15 } else { 7 });
                let table =
                    if self.has_tables { self.choices.pick(&["letters", "sizedInts", "halves"]) } else { "letters" };
                format!(
                    "{name}({table}[({} + {}(own)) & {bound}])",
                    self.expression(index_type, depth),
                    TYPES[index_type]
                )
            }
            8 if !self.procedures.is_empty() => {
                let number = self.choices.below(self.procedures.len() as u64);
                format!("{name}(f{number}(int({a}), double({b})))")
            }
            9 if is_whole => {
                let divisor = if is_rash { format!("({b} & {name}(own))") } else { format!("({b} | 1)") };
                format!("({a} {} {divisor})", self.choices.pick(&["/", "%"]))
            }
            10 if is_whole => format!("({a} {} {b})", self.choices.pick(&["&", "|", "^"])),
            11 if is_whole => {
                let count =
                    if self.choices.chance(50) { self.choices.below(70).to_string() } else { format!("int({b})") };
                format!("{}({a}, {count})", self.choices.pick(&["shl", "shr", "ushr", "rotl"]))
            }
            12 if is_whole => format!("{name}({}({a}))", self.choices.pick(&["popcount", "clz"])),
            _ if is_whole => format!("toBits({})", self.expression(ty + 2, depth)),
            9 => format!("({a} / {b})"),
            10 => format!("fma({a}, {b}, {})", self.expression(ty, depth)),
            11 => format!("fromBits({})", self.expression(ty - 2, depth)),
            12 if self.choices.chance(10) => format!("{}({a})", self.choices.pick(&["exp", "log", "tanh"])),
            _ => format!("{}({a})", self.choices.pick(&["sqrt", "floor", "ceil", "trunc", "round"])),
        }
    }
}
