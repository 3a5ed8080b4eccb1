//! Code Mode's engine: TypeScript in, tool calls out.
