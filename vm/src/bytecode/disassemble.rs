//! A module as text for people to read.

use std::fmt::{self, Display, Formatter};

use super::{Function, InputType, Module, Op};
use crate::{Scalar, Value};

/// Deeper nesting is not indented further, so that the text stays linear in the module's size.
const MAX_INDENT: usize = 24;
/// How many elements of a constant, and how many characters of a name, are shown.
const MAX_SHOWN: usize = 60;

/// The disassembly. It never fails on a module that the verifier would refuse.
impl Display for Module {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "module version {}", self.format_version())?;
        if self.checks_numbers {
            writeln!(f, "checks numbers")?;
        }
        for (index, input) in self.inputs.iter().enumerate() {
            write!(f, "input {index}: {} {}", input.ty, shown(&input.name))?;
            match (&input.default, input.ty) {
                (None, _) => writeln!(f)?,
                (Some(bytes), InputType::Scalar(scalar)) => writeln!(f, " := {}", values(scalar, bytes))?,
                (Some(bytes), InputType::Array(scalar)) => writeln!(f, " := {}", elements(scalar, bytes))?,
            }
        }
        for (index, output) in self.outputs.iter().enumerate() {
            writeln!(f, "output {index}: {} {}", output.type_name(), shown(&output.name))?;
        }
        self.keywords.iter().try_for_each(|keyword| writeln!(f, "reads {keyword}"))?;
        for (index, constant) in self.constants.iter().enumerate() {
            write!(f, "constant c{index}: {}", self.array_type(constant.layout))?;
            match self.layouts.get(constant.layout as usize).map(|layout| layout.fields()) {
                Some(&[scalar]) => writeln!(f, " := {}", elements(scalar, &constant.bytes))?,
                _ => writeln!(f, " of {} bytes", constant.bytes.len())?,
            }
        }
        self.globals.iter().enumerate().try_for_each(|(index, ty)| writeln!(f, "global {index}: {ty}"))?;
        for (index, layout) in self.global_arrays.iter().enumerate() {
            writeln!(f, "global g{index}: {}", self.array_type(*layout))?;
        }
        self.functions.iter().enumerate().try_for_each(|(index, function)| self.write_function(f, index, function))
    }
}

impl Module {
    fn write_function(&self, f: &mut Formatter<'_>, index: usize, function: &Function) -> fmt::Result {
        writeln!(f, "\nfunction {index}: {}", self.function_name(function))?;
        let locals: Vec<_> = function.locals.iter().enumerate().map(|(local, ty)| format!("{local}:{ty}")).collect();
        let arrays = function.arrays.iter().enumerate();
        let arrays: Vec<_> = arrays.map(|(array, layout)| format!("a{array}:{}", self.array_type(*layout))).collect();
        let (parameters, locals) = locals.split_at(locals.len().min(function.parameters as usize));
        let (array_parameters, arrays) = arrays.split_at(arrays.len().min(function.array_parameters as usize));
        let results = function.results.iter().map(ToString::to_string).collect();
        let parameters = [parameters, array_parameters].concat();
        for (title, items) in [("takes", parameters), ("gives", results), ("holds", [locals, arrays].concat())] {
            if !items.is_empty() {
                writeln!(f, "  {title} {}", items.join(" "))?;
            }
        }

        let mut depth = 0usize;
        let mut last_place = None;
        for (position, op) in function.code.iter().enumerate() {
            depth = depth.saturating_sub(usize::from(matches!(op, Op::Else | Op::End)));
            let mut text = format!("{:indent$}{op}", "", indent = 2 * depth.min(MAX_INDENT));
            depth += usize::from(matches!(op, Op::Block | Op::Loop | Op::If | Op::Else));
            match op {
                Op::Call(call) => {
                    let callee = self.functions.get(call.function as usize);
                    text.extend(callee.map(|callee| format!(" ({})", self.function_name(callee))));
                }
                Op::Fail(message) => text += &format!(" \"{}\"", self.string(*message)),
                Op::F32(value) => text = text.replace(&value.to_string(), &format!("{value:?}")),
                Op::F64(value) => text = text.replace(&value.to_string(), &format!("{value:?}")),
                _ => {}
            }
            let site = function.sites.get(position).and_then(|site| self.sites.get(*site as usize));
            let place = site.and_then(|site| Some((site.file, site.line, self.files.get(site.file as usize)?)));
            match place {
                Some((file, line, source)) if last_place.replace((file, line)) != Some((file, line)) => {
                    writeln!(f, "{position:6}  {text:39} ; {}:{line}", shown(&source.name))?;
                }
                _ => writeln!(f, "{position:6}  {text}")?,
            }
        }
        Ok(())
    }

    fn function_name(&self, function: &Function) -> String {
        let procedure = self.sites.get(function.site as usize).and_then(|site| site.procedure);
        procedure.map_or_else(|| "top level".to_owned(), |name| self.string(name))
    }

    fn string(&self, index: u32) -> String {
        self.strings.get(index as usize).map_or_else(|| "?".to_owned(), |text| shown(text))
    }

    fn array_type(&self, layout: u32) -> String {
        match self.layouts.get(layout as usize).map(|layout| layout.fields()) {
            Some([scalar]) => format!("{scalar}[]"),
            Some(fields) if fields.len() <= 8 => {
                format!("({})[]", fields.iter().map(ToString::to_string).collect::<Vec<_>>().join(","))
            }
            _ => format!("layout{layout}[]"),
        }
    }
}

/// A module's text is a stranger's, so it must not reach a terminal as control codes.
fn shown(text: &str) -> String {
    let mut characters = text.chars();
    let start: String = characters.by_ref().take(MAX_SHOWN).flat_map(char::escape_debug).collect();
    if characters.next().is_some() { start + "…" } else { start }
}

fn values(scalar: Scalar, bytes: &[u8]) -> String {
    let values = bytes.chunks(scalar.size()).take(MAX_SHOWN).filter_map(|chunk| Value::unpack(scalar, chunk));
    values.map(|value| value.to_string()).collect::<Vec<_>>().join(", ")
}

fn elements(scalar: Scalar, bytes: &[u8]) -> String {
    let more = if bytes.len() > MAX_SHOWN * scalar.size() { "…" } else { "" };
    match scalar {
        Scalar::Char => format!("\"{}{more}\"", bytes[..bytes.len().min(MAX_SHOWN)].escape_ascii()),
        _ => format!("{{{}{more}}}", values(scalar, bytes)),
    }
}
