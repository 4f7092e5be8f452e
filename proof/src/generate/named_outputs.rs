//! Gives all outputs of a program names, and adds tallies to it.

use super::Generator;
use super::types::NUMBERS;

/// Where each value of each output statement starts. Only such a statement starts with `<<`.
fn starts_of_values(text: &str) -> Vec<usize> {
    let (mut starts, mut depth, mut quote, mut is_escaped) = (Vec::new(), None, None, false);
    for (at, character) in text.char_indices() {
        let starts_statement = || text[..at].trim_end().chars().next_back().is_none_or(|before| ";{}".contains(before));
        match (quote, character, &mut depth) {
            (Some(_), ..) if is_escaped => {}
            (Some(open), ..) if open == character => quote = None,
            (None, '"' | '\'', _) => quote = Some(character),
            (None, '<', None) if text[at..].starts_with("<<") && starts_statement() => {
                starts.push(at + 2);
                depth = Some(0);
            }
            (None, '(' | '[' | '{', Some(depth)) => *depth += 1,
            (None, ')' | ']' | '}', Some(depth)) => *depth -= 1,
            (None, ',', Some(0)) => starts.push(at + 1),
            (None, ';', _) => depth = None,
            _ => {}
        }
        is_escaped = character == '\\' && !is_escaped;
    }
    starts
}

impl Generator<'_> {
    pub(super) fn name_outputs(&mut self) {
        for start in starts_of_values(&self.text).into_iter().rev() {
            let name = self.new_name("o");
            self.text.insert_str(start, &format!("{name}: "));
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
