//! Between Python's objects and the library's.
//!
//! Integers are copied out, because SciPy cannot index with an array that does not own its memory.

use bellmap::{Column, Kind, Label, Labels, ModelOptions, Policy, Table};
use numpy::{PyReadonlyArray1, ToPyArray};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};

pub type Object<'py> = Bound<'py, PyAny>;
pub type Array<'py> = Bound<'py, numpy::PyArray1<f64>>;
pub type Floats<'py> = PyReadonlyArray1<'py, f64>;

#[derive(FromPyObject)]
pub enum Cells<'py> {
    Integers(PyReadonlyArray1<'py, i64>),
    Numbers(Floats<'py>),
    Flags(PyReadonlyArray1<'py, bool>),
    Text(Bound<'py, PyList>),
}

impl Cells<'_> {
    pub fn column(&self) -> PyResult<Column> {
        Ok(match self {
            Self::Integers(cells) => Column::Integers(cells.as_slice()?.to_vec()),
            Self::Numbers(cells) => Column::Numbers(cells.as_slice()?.to_vec()),
            Self::Flags(cells) => Column::Flags(cells.as_slice()?.to_vec()),
            Self::Text(cells) => {
                let mut text = bellmap::Text::default();
                for cell in cells {
                    text.push(&cell.str()?.to_cow()?);
                }
                Column::Text(text)
            }
        })
    }
}

pub fn table(columns: Vec<(String, Cells)>) -> PyResult<Table> {
    let columns = columns.into_iter().map(|(heading, cells)| Ok((heading, cells.column()?)));
    Ok(Table { columns: columns.collect::<PyResult<_>>()?, ..Table::default() })
}

pub fn columns(py: Python<'_>, table: Table) -> PyResult<Vec<(String, Object<'_>)>> {
    table.columns.into_iter().map(|(heading, own)| Ok((heading, column(py, own)?))).collect()
}

pub fn column(py: Python<'_>, column: Column) -> PyResult<Object<'_>> {
    Ok(match column {
        Column::Integers(cells) => cells.to_pyarray(py).into_any(),
        Column::Numbers(cells) => cells.to_pyarray(py).into_any(),
        Column::Flags(cells) => cells.to_pyarray(py).into_any(),
        Column::Text(text) => {
            let words =
                text.words().map(|word| word.into_py_any(py)).collect::<PyResult<Vec<_>>>()?;
            words.to_pyarray(py).get_item(text.codes().to_pyarray(py))?
        }
    })
}

pub fn label<'py>(py: Python<'py>, label: Label) -> PyResult<Object<'py>> {
    match label {
        Label::Integer(number) => number.into_bound_py_any(py),
        Label::Text(text) => text.into_bound_py_any(py),
    }
}

pub fn labels<'py>(py: Python<'py>, labels: &Labels) -> PyResult<Vec<Object<'py>>> {
    labels.iter().map(|each| label(py, each)).collect()
}

/// From state to action or, where the policy draws lots, to a dict from action to probability.
pub fn policy<'py>(
    py: Python<'py>,
    model: &bellmap::Model,
    policy: &Policy,
) -> PyResult<Bound<'py, PyDict>> {
    let (dict, actions) = (PyDict::new(py), labels(py, model.actions())?);
    for (state, name) in model.states().iter().enumerate() {
        match &policy.choices(state).collect::<Vec<_>>()[..] {
            [] => {}
            [(action, _)] => dict.set_item(label(py, name)?, &actions[*action])?,
            several => {
                let chances = PyDict::new(py);
                several
                    .iter()
                    .try_for_each(|&(action, p)| chances.set_item(&actions[action], p))?;
                dict.set_item(label(py, name)?, chances)?;
            }
        }
    }
    Ok(dict)
}

/// The discount, and how to read a table.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Reading {
    pub gamma: Option<f64>,
    kind: Option<String>,
    normalize: bool,
    from_counts: bool,
}

impl Reading {
    pub fn options(&self) -> PyResult<ModelOptions> {
        let kind = match self.kind.as_deref() {
            None => None,
            Some("model") => Some(Kind::Model),
            Some("log") => Some(Kind::Log),
            Some(other) => {
                return Err(PyValueError::new_err(format!(
                    "kind must be 'model' or 'log', not '{other}'"
                )));
            }
        };
        Ok(ModelOptions { kind, normalize: self.normalize, from_counts: self.from_counts })
    }
}

/// A dict with the given keys, as a `PyResult`.
macro_rules! fields {
    ($py:expr, { $($key:literal: $value:expr,)* }) => {{
        let dict = pyo3::types::PyDict::new($py);
        $(dict.set_item($key, $value)?;)*
        PyResult::Ok(dict)
    }};
}
pub(crate) use fields;

pub fn json(answer: &impl serde::Serialize) -> PyResult<String> {
    serde_json::to_string(answer).map_err(|cause| PyValueError::new_err(cause.to_string()))
}
