//! Reads inputs from JSON. Numbers are taken as they are written, so that each is rounded once, in its input's type.

use std::fmt;
use std::io::Read;

use cmm_job::parse;
use cmm_job::quoted;
use cmm_vm::bytecode::InputType;
use cmm_vm::{Scalar, Value};
use serde::de::{Deserializer as _, Error as _, MapAccess, SeqAccess, Visitor};
use serde_json::Deserializer;
use serde_json::value::RawValue;

use super::array::{Elements, ReadError};

/// The largest JSON file, in bytes.
const MAX_BYTES: u64 = 2 << 30;

/// The deepest nesting of lists. Each level is scanned once more than the one around it.
const MAX_DEPTH: usize = 8;

/// The text of a JSON file.
pub struct Document(Vec<u8>);

impl Document {
    /// Reads all of it. The syntax is checked only as it is used.
    pub fn read(source: impl Read) -> Result<Document, ReadError> {
        let mut bytes = Vec::new();
        if source.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
            return Err(ReadError::File(format!("it is larger than {} GiB, the limit for JSON", MAX_BYTES >> 30)));
        }
        Ok(Document(bytes))
    }

    /// The members of the object that the file is, in order and with any repeats.
    pub fn members(&self) -> Result<Vec<(String, &RawValue)>, ReadError> {
        let mut parser = Deserializer::from_slice(&self.0);
        parser
            .deserialize_map(Members)
            .and_then(|members| parser.end().map(|()| members))
            .map_err(|error| self.syntax_error(&error))
    }

    /// The elements of the list that the file is.
    pub fn list(&self, scalar: Scalar) -> Result<Elements, ReadError> {
        self.input(
            serde_json::from_slice(&self.0).map_err(|error| self.syntax_error(&error))?,
            InputType::Array(scalar),
        )
    }

    /// Reads a part of this file as an input. Lists of lists are read by row.
    pub fn input(&self, json: &RawValue, ty: InputType) -> Result<Elements, ReadError> {
        let mut elements = Elements::new(ty.scalar());
        match (ty, json.get().as_bytes()[0]) {
            (InputType::Scalar(scalar), _) => elements.push(self.value(json, scalar)?)?,
            (InputType::Array(Scalar::Char), b'"') => elements.bytes = self.string(json)?.into_bytes(),
            (InputType::Array(_), b'[') => self.flatten(json, &mut elements, 1)?,
            (InputType::Array(Scalar::Char), _) => return Err(self.fault(json, "is not a text")),
            (InputType::Array(_), b'{') => return Err(self.fault(json, "is not a list; --inputs takes an object")),
            (InputType::Array(_), _) => return Err(self.fault(json, "is not a list")),
        }
        Ok(elements)
    }

    fn flatten(&self, list: &RawValue, elements: &mut Elements, depth: usize) -> Result<(), ReadError> {
        if depth > MAX_DEPTH {
            return Err(self.fault(list, format_args!("lies inside {MAX_DEPTH} lists, which is too deep")));
        }
        let mut outcome = Ok(());
        let each = EachItem(|item: &RawValue| {
            outcome = match item.get() {
                text if text.starts_with('[') => self.flatten(item, elements, depth + 1),
                text @ ("0" | "1") if elements.scalar == Scalar::Bool => elements.push(Value::Bool(text == "1")),
                _ => self.value(item, elements.scalar).and_then(|value| elements.push(value)),
            };
            outcome.is_ok()
        });
        let parsed = Deserializer::from_str(list.get()).deserialize_seq(each);
        outcome.and(parsed.map_err(|error| self.syntax_error(&error)))
    }

    /// A number may stand in a string, which is the only place that JSON has for NaN and the infinities.
    fn value(&self, json: &RawValue, scalar: Scalar) -> Result<Value, ReadError> {
        let value = if json.get().starts_with('"') {
            match (scalar, self.string(json)?) {
                (Scalar::Char, text) if text.len() == 1 => Ok(Value::Char(text.as_bytes()[0])),
                (Scalar::Char, _) => return Err(self.fault(json, "is not one byte long")),
                (_, text) => parse::value(&text, scalar),
            }
        } else {
            parse::value(json.get(), scalar)
        };
        value.map_err(|why| self.fault(json, why.explain(scalar)))
    }

    fn string(&self, json: &RawValue) -> Result<String, ReadError> {
        serde_json::from_str(json.get()).map_err(|_| self.fault(json, "is not Unicode text"))
    }

    fn fault(&self, json: &RawValue, complaint: impl fmt::Display) -> ReadError {
        let offset = json.get().as_ptr().addr() - self.0.as_ptr().addr();
        let line = 1 + self.0[..offset].iter().filter(|byte| **byte == b'\n').count() as u64;
        ReadError::Line { line, cause: format!("{} {complaint}", quoted(json.get())) }
    }

    fn syntax_error(&self, error: &serde_json::Error) -> ReadError {
        let line = self.0.split(|byte| *byte == b'\n').nth(error.line().saturating_sub(1)).unwrap_or_default();
        let rest = line.get(error.column().saturating_sub(1)..).unwrap_or_default();
        // Python's `json` writes these.
        let is_special = rest.starts_with(b"NaN") || rest.starts_with(b"Infinity");
        let advice = if is_special { r#"; JSON has NaN and infinity only as strings, "NaN" and "inf""# } else { "" };
        ReadError::Line { line: error.line() as u64, cause: format!("bad JSON: {:.200}{advice}", error.to_string()) }
    }
}

struct Members;

impl<'a> Visitor<'a> for Members {
    type Value = Vec<(String, &'a RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object with a member for each input")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}

/// Hands the items of a list to a function for as long as it returns true.
struct EachItem<F>(F);

impl<'a, F: FnMut(&'a RawValue) -> bool> Visitor<'a> for EachItem<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element()? {
            if !self.0(item) {
                return Err(A::Error::custom("stopped"));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(json: &str, scalar: Scalar) -> Result<Vec<Value>, String> {
        let elements = Document(json.into()).list(scalar).map_err(|error| error.to_string())?;
        Ok(elements.values().collect())
    }

    #[test]
    fn numbers_are_read_in_the_type_of_the_input() {
        assert_eq!(
            list("[9007199254740993, 1e3]", Scalar::Long),
            Ok(vec![Value::Long(9_007_199_254_740_993), Value::Long(1000)])
        );
        assert_eq!(
            list(r#"[[1.00000005960464477539062500001], ["-inf"]]"#, Scalar::Float),
            Ok(vec![Value::Float(1.000_000_1), Value::Float(f32::NEG_INFINITY)])
        );
    }

    #[test]
    fn a_bad_item_is_named_with_its_line() {
        assert_eq!(list("[[1,\n2,\nnull,\n4]]", Scalar::Int), Err("3: `null` is not a number".into()));
    }

    #[test]
    fn a_bare_nan_or_infinity_is_explained() {
        for json in ["[1,\n NaN]", "[Infinity]", "[-Infinity]"] {
            assert!(list(json, Scalar::Float).unwrap_err().contains("only as strings"), "{json}");
        }
    }

    #[test]
    fn deep_nesting_is_refused() {
        let deep = "[".repeat(100_000) + &"]".repeat(100_000);
        assert!(list(&deep, Scalar::Int).unwrap_err().ends_with("too deep"));
    }
}
