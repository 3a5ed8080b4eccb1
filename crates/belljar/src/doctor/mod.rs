//! What this host can really enforce.
