//! Arrays of several axes: their loops, indices, copies and changes of shape, also under another name.

use super::Generator;
use super::types::{NUMBERS, Type};

/// What all arrays of one part of a program have in common.
#[derive(Clone, Copy)]
struct Grid {
    element: Type,
    rank: usize,
}

impl Grid {
    fn written(self) -> String {
        format!("{}[{}]", self.element, ",".repeat(self.rank - 1))
    }
}

impl Generator<'_> {
    pub(super) fn shaped_arrays(&mut self) {
        let grid = Grid { element: self.choices.pick(NUMBERS), rank: self.choices.pick(&[2, 2, 2, 3, 4]) };
        let names = [self.new_name("g"), self.new_name("g")];
        names.iter().for_each(|name| self.declare_grid(grid, name));
        self.repeat(1, 3, |generator| generator.grid_statement(grid, &names));
        if self.chance(60) {
            // The procedure sees the first array under its own name too.
            let (procedure, inner) = (self.new_name("f"), [self.new_name("p"), names[0].clone()]);
            self.braces(format!("procedure void {procedure}({} {})", grid.written(), inner[0]), |generator| {
                generator.repeat(1, 3, |generator| generator.grid_statement(grid, &inner));
                generator.line(format!("<<{};", inner[0]));
            });
            self.repeat(1, 3, |generator| {
                let argument =
                    if generator.chance(75) { generator.one_of(&names) } else { generator.grid_literal(grid, true) };
                generator.line(format!("{procedure}({argument});"));
            });
        }
        for name in names {
            let axis = self.choices.below(grid.rank as u64);
            self.line(format!("<<{name}, length({name}, {axis}), length({name});"));
        }
    }

    fn one_of(&mut self, names: &[String; 2]) -> String {
        names[self.choices.below(2) as usize].clone()
    }

    /// A length for each of so many axes.
    pub(super) fn grid_lengths(&mut self, rank: usize) -> Vec<String> {
        let longest = if rank <= 2 { 12 } else { 3 };
        let mut length = |_| {
            let least = if self.dares() { -1 } else { 1 };
            let length = self.choices.between(least, longest);
            self.number(Type::Int, length)
        };
        (0..rank).map(&mut length).collect()
    }

    fn grid_literal(&mut self, grid: Grid, may_vary: bool) -> String {
        let lengths: Vec<_> = (0..grid.rank).map(|_| self.choices.between(1, 2) as usize).collect();
        let depth = usize::from(may_vary && self.chance(30));
        let mut element = |_| if depth > 0 { self.expression(grid.element, 1) } else { self.literal(grid.element) };
        let mut rows: Vec<_> = (0..lengths.iter().product()).map(&mut element).collect();
        for &length in lengths.iter().rev() {
            rows = rows.chunks(length).map(|row| format!("{{{}}}", row.join(", "))).collect();
        }
        rows.concat()
    }

    fn declare_grid(&mut self, grid: Grid, name: &str) {
        let declaration = match self.choices.below(6) {
            0 => format!("{} {name} := {};", grid.written(), self.grid_literal(grid, true)),
            1 => format!(">>{} {name} := {};", grid.written(), self.grid_literal(grid, false)),
            _ => format!("{}[{}] {name};", grid.element, self.grid_lengths(grid.rank).join(", ")),
        };
        self.line(declaration);
    }

    /// An index that mostly lies within this length.
    pub(super) fn index_below(&mut self, length: &str) -> String {
        let ty = self.choices.pick(&[Type::Int, Type::Int, Type::Int, Type::Long]);
        let any = self.expression(ty, 1);
        if self.dares() { format!("({any} % 14)") } else { format!("(({any} & 255) % max({length}, 1))") }
    }

    fn grid_element(&mut self, grid: Grid, name: &str) -> String {
        let indices: Vec<_> = (0..grid.rank).map(|axis| self.index_below(&format!("length({name}, {axis})"))).collect();
        format!("{name}[{}]", indices.join(", "))
    }

    fn grid_statement(&mut self, grid: Grid, names: &[String; 2]) {
        let (target, source) = (self.one_of(names), self.one_of(names));
        let statement = match self.choices.below(10) {
            0 | 1 => format!("resize({target}, {});", self.grid_lengths(grid.rank).join(", ")),
            2 => format!("{target} := {source};"),
            3 => format!(
                "{target} := ({} ? {source} : {});",
                self.expression(Type::Bool, 1),
                self.grid_literal(grid, true)
            ),
            4 => format!("{} += {};", self.grid_element(grid, &target), self.grid_element(grid, &source)),
            5 => {
                let flat = self.new_name("e");
                self.line(format!("{}[] {flat};", grid.element));
                self.line(format!("{source} -> {flat};"));
                format!("<<{flat};")
            }
            _ => return self.grid_loops(grid, [&target, &source], Vec::new()),
        };
        self.line(statement);
    }

    /// Nested loops over what two arrays both have, perhaps with a neighbour along the last axis.
    fn grid_loops(&mut self, grid: Grid, [target, source]: [&str; 2], mut counters: Vec<String>) {
        let axis = counters.len();
        if axis == grid.rank {
            let here = counters.join(", ");
            let shift = self.choices.pick(&["", "", " - 1"]);
            let term = if self.chance(50) { self.literal(grid.element) } else { counters[0].clone() };
            return self.line(format!("{target}[{here}] := ({source}[{here}{shift}] + {term});"));
        }
        let (counter, first) = (self.new_name("i"), u8::from(axis + 1 == grid.rank && !self.dares()));
        let end = match self.dares() {
            true => format!("length({target}, {axis})"),
            false => format!("min(length({target}, {axis}), length({source}, {axis}))"),
        };
        let head = format!("for (int {counter} := {first}; ({counter} < {end}); {counter}++)");
        counters.push(counter);
        self.braces(head, |generator| generator.grid_loops(grid, [target, source], counters));
    }
}
