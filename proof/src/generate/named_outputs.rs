//! Gives all outputs of a program names, and adds tallies to it.

use super::Generator;
use super::types::NUMBERS;

/// Where the values of an output statement start, after its `<<`.
fn starts_of_values(list: &str) -> Vec<usize> {
    let (mut starts, mut depth, mut quote, mut is_escaped) = (vec![0], 0, None, false);
    for (at, character) in list.char_indices() {
        match (quote, character) {
            (Some(_), _) if is_escaped => {}
            (Some(open), _) if open == character => quote = None,
            (None, '"' | '\'') => quote = Some(character),
            (None, '(' | '[' | '{') => depth += 1,
            (None, ')' | ']' | '}') => depth -= 1,
            (None, ',') if depth == 0 => starts.push(at + 1),
            _ => {}
        }
        is_escaped = character == '\\' && !is_escaped;
    }
    starts
}

impl Generator<'_> {
    pub(super) fn name_outputs(&mut self) {
        for line in std::mem::take(&mut self.text).split_inclusive('\n') {
            let mut line = line.to_owned();
            if let Some(list) = line.trim_start().strip_prefix("<<") {
                let offset = line.len() - list.len();
                for start in starts_of_values(list).into_iter().rev() {
                    line.insert_str(offset + start, &format!("{}: ", self.new_name("o")));
                }
            }
            self.text += &line;
        }
    }

    pub(super) fn tallies(&mut self) {
        let (ty, name, add) = (self.choices.pick(NUMBERS), self.new_name("t"), self.new_name("f"));
        let rank = self.choices.below(4) as usize;
        let lengths = self.grid_lengths(rank);
        let bracketed = |parts: &[String]| if rank == 0 { String::new() } else { format!("[{}]", parts.join(", ")) };
        let change = |generator: &mut Self| {
            let indices: Vec<_> = lengths.iter().map(|length| generator.index_below(length)).collect();
            let operation = match generator.choices.pick(&["+=", "+=", "-=", "++", "--"]) {
                step @ ("++" | "--") => step.to_owned(),
                sign => format!(" {sign} {}", generator.expression(ty, 1)),
            };
            generator.line(format!("{name}{}{operation};", bracketed(&indices)));
        };
        self.line(format!("tally {ty}{} {name};", bracketed(&lengths)));
        self.braces(format!("procedure void {add}()"), change);
        let count = self.choices.between(0, 20);
        self.braces(format!("for (int i := 0; (i < {count}); i++)"), |generator| {
            change(generator);
            generator.line(format!("{add}();"));
        });
    }
}
