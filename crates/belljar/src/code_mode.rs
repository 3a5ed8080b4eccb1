//! Code Mode: one TypeScript program calls many tools. The tools run here, the program runs in the
//! sandbox, and only its result comes back.
//!
//! ```no_run
//! use belljar::code_mode::RunOptions;
//! use belljar::tools::Tools;
//!
//! # async fn example(sandbox: belljar::Sandbox) -> belljar::Result<()> {
//! let source = "const { content } = await external_read_file({ path: 'a.txt' });
//!               return content.length";
//! let tools = Tools::for_sandbox(&sandbox);
//! let report = sandbox.code_mode()?.run(source, &tools, RunOptions::new()).await?;
//! println!("{}", report.result);
//! # Ok(())
//! # }
//! ```

pub use belljar_jobs::tools::code_mode::{
    CodeMode, CodeOptions, Engine, ProgramError, ProgramEvent, Report, RunOptions, Servers,
    declarations,
};
