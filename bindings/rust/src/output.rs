//! What a job has output.

use std::fmt;

use cmm_job::convert::Exact;
use cmm_job::named::NamedCollector;
use cmm_job::{CommonType, InputValue, Item, Items};
use cmm_vm::bytecode::InputType;

use crate::floating::in_standard_mode;
use crate::input::sealed::{Convert, Pack};
use crate::input::{Input, pack_all, pack_one, pack_text};
use crate::{Error, Number, Scalar};

/// One thing that a job has output.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value<'a> {
    /// A `bool`.
    Bool(bool),
    /// A `char`.
    Char(u8),
    /// An `int`.
    Int(i32),
    /// A `long`, or a reduction of integers.
    Long(i64),
    /// A sum or count that does not fit a `long`.
    Wide(i128),
    /// A `float`.
    Float(f32),
    /// A `double`, or a reduction with a floating result.
    Double(f64),
    /// A `char[]`, which need not be UTF-8.
    Text(&'a [u8]),
}

impl Value<'_> {
    /// The value as a `T`, if it is a number that [fits](Number).
    ///
    /// ```
    /// assert_eq!(cmm::Value::Double(3.0).to::<u8>(), Some(3));
    /// assert_eq!(cmm::Value::Int(-1).to::<u8>(), None);
    /// assert_eq!(cmm::Value::Int(20_191_101).to::<f32>(), None);
    /// ```
    #[inline]
    pub fn to<T: Number>(self) -> Option<T> {
        T::holding(self.exact()?)
    }

    #[inline(always)]
    pub(crate) fn exact(self) -> Option<Exact> {
        Some(match self {
            Value::Bool(value) => value.exact(),
            Value::Char(value) => value.exact(),
            Value::Int(value) => value.exact(),
            Value::Long(value) => value.exact(),
            Value::Wide(value) => value.exact(),
            Value::Float(value) => value.exact(),
            Value::Double(value) => value.exact(),
            Value::Text(_) => return None,
        })
    }
}

/// Values in the job's order.
#[derive(Clone, Debug)]
pub struct Values<'a> {
    items: Items<'a>,
    /// The named arrays that follow.
    rest: &'a [(String, Output)],
}

impl<'a> Values<'a> {
    pub(crate) fn of(output: cmm_job::Output<'a>) -> Values<'a> {
        Values { items: output.items(), rest: &[] }
    }

    #[cold]
    fn next_array(&mut self) -> Option<()> {
        let ((_, array), rest) = self.rest.split_first()?;
        *self = Values { rest, ..array.values() };
        Some(())
    }
}

impl<'a> Iterator for Values<'a> {
    type Item = Value<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Value<'a>> {
        loop {
            let Some(item) = self.items.next() else {
                self.next_array()?;
                continue;
            };
            return Some(match item {
                Item::Value(cmm_vm::Value::Bool(value)) => Value::Bool(value),
                Item::Value(cmm_vm::Value::Char(value)) => Value::Char(value),
                Item::Value(cmm_vm::Value::Int(value)) => Value::Int(value),
                Item::Value(cmm_vm::Value::Long(value)) => Value::Long(value),
                Item::Value(cmm_vm::Value::Float(value)) => Value::Float(value),
                Item::Value(cmm_vm::Value::Double(value)) => Value::Double(value),
                Item::Wide(value) => Value::Wide(value),
                Item::Text(text) => Value::Text(text),
                _ => continue,
            });
        }
    }
}

/// The whole output of a job.
///
/// ```
/// use cmm::{Options, Scalar, Value};
///
/// let output = cmm::compile("<<1; <<2.5;")?.job().build()?.run(&Options::new())?;
/// assert!(output.values().eq([Value::Int(1), Value::Double(2.5)]));
/// assert_eq!(output.common_type(), Some(Scalar::Double));
/// assert_eq!(output.to_vec::<f64>()?, [1.0, 2.5]);
/// assert!(output.to_vec::<i32>().is_err());
/// # Ok::<(), cmm::Error>(())
/// ```
#[derive(Clone)]
pub struct Output {
    records: Vec<u8>,
    columns: Option<usize>,
    /// If it is one of the named arrays: its shape, and the type that it has if it is empty.
    array: Option<(Vec<usize>, Scalar)>,
    named: Vec<(String, Output)>,
    steps: u64,
    warnings: Vec<String>,
}

impl Output {
    pub(crate) fn new(
        job: &cmm_job::Job,
        records: Vec<u8>,
        steps: u64,
        warnings: Vec<String>,
    ) -> Result<Output, Error> {
        let empty =
            Output { records: Vec::new(), columns: None, array: None, named: Vec::new(), steps, warnings: Vec::new() };
        if !job.has_named_outputs() {
            return Ok(Output { records, columns: job.columns().and(job.row_width()), warnings, ..empty });
        }
        let mut collector = NamedCollector::new(job, |_| true);
        let results = collector.add(cmm_job::Output::from_joined(&records)).and_then(|()| collector.finish());
        let arrays = results.map_err(|_| Error::out_of_memory("the output"))?.into_arrays().into_iter();
        let named = arrays.map(|array| {
            (array.name, Output { records: array.records, array: Some((array.shape, array.scalar)), ..empty.clone() })
        });
        Ok(Output { named: named.collect(), warnings, ..empty })
    }

