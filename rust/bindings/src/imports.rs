//! Everything in Python that this module calls. Each is imported when it is first needed.

use pyo3::call::PyCallArgs;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::exit;

// Errors.
pub static INPUT_ERROR: Import = Import::new("dwindle._errors", "InputError");
pub static FORMAT_ERROR: Import = Import::new("dwindle._errors", "FormatError");
pub static INVALID_VALUE: Import = Import::new("dwindle._errors", "invalid_value");
pub static DESCRIBE: Import = Import::new("dwindle._errors", "describe");

// Cells of types that only Python knows.
pub static TO_BUILTIN: Import = Import::new("dwindle._inputs.cells", "to_builtin");
pub static WALL_CLOCK: Import = Import::new("dwindle._inputs.numpy_times", "wall_clock");
pub static READ_SOURCE: Import = Import::new("dwindle._inputs.objects", "read_source_cell");
pub static READ_NAMES: Import = Import::new("dwindle._inputs.objects", "read_names");
pub static TO_VECTOR: Import = Import::new("dwindle._inputs.columns", "to_vector_column");
pub static METADATA_DICT: Import = Import::new("dwindle._inputs.metadata", "to_dict");
pub static PLAIN_METADATA: Import = Import::new("dwindle._inputs.metadata", "plain_metadata");
pub static PLAIN_CELL: Import = Import::new("dwindle._inputs.metadata", "plain_cell");
pub static PLAIN_DOCUMENT: Import = Import::new("dwindle._inputs.metadata", "plain_document");
pub static PLAIN_OPERAND: Import = Import::new("dwindle._inputs.metadata", "plain_operand");
pub static SCAN_JSON: Import = Import::new("dwindle._inputs.metadata", "scan_json");
pub static DATETIME: Import = Import::new("datetime", "datetime");
pub static TIMEDELTA: Import = Import::new("datetime", "timedelta");
pub static EPOCH: Import = Import::new("dwindle._inputs.cells", "EPOCH");
pub static WALL_EPOCH: Import = Import::new("dwindle._inputs.cells", "WALL_EPOCH");

// Zones.
pub static OFFSETS_AT: Import = Import::new("dwindle._inputs.cells", "offsets_at");

// For the kernels, which are native methods with no Python around them.
pub static READ_ARGUMENT: Import = Import::new("dwindle._inputs.arguments", "read_argument");
pub static BROADCAST: Import = Import::new("dwindle._inputs.arguments", "broadcast");
pub static RANKING: Import = Import::new("dwindle._ranking", "Ranking");
pub static HOOK_ACTIONS: Import = Import::new("dwindle._kernels.confidence", "HOOK_ACTIONS");

// For Ctrl-C.
pub static MAIN_THREAD: Import = Import::new("threading", "main_thread");
pub static CURRENT_THREAD: Import = Import::new("threading", "current_thread");

pub struct Import {
    module: &'static str,
    name: &'static str,
    found: PyOnceLock<Py<PyAny>>,
}

impl Import {
    const fn new(module: &'static str, name: &'static str) -> Self {
        Self { module, name, found: PyOnceLock::new() }
    }

    #[inline]
    pub fn get<'py>(&'static self, py: Python<'py>) -> PyResult<&'py Bound<'py, PyAny>> {
        if let Some(found) = self.found.get(py) {
            return Ok(found.bind(py));
        }
        // Imported before the cell is touched, so that no thread ever holds it across an import.
        let _running = exit::python_may_run(py);
        let found = py.import(self.module)?.getattr(self.name)?.unbind();
        Ok(self.found.get_or_init(py, || found).bind(py))
    }

    pub fn call<'py>(
        &'static self,
        py: Python<'py>,
        arguments: impl PyCallArgs<'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let _running = exit::python_may_run(py);
        self.get(py)?.call1(arguments)
    }
}
