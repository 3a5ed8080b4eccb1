//! Changes to a host folder that a sandbox holds back for review.

mod baseline;

pub(crate) use self::baseline::Baseline;