    /// The arrays of a program with named outputs or tallies, as an `.npz` file would hold them: the inputs that
    /// [vary](crate::JobBuilder::each), and then the results. Any other program has none.
    pub fn named(&self) -> impl ExactSizeIterator<Item = (&str, &Output)> {
        self.named.iter().map(|(name, array)| (name.as_str(), array))
    }

    /// The same, taken out of it.
    #[doc(hidden)]
    pub fn take_named(&mut self) -> Vec<(String, Output)> {
        std::mem::take(&mut self.named)
    }

    /// One of the [named](Output::named) arrays.
    ///
    /// ```
    /// let program = cmm::compile("tally long[2, 2] seen; seen[rangeLowerBound % 2, 0] += 1; <<x: rangeLowerBound;")?;
    /// let output = program.job().range(0..5).option("reduce", "x=mean+var").build()?.run(&cmm::Options::new())?;
    /// assert_eq!(output.get("x_var")?.to_vec::<f64>()?, [2.5]);
    /// assert_eq!(output.get("seen")?.shape(), [2, 2]);
    /// assert_eq!(output.get("seen")?.to_vec::<i64>()?, [3, 0, 2, 0]);
    /// # Ok::<(), cmm::Error>(())
    /// ```
    pub fn get(&self, name: &str) -> Result<&Output, Error> {
        let missing = || Error::Refused(format!("the output has no {}: {}", cmm_job::quoted(name), self.list_names()));
        self.named().find(|(own, _)| *own == name).map(|(_, array)| array).ok_or_else(missing)
    }

    fn list_names(&self) -> String {
        let names: Vec<_> = self.named().map(|(name, _)| name).collect();
        if names.is_empty() { "it has no names".into() } else { format!("its names are {}", names.join(", ")) }
    }

    /// The length of each axis of a named array, of which a scalar has none. Any other output has one axis.
    pub fn shape(&self) -> Vec<usize> {
        self.array.as_ref().map_or_else(|| vec![self.values().count()], |(shape, _)| shape.clone())
    }

    /// All values, row after row. Named arrays follow each other.
    pub fn values(&self) -> Values<'_> {
        Values { items: cmm_job::Output::from_joined(&self.records).items(), rest: &self.named }
    }

    /// All values as one type. It is an error if one does not [fit](Number), or if they are to be [got](Output::get) by
    /// name.
    pub fn to_vec<T: Number>(&self) -> Result<Vec<T>, Error> {
        if !self.named.is_empty() {
            return Err(Error::Refused(format!("the output must be read by name: {}", self.list_names())));
        }
        let mut numbers = Vec::new();
        numbers.try_reserve_exact(self.values().count()).map_err(|_| Error::out_of_memory("the output"))?;
        in_standard_mode(|| {
            for value in self.values() {
                let Some(number) = value.to() else {
                    let shown = value.exact().map_or("a text".into(), |number| number.to_string());
                    let (index, ty) = (numbers.len(), std::any::type_name::<T>());
                    return Err(Error::Refused(format!("value {index} is {shown}, which the type {ty} cannot hold")));
                };
                numbers.push(number);
            }
            Ok(numbers)
        })
    }

    /// The one type that holds all values: the widest of theirs, but `double` for `float` with `int` or `long`, and for
    /// no values. There is none if one is a text or [wide](Value::Wide), or is a `long` that this `double` would round.
    pub fn common_type(&self) -> Option<Scalar> {
        if self.records.is_empty() {
            return self.named.is_empty().then(|| self.array.as_ref().map_or(Scalar::Double, |(_, scalar)| *scalar));
        }
        let mut common = CommonType::default();
        for item in self.values().items {
            if matches!(item, Item::Wide(_) | Item::Text(_)) {
                return None;
            }
            common.add(item);
        }
        common.scalar().ok()
    }

    /// The values in a row, if the job has [columns](crate::JobBuilder::columns). The values of
    /// [`each`](crate::JobBuilder::each) that lead a reduced row count too. Without a reduction, the last row can be
    /// short.
    pub fn columns(&self) -> Option<usize> {
        self.columns
    }

    /// The steps of the whole job, which are the same on every engine.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// What has changed the run's speed but not its results, such as a device that has failed.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.named.is_empty() {
            return f.debug_map().entries(self.named()).finish();
        }
        let first: Vec<_> = self.values().take(10).collect();
        f.debug_struct("Output").field("first", &first).field("steps", &self.steps).finish_non_exhaustive()
    }
}

/// Values of any types, such as another job's [output](crate::Output::values).
impl Input for [Value<'_>] {}
impl Pack for [Value<'_>] {
    fn pack(&self, ty: InputType) -> Result<InputValue, Error> {
        match self.iter().position(|value| value.exact().is_none()) {
            Some(index) => Err(Error::Refused(format!("element {index} is a text"))),
            None => pack_all(self.iter().map(|value| value.exact().unwrap_or(Exact::Whole(0))), ty),
        }
    }
}

impl Input for Value<'_> {}
impl Pack for Value<'_> {
    fn pack(&self, ty: InputType) -> Result<InputValue, Error> {
        match self {
            Value::Text(text) => pack_text(text, ty),
            number => pack_one(number.exact().expect("all but a text is a number"), ty),
        }
    }

    fn text(&self) -> Option<&str> {
        if let Value::Text(text) = self { str::from_utf8(text).ok() } else { None }
    }
}
