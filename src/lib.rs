//! What the `dfs` and `sortd` programs share: sizes as users write them, and running as a server.

pub mod job_program;
pub mod machine;
pub mod server;
pub mod size;
