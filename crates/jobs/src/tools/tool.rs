use std::fmt;
use std::sync::{Arc, LazyLock};

use belljar_wire::{Error, Result};
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::schema::{self, Checker};
use super::{CallContext, ToolOutput};

type Work = BoxFuture<'static, Result<ToolOutput>>;
/// Checks the arguments. The work does not begin until it is polled, so approval can come between.
type Prepare = dyn Fn(&Value, CallContext) -> Result<Work> + Send + Sync;
/// Made when first asked for: a server's start should not wait for it.
type Schema = Arc<LazyLock<Value, Box<dyn FnOnce() -> Value + Send>>>;

/// Something that an agent can call.
#[derive(Clone)]
pub struct Tool {
    name: String,
    description: String,
    input_schema: Schema,
    output_schema: Option<Schema>,
    hints: Hints,
    is_for_programs_only: bool,
    /// One of Code Mode's own, which a program cannot call.
    pub(crate) is_for_models_only: bool,
    /// If it needs a kernel: whether one seems to be there.
    pub(super) has_kernel: Option<bool>,
    pub(super) prepare: Arc<Prepare>,
    /// Why it cannot work here.
    pub(super) refusal: Option<Error>,
}

/// What a tool may do, as MCP describes it. The default assumes the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Hints {
    /// It changes nothing.
    pub read_only: bool,
    /// It can lose what exists, rather than only add.
    pub destructive: bool,
    /// A second call with the same arguments changes nothing more.
    pub idempotent: bool,
    /// It can reach things outside the sandbox.
    pub open_world: bool,
}

impl Hints {
    /// Only looks, within the sandbox.
    pub const READ_ONLY: Self =
        Self { read_only: true, destructive: false, idempotent: true, open_world: false };
    /// Only adds, within the sandbox.
    pub const ADDITIVE: Self = Self { read_only: false, idempotent: false, ..Self::READ_ONLY };
    /// Changes or removes, within the sandbox.
    pub const DESTRUCTIVE: Self = Self { destructive: true, ..Self::ADDITIVE };

    /// Sets [`idempotent`](Self::idempotent).
    pub const fn with_idempotent(self, idempotent: bool) -> Self {
        Self { idempotent, ..self }
    }

    /// Sets [`open_world`](Self::open_world).
    pub const fn with_open_world(self, open_world: bool) -> Self {
        Self { open_world, ..self }
    }
}

impl Default for Hints {
    fn default() -> Self {
        Self::DESTRUCTIVE.with_open_world(true)
    }
}

impl Tool {
    /// A tool whose arguments are checked against a JSON Schema before `handler` gets them. A
    /// schema that is not valid, or that refers to another document, checks nothing.
    pub fn new<F>(
        name: impl Into<String>,
        description: impl Into<String>,
        input_schema: Value,
        handler: impl Fn(Value, CallContext) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<ToolOutput>> + Send + 'static,
    {
        let checker = Checker::new(input_schema.clone());
        let parse = move |arguments: &Value| checker.check(arguments).map(|()| arguments.clone());
        Self::assemble(name.into(), description.into(), lazy(|| input_schema), parse, handler)
    }

    /// A tool whose schema comes from the type of its arguments.
    pub fn typed<A, F>(
        name: impl Into<String>,
        description: impl Into<String>,
        handler: impl Fn(A, CallContext) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema + Send + 'static,
        F: Future<Output = Result<ToolOutput>> + Send + 'static,
    {
        let schema = lazy(schema::of_input::<A>);
        Self::assemble(name.into(), description.into(), schema, schema::parse::<A>, handler)
    }

    /// Describes its structured content with a JSON Schema.
    pub fn with_output_schema(self, schema: Value) -> Self {
        Self { output_schema: Some(lazy(|| schema)), ..self }
    }

    /// Describes its structured content with a type.
    pub fn returning<T: JsonSchema + 'static>(self) -> Self {
        Self { output_schema: Some(lazy(schema::of_output::<T>)), ..self }
    }

    /// Says what it may do.
    pub fn with_hints(self, hints: Hints) -> Self {
        Self { hints, ..self }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What a model is told about it.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The JSON Schema of its arguments.
    pub fn input_schema(&self) -> &Value {
        &self.input_schema
    }

    /// The JSON Schema of its structured content.
    pub fn output_schema(&self) -> Option<&Value> {
        self.output_schema.as_deref().map(LazyLock::force)
    }

    /// What it may do.
    pub fn hints(&self) -> Hints {
        self.hints
    }

    /// Whether a model is to reach it through Code Mode, and not be offered it directly.
    pub fn is_for_programs_only(&self) -> bool {
        self.is_for_programs_only
    }

    pub(crate) fn for_models_only(self) -> Self {
        Self { is_for_models_only: true, ..self }
    }

    pub(crate) fn for_programs_only(self) -> Self {
        Self { is_for_programs_only: true, ..self }
    }

    pub(super) fn needing_kernel(self, is_found: bool) -> Self {
        Self { has_kernel: Some(is_found), ..self }
    }

    /// Holds the place of a tool that is missing, so that a policy can name it.
    pub(crate) fn unavailable(name: &str, why: Error) -> Self {
        let refusal = Err(why.clone());
        Self::new(name, "", true.into(), move |_, _| std::future::ready(Err(why.clone())))
            .available_if(refusal)
    }

    /// After an error it is not listed, and a call gets that error.
    pub(crate) fn available_if(self, check: Result<()>) -> Self {
        Self { refusal: self.refusal.or(check.err()), ..self }
    }

    /// Does not offer an argument that could only be refused.
    pub(super) fn without_argument(self, name: &'static str) -> Self {
        let whole = self.input_schema;
        let input_schema = lazy(move || {
            let mut schema = Value::clone(&whole);
            schema["properties"].as_object_mut().map(|properties| properties.shift_remove(name));
            schema
        });
        Self { input_schema, ..self }
    }

    fn assemble<A: Send + 'static, F>(
        name: String,
        description: String,
        input_schema: Schema,
        parse: impl Fn(&Value) -> Result<A> + Send + Sync + 'static,
        handler: impl Fn(A, CallContext) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<ToolOutput>> + Send + 'static,
    {
        let handler = Arc::new(handler);
        let prepare = move |arguments: &Value, context| -> Result<Work> {
            let (arguments, handler) = (parse(arguments)?, handler.clone());
            Ok(Box::pin(async move { handler(arguments, context).await }))
        };
        Self {
            name,
            description,
            input_schema,
            output_schema: None,
            hints: Hints::default(),
            is_for_programs_only: false,
            is_for_models_only: false,
            has_kernel: None,
            prepare: Arc::new(prepare),
            refusal: None,
        }
    }
}

impl fmt::Debug for Tool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Tool").field(&self.name).finish()
    }
}

fn lazy(make: impl FnOnce() -> Value + Send + 'static) -> Schema {
    Arc::new(LazyLock::new(Box::new(make)))
}
