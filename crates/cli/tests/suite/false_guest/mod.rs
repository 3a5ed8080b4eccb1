//! The host against a guest that lies, floods or says nothing.

mod copies;
mod floods;
mod impostor;
mod keeper;
mod lies;
mod silence;
