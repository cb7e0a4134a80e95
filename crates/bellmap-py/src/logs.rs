//! Logs of discrete states: summed in parts, or recorded on a tour of a model.

use pyo3::prelude::*;

use crate::convert::{self, Cells, Floats, Object};
use crate::model::Model;
use crate::signals::{detached, raise};

type Columns<'py> = Vec<(String, Cells<'py>)>;

/// The summed rows of some tables, one after another.
#[pyfunction]
pub fn summed<'py>(py: Python<'py>, tables: Vec<Columns>) -> PyResult<Vec<(String, Object<'py>)>> {
    let mut whole = bellmap::Table::default();
    for table in tables {
        whole.append(convert::table(table)?).map_err(raise)?;
    }
    convert::columns(py, detached(py, |_| whole.summed())?)
}

#[pyclass(module = "bellmap._core")]
pub struct Tour(bellmap::Tour);

#[pymethods]
impl Tour {
    #[new]
    fn new(model: &Model) -> Self {
        Self(bellmap::Tour::new(&model.0))
    }

    fn remaining(&self) -> usize {
        self.0.remaining()
    }

    fn next(&self, state: usize, lingers: bool) -> Option<usize> {
        self.0.next(state, lingers)
    }

    fn visit(&mut self, step: [usize; 3], ends: [bool; 2], aim: Option<usize>) {
        self.0.visit(step, ends, aim)
    }

    /// The model, or why there is none.
    fn finish(
        &self,
        reference: Floats,
        candidate: Floats,
    ) -> PyResult<(Option<Model>, Option<&'static str>)> {
        let rewards = [("reference", reference.as_slice()?), ("candidate", candidate.as_slice()?)];
        Ok(self
            .0
            .finish(&rewards)
            .map_err(raise)?
            .map_or_else(|why| (None, Some(why)), |model| (Some(Model(model)), None)))
    }
}
