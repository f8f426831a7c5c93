//! Whole jobs, run in this process.

mod gnu_sort;
mod inputs;
mod local;
mod sort_cases;
mod sort_properties;
mod streaming;
mod tables;
mod tera;
