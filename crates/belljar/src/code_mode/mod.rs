//! Code Mode: TypeScript programs that call tools.
