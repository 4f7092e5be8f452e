//! Reads inputs from JSON. Numbers are taken as they are written, so that each is rounded once, in its input's type.

use std::fmt;
use std::io::Read;

use cmm_job::{InputShape, parse, quoted};
use cmm_vm::bytecode::InputType;
use cmm_vm::{Scalar, Value};
use serde::de::{Deserializer as _, Error as _, MapAccess, SeqAccess, Visitor};
use serde_json::Deserializer;
use serde_json::value::RawValue;

use super::array::{Elements, LoadedArray, ReadError};
use super::missing::{Missing, is_missing};

/// The largest JSON file, in bytes.
const MAX_BYTES: u64 = 2 << 30;

/// The deepest nesting of lists. Each level is scanned once more than the one around it.
const MAX_DEPTH: usize = 8;

/// The text of a JSON file.
pub struct Document {
    text: Vec<u8>,
    missing: Missing,
}

impl Document {
    /// Reads all of it. The syntax is checked only as it is used.
    pub fn read(source: impl Read) -> Result<Document, ReadError> {
        let mut bytes = Vec::new();
        if source.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
            return Err(ReadError::File(format!("it is larger than {} GiB, the limit for JSON", MAX_BYTES >> 30)));
        }
        Ok(Document { text: bytes, missing: Missing::default() })
    }

    /// Sets what `null` means in a list, and a text such as `"n/a"`.
    pub(super) fn with_missing(self, missing: Missing) -> Document {
        Document { missing, ..self }
    }

    /// The members of the object that the file is, in order and with any repeats.
    pub fn members(&self) -> Result<Vec<(String, &RawValue)>, ReadError> {
        let mut parser = Deserializer::from_slice(&self.text);
        parser
            .deserialize_map(Members)
            .and_then(|members| parser.end().map(|()| members))
            .map_err(|error| self.syntax_error(&error))
    }

    /// The elements of the list that the file is.
    pub fn list(&self, scalar: Scalar) -> Result<LoadedArray, ReadError> {
        self.input(
            serde_json::from_slice(&self.text).map_err(|error| self.syntax_error(&error))?,
            InputType::Array(scalar),
        )
    }

    /// Reads a part of this file as an input. Lists of lists are read by row.
    pub fn input(&self, json: &RawValue, ty: InputType) -> Result<LoadedArray, ReadError> {
        let mut elements = Elements::new(ty.scalar());
        match (ty, json.get().as_bytes()[0]) {
            (InputType::Scalar(scalar), _) => {
                elements.push(self.value(json, scalar).map_err(|why| self.fault(json, why))?)?
            }
            (InputType::Array(Scalar::Char), b'"') => {
                elements.bytes = self.string(json).map_err(|why| self.fault(json, why))?.into_bytes()
            }
            (InputType::Array(_), b'[') => {
                let mut lists = Lists { document: self, elements, place: Vec::new(), ragged: None };
                let axes = lists.flatten(json)?;
                let shape = lists.ragged.map_or(InputShape::Axes(axes), InputShape::Ragged);
                return Ok(LoadedArray::new(lists.elements, shape));
            }
            (InputType::Array(Scalar::Char), _) => return Err(self.fault(json, "is not a text")),
            (InputType::Array(_), b'{') => return Err(self.fault(json, "is not a list; --inputs takes an object")),
            (InputType::Array(_), _) => return Err(self.fault(json, "is not a list")),
        }
        Ok(elements.into())
    }

    /// A number may stand in a string, which is the only place that JSON has for NaN and the infinities. The error is a
    /// complaint for [`Document::fault`], which takes long to find the line.
    fn value(&self, json: &RawValue, scalar: Scalar) -> Result<Value, String> {
        let value = if json.get().starts_with('"') {
            match (scalar, self.string(json)?) {
                (Scalar::Char, text) if text.len() == 1 => Ok(Value::Char(text.as_bytes()[0])),
                (Scalar::Char, _) => return Err("is not one byte long".into()),
                (_, text) => parse::value(&text, scalar),
            }
        } else {
            parse::value(json.get(), scalar)
        };
        value.map_err(|why| why.explain(scalar))
    }

    fn string(&self, json: &RawValue) -> Result<String, String> {
        serde_json::from_str(json.get()).map_err(|_| "is not Unicode text".into())
    }

    fn fault(&self, json: &RawValue, complaint: impl fmt::Display) -> ReadError {
        ReadError::at(self.line(json), format!("{} {complaint}", quoted(json.get())))
    }

    fn line(&self, json: &RawValue) -> u64 {
        let offset = json.get().as_ptr().addr() - self.text.as_ptr().addr();
        1 + self.text[..offset].iter().filter(|byte| **byte == b'\n').count() as u64
    }

    fn syntax_error(&self, error: &serde_json::Error) -> ReadError {
        let line = self.text.split(|byte| *byte == b'\n').nth(error.line().saturating_sub(1)).unwrap_or_default();
        let rest = line.get(error.column().saturating_sub(1)..).unwrap_or_default();
        // Python's `json` writes these.
        let is_special = rest.starts_with(b"NaN") || rest.starts_with(b"Infinity");
        let advice = if is_special { r#"; JSON has NaN and infinity only as strings, "NaN" and "inf""# } else { "" };
        ReadError::Line { line: error.line() as u64, cause: format!("bad JSON: {:.200}{advice}", error.to_string()) }
    }
}

/// Reads lists of lists by row.
struct Lists<'a> {
    document: &'a Document,
    elements: Elements,
    /// The indices of the item that is being read.
    place: Vec<usize>,
    /// Where an item first differs in shape from those before it.
    ragged: Option<String>,
}

