//! Runs the namenode's simulation: many seeds, or one very large cluster.

#[path = "../tests/namenode/simulation/mod.rs"]
mod simulation;

use std::process::ExitCode;

const MAX_BYTES_PER_REPLICA: f64 = 40.0;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["seeds", range] => simulation::run_seeds(range),
        ["scale"] => {
            if simulation::scale(1000, 10_000_000) > MAX_BYTES_PER_REPLICA {
                eprintln!("that is over the limit of {MAX_BYTES_PER_REPLICA} bytes a replica");
                return ExitCode::FAILURE;
            }
        }
        _ => {
            eprintln!("usage: simulate seeds FROM..TO | simulate scale");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}
