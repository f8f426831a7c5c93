//! The sortd job service: scheduler, workers, shuffle and the jobs.