impl Lists<'_> {
    /// Adds the elements of a list, and gives the lengths of its axes.
    fn flatten(&mut self, list: &RawValue) -> Result<Vec<usize>, ReadError> {
        let document = self.document;
        if self.place.len() == MAX_DEPTH {
            return Err(document.fault(list, format_args!("lies inside {MAX_DEPTH} lists, which is too deep")));
        }
        let (mut count, mut inner, mut missing, mut has_list) = (0, Vec::new(), None, false);
        let mut add = |item| {
            self.place.push(count);
            let axes = match RawValue::get(item) {
                text if text.starts_with('[') => self.flatten(item)?,
                _ => {
                    missing = self.add_element(item)?.then_some(item).or(missing);
                    Vec::new()
                }
            };
            has_list |= !axes.is_empty();
            if let Some(missing) = missing.filter(|_| has_list) {
                // One NaN in place of a row would move all later values.
                return Err(document.fault(missing, "stands for a whole list; write a list of missing values"));
            }
            if count == 0 {
                inner = axes;
            } else if axes != inner && self.ragged.is_none() {
                let (place, line, shape, before) =
                    (&self.place, document.line(item), describe(&axes), describe(&inner));
                self.ragged =
                    Some(format!("item {place:?} in line {line} is {shape}, and the one before it is {before}"));
            }
            self.place.pop();
            count += 1;
            Ok(())
        };
        let mut outcome = Ok(());
        let each = EachItem(|item| {
            outcome = add(item);
            outcome.is_ok()
        });
        let parsed = Deserializer::from_str(list.get()).deserialize_seq(each);
        outcome.and(parsed.map_err(|error| document.syntax_error(&error)))?;
        inner.insert(0, count);
        Ok(inner)
    }

    /// Says whether the element was missing.
    fn add_element(&mut self, item: &RawValue) -> Result<bool, ReadError> {
        let (document, scalar) = (self.document, self.elements.scalar);
        let read = match item.get() {
            text @ ("0" | "1") if scalar == Scalar::Bool => Ok(Value::Bool(text == "1")),
            _ => document.value(item, scalar),
        };
        let was_missing = read.is_err();
        let value = read.or_else(|why| {
            match item.get() == "null" || document.string(item).is_ok_and(|text| is_missing(text.trim())) {
                true => document.missing.value(scalar).map_err(|advice| format!("is not a number; {advice}")),
                false => Err(why),
            }
        });
        self.elements.push(value.map_err(|why| document.fault(item, why))?)?;
        Ok(was_missing)
    }
}

fn describe(axes: &[usize]) -> String {
    let lengths: Vec<_> = axes.iter().map(usize::to_string).collect();
    if axes.is_empty() { "one value".into() } else { format!("a list of {}", lengths.join(" by ")) }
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
        Ok(read(json, scalar, Missing::Forbidden)?.elements.values().collect())
    }

    fn read(json: &str, scalar: Scalar, missing: Missing) -> Result<LoadedArray, String> {
        Document { text: json.into(), missing }.list(scalar).map_err(|error| error.to_string())
    }

    #[test]
    fn lists_of_lists_have_a_shape_unless_they_are_ragged() {
        let shape = |json| read(json, Scalar::Int, Missing::Error).unwrap().shape;
        for (json, axes) in [
            ("[]", &[0][..]),
            ("[1, 2, 3]", &[3]),
            ("[[1, 2, 3], [4, 5, 6]]", &[2, 3]),
            ("[[], []]", &[2, 0]),
            ("[[[1], [2]]]", &[1, 2, 1]),
        ] {
            assert_eq!(shape(json), InputShape::Axes(axes.into()), "{json}");
        }
        for (json, place) in [
            ("[[1, 2],\n[3], [4, 5, 6]]", "item [1] in line 2 is a list of 1, and the one before it is a list of 2"),
            ("[1, [2]]", "item [1] in line 1 is a list of 1, and the one before it is one value"),
            ("[[[1], [2]], [[3], 4]]", "item [1, 1] in line 1 is one value, and the one before it is a list of 1"),
            ("[[[1, 2]], [[3]]]", "item [1] in line 1 is a list of 1 by 1, and the one before it is a list of 1 by 2"),
        ] {
            assert_eq!(shape(json), InputShape::Ragged(place.into()), "{json}");
        }
    }

    #[test]
    fn a_missing_element_is_nan_only_if_that_is_asked_for() {
        let loaded = read(r#"[[null, 1], ["n/a", ""]]"#, Scalar::Float, Missing::Nan).unwrap();
        assert_eq!(
            loaded.elements.values().map(|value| value.to_string()).collect::<Vec<_>>(),
            ["NaN", "1.0", "NaN", "NaN"]
        );
        for (json, scalar, missing, cause) in [
            ("[null]", Scalar::Float, Missing::Error, "as NaN with --missing nan"),
            ("[null]", Scalar::Int, Missing::Nan, "the type int has no NaN"),
            (r#"["12 €"]"#, Scalar::Float, Missing::Nan, "is not a number"),
            ("[[1, 2], null, [3, 4]]", Scalar::Float, Missing::Nan, "`null` stands for a whole list"),
            ("[null, [3, 4]]", Scalar::Float, Missing::Nan, "`null` stands for a whole list"),
        ] {
            assert!(read(json, scalar, missing).is_err_and(|message| message.contains(cause)), "{json}");
        }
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
        assert_eq!(list("[[1,\n2,\nnull,\n4]]", Scalar::Int), Err("3: `null` is not a number; fill it in".into()));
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
