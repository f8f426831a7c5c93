//! The `sortd` program, with the built-in jobs.

fn main() -> std::process::ExitCode {
    dfs::job_program::main(sortd::Jobs::built_in())
}
