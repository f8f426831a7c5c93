//! Whole jobs, run in this process.

mod local;
mod sort_cases;
mod sort_properties;
