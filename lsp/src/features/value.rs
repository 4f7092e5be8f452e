//! The value of a constant, or an input's default, also in a file that does not parse.
//!
//! The compiler evaluates a small program made of only that declaration and those that it needs, each under a name of
//! its own.

use std::collections::HashMap;
use std::path::PathBuf;

use cmm_lang::editing::{Token, written_constant};
use cmm_lang::typed::{Element, ExprKind, Program, Type, Value};

use crate::outline::Kind;
use crate::project::{Definition, Meaning, Project};

/// A longer value is cut.
const MAX_SHOWN_BYTES: usize = 240;

pub fn shown(project: &Project, definition: &Definition) -> Option<String> {
    if !matches!(definition.symbol().kind, Kind::Constant | Kind::Input) {
        return None;
    }
    let mut extract = Extract { project, numbers: HashMap::new(), originals: Vec::new() };
    let (program, value) = written_constant(extract.program(definition)?)?;
    let mut shown = String::new();
    match (&program[value].kind, program[value].ty) {
        (ExprKind::Value(value), _) => shown = scalar(*value),
        (&ExprKind::Data(data), Type::TEXT) => {
            let bytes = &program[data].bytes;
            shown = format!("{:?}", String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_SHOWN_BYTES)]));
        }
        (&ExprKind::Data(data), Type::Array(element, 2..)) => {
            let axes: Vec<_> = program[data].axes.iter().map(u32::to_string).collect();
            let mut first_row = std::iter::repeat_n(element, *program[data].axes.last()? as usize);
            if program[data].length > 0 {
                extract.write_list(&program, ["{", "}"], &mut first_row, &mut program.values(data), &mut shown);
            }
            let (open, close) = ("{".repeat(axes.len() - 1), ", …}".repeat(axes.len() - 1));
            return Some(format!("{open}{shown}{close} // {}", axes.join(" by ")));
        }
        (&ExprKind::Data(data), Type::Array(element, _)) => {
            let mut elements = std::iter::repeat_n(element, program[data].length as usize);
            extract.write_list(&program, ["{", "}"], &mut elements, &mut program.values(data), &mut shown);
            if shown.len() > MAX_SHOWN_BYTES {
                return Some(format!("{shown} // {} elements", program[data].length));
            }
        }
        (&ExprKind::Data(data), ty) => extract.write(&program, ty.element()?, &mut program.values(data), &mut shown),
        _ => return None,
    }
    if shown.starts_with('"') && shown.len() > MAX_SHOWN_BYTES {
        shown.replace_range(shown.floor_char_boundary(MAX_SHOWN_BYTES).., "…");
    }
    Some(shown)
}

fn scalar(value: Value) -> String {
    match value {
        Value::Bool(value) => value.to_string(),
        Value::Char(value) => format!("'{}'", value.escape_ascii()),
        Value::Int(value) => value.to_string(),
        Value::Long(value) => value.to_string(),
        Value::Float(value) => format!("{value:?}"),
        Value::Double(value) => format!("{value:?}"),
    }
}

struct Extract<'a> {
    project: &'a Project,
    numbers: HashMap<(PathBuf, usize), usize>,
    /// The symbol that `_0`, `_1` and so on stand for, and whether it has been written.
    originals: Vec<(Definition, bool)>,
}

impl Extract<'_> {
    fn number(&mut self, definition: &Definition) -> usize {
        *self.numbers.entry((definition.file.key.clone(), definition.id)).or_insert_with(|| {
            self.originals.push((definition.clone(), false));
            self.originals.len() - 1
        })
    }

    /// Each declaration after those that it needs, in a loop since no limit bounds their chain.
    fn program(&mut self, wanted: &Definition) -> Option<String> {
        let mut program = String::new();
        let mut pending = vec![(self.number(wanted), None::<String>)];
        while let Some((number, declaration)) = pending.pop() {
            if let Some(declaration) = declaration {
                program.extend([declaration]);
            } else if !std::mem::replace(&mut self.originals[number].1, true) {
                let mut needed = Vec::new();
                let declaration = self.declaration(&self.originals[number].0.clone(), &mut needed)?;
                pending.push((number, Some(declaration)));
                pending.extend(needed.into_iter().map(|number| (number, None)));
            }
        }
        Some(program + "<<_0;")
    }

    fn declaration(&mut self, definition: &Definition, needed: &mut Vec<usize>) -> Option<String> {
        let (outline, symbol) = (definition.outline(), definition.symbol());
        let is_struct = symbol.kind == Kind::Struct;
        let mut text = String::from(if is_struct { "struct " } else { "const " });
        for word in symbol.ty.clone().chain(symbol.name..symbol.end) {
            let is_field = outline.token_before(word) == Some(Token::Dot);
            match Some(word).filter(|_| !is_field).and_then(|word| self.project.meaning(&definition.file, word)) {
                Some(Meaning::Symbol(used)) if used.symbol().kind != Kind::Field => {
                    if word != symbol.name && !matches!(used.symbol().kind, Kind::Constant | Kind::Struct) {
                        return None;
                    }
                    needed.push(self.number(&used));
                    text += &format!("_{}", needed.last()?);
                }
                // An unknown name must not be taken for one of ours.
                None if !is_field && outline.token(word) == Some(Token::Name) => return None,
                _ => text += outline.spelling(word),
            }
            text.push(' ');
        }
        Some(text + ";")
    }

    fn write(&self, program: &Program, element: Element, values: &mut dyn Iterator<Item = Value>, shown: &mut String) {
        let Element::Struct(id) = element else { return shown.extend(values.next().map(scalar)) };
        shown.extend(program[id].name[1..].parse().map(|number: usize| self.originals[number].0.name()));
        self.write_list(program, ["(", ")"], &mut program[id].fields.iter().map(|field| field.ty), values, shown);
    }

    fn write_list(
        &self,
        program: &Program,
        [open, close]: [&str; 2],
        elements: &mut dyn Iterator<Item = Element>,
        values: &mut dyn Iterator<Item = Value>,
        shown: &mut String,
    ) {
        *shown += open;
        for (position, element) in elements.enumerate() {
            *shown += if position > 0 { ", " } else { "" };
            if shown.len() > MAX_SHOWN_BYTES {
                shown.push('…');
                break;
            }
            self.write(program, element, values, shown);
        }
        *shown += close;
    }
}
