//! Reading a job's output.

use std::ffi::{CString, c_char, c_int, c_void};
use std::io::Write;
use std::mem::MaybeUninit;
use std::sync::OnceLock;

use host::{Program, Value};

use crate::arguments::{self, present, start_of, with_type};
use crate::error::{Error, Outcome, c_text, guarded};

const BOOL: c_int = 0;

pub struct Output {
    output: host::Output,
    count: usize,
    warnings: CString,
    texts: OnceLock<Texts>,
    shape: Vec<usize>,
    named: Vec<(CString, Output)>,
}

/// All values as text, each followed by a zero. It is made when the first is asked for.
struct Texts {
    bytes: Vec<u8>,
    /// Each one's type and start.
    entries: Vec<(c_int, usize)>,
}

impl Output {
    pub fn new(output: host::Output, program: &Program) -> Output {
        let mut warnings = program.warnings().to_owned();
        warnings.extend(output.warnings().iter().flat_map(|warning| [warning, "\n"]));
        Output::with_warnings(output, &warnings)
    }

    fn with_warnings(mut output: host::Output, warnings: &str) -> Output {
        let named =
            output.take_named().into_iter().map(|(name, array)| (c_text(&name), Output::with_warnings(array, "")));
        let (named, shape) = (named.collect(), output.shape());
        Output {
            count: shape.iter().product(),
            warnings: c_text(warnings),
            texts: OnceLock::new(),
            shape,
            named,
            output,
        }
    }

    /// Refuses one that holds no values itself, but named arrays.
    fn unnamed(output: Option<&Output>) -> Result<&Output, Error> {
        match present(output, "output")? {
            output if output.named.is_empty() => Ok(output),
            _ => Err(Error::refused("the output must be read by name, through cmm_output_get")),
        }
    }

    fn spell(&self) -> Texts {
        let (mut bytes, mut entries) = (Vec::new(), Vec::with_capacity(self.count));
        for value in self.output.values() {
            let start = bytes.len();
            let (ty, _) = match value {
                Value::Bool(value) => (BOOL, write!(bytes, "{value}")),
                Value::Char(value) => (1, write!(bytes, "{value}")),
                Value::Int(value) => (2, write!(bytes, "{value}")),
                Value::Long(value) => (3, write!(bytes, "{value}")),
                Value::Float(value) => (4, write!(bytes, "{value:?}")),
                Value::Double(value) => (5, write!(bytes, "{value:?}")),
                Value::Text(text) => (6, bytes.write_all(text)),
                Value::Wide(value) => (7, write!(bytes, "{value}")),
                _ => unreachable!("this crate is released with the one that it wraps"),
            };
            bytes.push(0);
            entries.push((ty, start));
        }
        Texts { bytes, entries }
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn cmm_output_count(output: Option<&Output>) -> usize {
    output.map_or(0, |output| output.count)
}

#[unsafe(no_mangle)]
pub extern "C" fn cmm_output_columns(output: Option<&Output>) -> usize {
    output.and_then(|output| output.output.columns()).unwrap_or(0)
}

#[unsafe(no_mangle)]
pub extern "C" fn cmm_output_rank(output: Option<&Output>) -> usize {
    output.map_or(0, |output| output.shape.len())
}

#[unsafe(no_mangle)]
pub extern "C" fn cmm_output_length(output: Option<&Output>, axis: usize) -> usize {
    output.and_then(|output| output.shape.get(axis).copied()).unwrap_or(0)
}

#[unsafe(no_mangle)]
pub extern "C" fn cmm_output_name(output: Option<&Output>, index: usize) -> *const c_char {
    output.and_then(|output| output.named.get(index)).map_or(std::ptr::null(), |(name, _)| name.as_ptr())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cmm_output_get<'a>(
    output: Option<&'a Output>,
    name: *const c_char,
    array: Option<&mut MaybeUninit<Option<&'a Output>>>,
) -> Outcome {
    let array = array.map(|array| array.write(None));
    guarded(|| {
        // SAFETY: the header asks for a text that ends with a zero.
        let (named, name) = (&present(output, "output")?.named, unsafe { arguments::text(name, "name") }?);
        let found = named.iter().find(|(own, _)| own.as_bytes() == name.as_bytes());
        let missing = || Error::refused(format_args!("the output has nothing named {name:?}"));
        *present(array, "array")? = Some(&found.ok_or_else(missing)?.1);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cmm_output_steps(output: Option<&Output>) -> u64 {
    output.map_or(0, |output| output.output.steps())
}

#[unsafe(no_mangle)]
pub extern "C" fn cmm_output_warnings(output: Option<&Output>) -> *const c_char {
    output.map_or(c"", |output| &output.warnings).as_ptr()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cmm_output_read(
    output: Option<&Output>,
    ty: c_int,
    values: *mut c_void,
    capacity: usize,
) -> Outcome {
    guarded(|| {
        let Output { output, count, .. } = Output::unnamed(output)?;
        if capacity < *count {
            return Err(Error::refused(format_args!("there are {count} values, but only room for {capacity}")));
        }
        if ty == BOOL {
            output.to_vec::<bool>()?;
        }
        with_type!(ty, T => {
            let (start, numbers) = (start_of::<T>(values, *count)?, output.to_vec::<T>()?);
            // SAFETY: the header asks for room for `capacity` values, and these are no more.
            unsafe { start.cast_mut().copy_from_nonoverlapping(numbers.as_ptr(), numbers.len()) };
            Ok(())
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cmm_output_value(
    output: Option<&Output>,
    index: usize,
    ty: Option<&mut MaybeUninit<c_int>>,
    text: Option<&mut MaybeUninit<*const c_char>>,
    length: Option<&mut MaybeUninit<usize>>,
) -> Outcome {
    let text = text.map(|text| text.write(std::ptr::null()));
    guarded(|| {
        let output = Output::unnamed(output)?;
        let Texts { bytes, entries } = output.texts.get_or_init(|| host::internal::in_standard_mode(|| output.spell()));
        let missing = || Error::refused(format_args!("there is no value {index}: the output has {}", output.count));
        let &(number, start) = entries.get(index).ok_or_else(missing)?;
        let end = entries.get(index + 1).map_or(bytes.len(), |&(_, next)| next) - 1;
        ty.map(|ty| ty.write(number));
        length.map(|length| length.write(end - start));
        text.into_iter().for_each(|text| *text = bytes[start..].as_ptr().cast());
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cmm_output_free(_: Option<Box<Output>>) {}
