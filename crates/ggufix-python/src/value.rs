//! The values of keys, to and from Python.
//!
//! Bytes that are not UTF-8 become lone surrogates, as in file names, so every string is written back as it was read.

use ggufix::Literal;
use ggufix::format::{self, Escaped};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyFloat, PyInt, PyList, PyString, PyTuple};

/// Far deeper than any model's. It stops a list that holds itself.
const MAX_DEPTH: usize = 8;

/// The value that a key had. Two of them are compared quickly, even if they are whole vocabularies.
#[pyclass(frozen, eq, module = "ggufix._native")]
#[derive(PartialEq)]
pub struct Value(pub format::Value);

#[pymethods]
impl Value {
    /// The type as `--set` takes it, such as `u32` or `[str]`.
    fn type_name(&self) -> String {
        match self.0.as_array() {
            Some(array) => format!("[{}]", array.item_type()),
            None => self.0.ty().to_string(),
        }
    }

    /// A short form that is safe to print.
    fn summary(&self) -> String {
        self.0.to_string()
    }

    fn to_python<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        to_python(py, &self.0)
    }
}

/// Text from a model on one line, with escapes for whatever could steer a terminal.
#[pyfunction]
pub fn escape(text: &[u8]) -> String {
    Escaped(text).to_string()
}

/// A size such as `144.8 MB`.
#[pyfunction]
pub fn bytes_in_words(bytes: u64) -> String {
    ggufix::words::bytes(bytes)
}

pub fn to_str<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyAny>> {
    match PyString::from_bytes(py, bytes) {
        Ok(text) => Ok(text.into_any()),
        Err(_) => PyBytes::new(py, bytes).call_method1("decode", ("utf-8", "surrogateescape")),
    }
}

fn to_python<'py>(py: Python<'py>, value: &format::Value) -> PyResult<Bound<'py, PyAny>> {
    match value {
        format::Value::String(text) => to_str(py, text),
        format::Value::Array(array) => {
            let items: PyResult<Vec<_>> = match array.as_strings() {
                Some(strings) => strings.iter().map(|string| to_str(py, string)).collect(),
                None => array.iter().map(|item| to_python(py, &item)).collect(),
            };
            Ok(PyList::new(py, items?)?.into_any())
        }
        format::Value::Bool(_) => value.as_bool().into_bound_py_any(py),
        format::Value::F32(_) | format::Value::F64(_) => value.as_f64().into_bound_py_any(py),
        format::Value::U64(number) => number.into_bound_py_any(py),
        integer => integer.as_integer().map(|number| number as i64).into_bound_py_any(py),
    }
}

/// A Python value that will take the type of the key that it is given to.
pub fn to_literal(object: &Bound<'_, PyAny>) -> PyResult<Literal> {
    nested_literal(object, 0)
}

fn nested_literal(object: &Bound<'_, PyAny>, depth: usize) -> PyResult<Literal> {
    if depth > MAX_DEPTH {
        return Err(PyValueError::new_err("the lists in this value are nested too deeply"));
    }
    if object.is_instance_of::<PyString>() {
        if let Ok(text) = object.extract::<String>() {
            return Ok(Literal::text(text));
        }
        return nested_literal(&object.call_method1("encode", ("utf-8", "surrogateescape"))?, depth);
    }
    if let Ok(bytes) = object.cast::<PyBytes>() {
        return Ok(Literal::bytes(bytes.as_bytes()));
    }
    // In Python a bool is an int too, so it comes first.
    if object.is_instance_of::<PyBool>() {
        return Ok(Literal::flag(object.extract()?));
    }
    if object.is_instance_of::<PyInt>() {
        return Ok(Literal::integer(object.extract()?));
    }
    if object.is_instance_of::<PyFloat>() {
        return Ok(Literal::float(object.extract()?));
    }
    if object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>() {
        let items = object.try_iter()?.map(|item| nested_literal(&item?, depth + 1));
        return Ok(Literal::list(items.collect::<PyResult<Vec<_>>>()?));
    }
    // The arrays and numbers of NumPy and PyTorch.
    if object.hasattr("tolist")? {
        return nested_literal(&object.call_method0("tolist")?, depth + 1);
    }
    let kind = object.get_type().name()?;
    Err(PyTypeError::new_err(format!("a key holds a string, a number, a bool or a list of them, not {kind}")))
}
