//! Python and JavaScript on Jupyter kernels in the sandbox, with state that lasts between cells.
//!
//! ```no_run
//! use belljar::interpreter::Cell;
//!
//! # async fn example(sandbox: belljar::Sandbox) -> belljar::Result<()> {
//! let interpreter = sandbox.interpreter()?;
//! interpreter.run(Cell::new("x = 6")).await?;
//! assert_eq!(interpreter.run(Cell::new("x * 7")).await?.text(), Some("42"));
//! # Ok(())
//! # }
//! ```

pub use belljar_jobs::interpreter::{
    Cell, CellEnd, CellError, CellEvent, CellStatus, ContextInfo, ContextOptions, Execution,
    Interpreter, Language, RichResult, RunningCell,
};
