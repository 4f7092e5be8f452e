//! Inputs from Python's values, and a NumPy array from the output.

use std::sync::atomic::{AtomicBool, Ordering};

use cmm::internal::JobSpec;
use cmm::{Input, Output, Scalar, Shaped, Value};
use numpy::{Element, IntoPyArray, PyArray1, PyArrayMethods};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyFloat, PyList, PyString, PyTuple};

use crate::error::{InputError, raised};

/// Gives an input, or `each`, what `cmm._inputs.plain` has made: a number, bytes, or a pair of elements and their shape.
/// The elements are a list of numbers or a flat array.
pub fn bind(spec: &mut JobSpec, name: &str, varies: bool, value: &Bound<'_, PyAny>) -> PyResult<()> {
    fn give(spec: &mut JobSpec, name: &str, varies: bool, value: &(impl Input + ?Sized)) -> PyResult<()> {
        if varies { spec.each(name, value) } else { spec.input(name, value) }.map_err(raised)
    }
    /// A shape is the length of each axis, or a text that says where lists differ in length.
    fn shaped<T: Input>(elements: T, shape: &Bound<'_, PyAny>) -> PyResult<Shaped<T>> {
        Ok(match shape.cast::<PyTuple>() {
            Ok(axes) => Shaped::new(elements, axes.extract::<Vec<usize>>()?),
            Err(_) => Shaped::ragged(elements, shape.extract()?),
        })
    }
    if let Ok(text) = value.cast::<PyBytes>() {
        return give(spec, name, varies, &Value::Text(text.as_bytes()));
    }
    if value.is_instance_of::<pyo3::types::PyInt>() || value.is_instance_of::<PyFloat>() {
        return give(spec, name, varies, &number(value)?);
    }
    let (elements, shape): (Bound<'_, PyAny>, Bound<'_, PyAny>) = value.extract()?;
    if let Ok(list) = elements.cast::<PyList>() {
        let numbers = list.iter().map(|element| number(&element)).collect::<PyResult<Vec<_>>>()?;
        return give(spec, name, varies, &shaped(numbers.as_slice(), &shape)?);
    }
    // The interpreter stays locked, so that no Python code changes an array while it is copied.
    macro_rules! arrays {
        ($($ty:ty),+) => {$(
            if let Ok(array) = elements.cast::<PyArray1<$ty>>() {
                return give(spec, name, varies, &shaped(array.try_readonly()?.as_slice()?, &shape)?);
            }
        )+};
    }
    arrays!(f64, i64, f32, i32, u8, i8, u16, i16, u32, u64);
    Err(InputError::new_err(format!("the input `{name}` is not made of real numbers")))
}

fn number(value: &Bound<'_, PyAny>) -> PyResult<Value<'static>> {
    match value.cast::<PyFloat>() {
        Ok(number) => Ok(Value::Double(number.value())),
        Err(_) => value.extract().map(Value::Long).or_else(|_| value.extract().map(Value::Wide)),
    }
}

/// A flat array, or a list of the name, the flat array and the shape of each named one.
pub fn result<'py>(py: Python<'py>, mut output: Output) -> PyResult<Bound<'py, PyAny>> {
    let named = output.take_named();
    if named.is_empty() {
        return flat(py, &output);
    }
    let entries = named.into_iter().map(|(name, array)| Ok((name, flat(py, &array)?, array.shape())));
    entries.collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)
}

fn flat<'py>(py: Python<'py>, output: &Output) -> PyResult<Bound<'py, PyAny>> {
    fn array<'py, T: cmm::Number + Element>(py: Python<'py>, output: &Output) -> PyResult<Bound<'py, PyAny>> {
        Ok(output.to_vec::<T>().map_err(raised)?.into_pyarray(py).into_any())
    }
    // The first array imports NumPy too, but panics if Ctrl-C comes meanwhile.
    static IS_IMPORTED: AtomicBool = AtomicBool::new(false);
    if !IS_IMPORTED.load(Ordering::Relaxed) {
        py.import("numpy")?;
        IS_IMPORTED.store(true, Ordering::Relaxed);
    }
    py.check_signals()?;
    match output.common_type() {
        Some(Scalar::Bool) => array::<bool>(py, output),
        Some(Scalar::Char) => array::<u8>(py, output),
        Some(Scalar::Int) => array::<i32>(py, output),
        Some(Scalar::Long) => array::<i64>(py, output),
        Some(Scalar::Float) => array::<f32>(py, output),
        Some(Scalar::Double) => array::<f64>(py, output),
        None => {
            let objects = output.values().map(|value| object(py, value)).collect::<PyResult<Vec<_>>>()?;
            Ok(objects.into_pyarray(py).into_any())
        }
    }
}

fn object(py: Python<'_>, value: Value<'_>) -> PyResult<Py<PyAny>> {
    match value {
        Value::Bool(value) => value.into_py_any(py),
        Value::Float(_) | Value::Double(_) => value.to::<f64>().into_py_any(py),
        Value::Text(text) => {
            PyString::from_encoded_object(&PyBytes::new(py, text), Some(c"utf-8"), Some(c"surrogateescape"))?
                .into_py_any(py)
        }
        _ => value.to::<i128>().into_py_any(py),
    }
}
