//! Limits and the doctor.
