//! A seeded simulation: the real namespace and block manager among pretend datanodes and writers.
//!
//! Messages are dropped, repeated and late, and every party crashes. The invariants are checked as it
//! goes, and once the faults stop the cluster must come back to full health by itself.

mod datanode;
mod faults;
mod oracle;
mod scale;
mod world;
mod writer;

use std::panic::catch_unwind;

pub use scale::scale;

use self::world::World;
use self::writer::Writer;

const STEPS: usize = 500;
const WRITERS: usize = 3;

/// Runs the seeds `FROM..TO`, and panics with the first that fails.
pub fn run_seeds(range: &str) {
    let parse = |(from, to): (&str, &str)| Some(from.parse::<u64>().ok()?..to.parse().ok()?);
    let seeds = range.split_once("..").and_then(parse).expect("seeds are written FROM..TO");
    let (mut closed_bytes, mut recoveries) = (0, 0);
    for seed in seeds.clone() {
        let Ok(oracle) = catch_unwind(|| run(seed)) else {
            panic!("seed {seed} failed; replay it with DFS_SIM_SEEDS={seed}..{}", seed + 1);
        };
        closed_bytes += oracle.closed_bytes;
        recoveries += oracle.recoveries;
    }
    println!("seeds {seeds:?} passed: {closed_bytes} bytes verified, {recoveries} recoveries");
    assert!(seeds.count() < 10 || (closed_bytes > 0 && recoveries > 0), "nothing happened");
}

fn run(seed: u64) -> oracle::Oracle {
    let mut world = World::new(seed, 2 + seed as usize % 4);
    let mut writers: Vec<Option<Writer>> = (0..WRITERS).map(|_| None).collect();
    let fault_odds = [15, 40, 150][world.random.usize(..3)];
    for _ in 0..STEPS {
        for slot in &mut writers {
            let writer = slot.take().unwrap_or_else(|| Writer::new(&mut world));
            *slot = writer.step(&mut world);
        }
        if world.one_in(fault_odds / 5) {
            world.cause_fault();
        }
        world.read_something();
        world.step();
    }
    world.heal();
    world.oracle
}
