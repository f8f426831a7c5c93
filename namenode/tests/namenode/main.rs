//! The namenode by itself: against a model, through restarts and damage, and in simulation.

mod blocks;
mod fixture;
mod hadoop;
mod history;
mod model;
mod names;
mod rights;
mod rights_model;
mod simulation;
mod storage;

#[test]
fn simulation_keeps_the_invariants() {
    simulation::run_seeds(&std::env::var("DFS_SIM_SEEDS").unwrap_or("0..40".into()));
}

/// Other tests share the process, so memory is judged only by the `simulate` example.
#[test]
fn a_wide_cluster_reports_and_replaces_a_lost_node() {
    simulation::scale(30, 9000);
}
