//! The same world at size: a restart with every node reporting, then the loss of one node.

use std::time::Instant;

use bytes::Bytes;
use dfs_namenode::stored::{AddBlock, Commit, Complete, Create, Operation};
use dfs_proto::wire::{CreateRequest, Layout};
use dfs_proto::{Block, InodeId};

use super::datanode::{Replica, digest};
use super::world::World;

const REPLICATION: usize = 3;
const BLOCKS_PER_FILE: usize = 100;
const DATA: &[u8] = b"the same few bytes in every block";
const MAX_STEPS: usize = 100_000;

/// Prints the times, and returns how much the process grew for each replica that was reported.
pub fn scale(datanodes: usize, replicas: usize) -> f64 {
    let mut world = World::new(0, datanodes);
    world.calm = true;
    world.step();
    world.start_namenode();
    let files = replicas.div_ceil(REPLICATION * BLOCKS_PER_FILE);
    (0..files).for_each(|number| fill_file(&mut world, number));
    let replicas = (files * BLOCKS_PER_FILE * REPLICATION) as u64;
    println!("{datanodes} datanodes, {replicas} replicas");

    let run_until_whole = |world: &mut World, what: &str| {
        let (start, steps) = (Instant::now(), 0..MAX_STEPS);
        world.longest_event = Default::default();
        let whole = steps.into_iter().any(|_| {
            world.step();
            let live = world.blocks.datanodes().into_iter().filter(|node| node.live);
            live.map(|node| node.replicas).sum::<u64>() == replicas
                && !world.blocks.is_busy(&world.namespace)
        });
        assert!(whole, "{what} did not end");
        let each_ns = start.elapsed().as_nanos() / u128::from(replicas);
        println!(
            "{what}: {:.1?} ({each_ns} ns a replica); longest event {:.1?}",
            start.elapsed(),
            world.longest_event
        );
    };
    let before = resident_bytes();
    run_until_whole(&mut world, "taking in and surveying every report");
    let bytes_per_replica = resident_bytes().saturating_sub(before) as f64 / replicas as f64;
    println!("resident memory grew by {bytes_per_replica:.1} bytes a replica");
    world.crash_datanode(0);
    run_until_whole(&mut world, "replacing a lost datanode's replicas");
    bytes_per_replica
}

/// Goes straight to the namespace and the disks, as if the namenode had since restarted.
fn fill_file(world: &mut World, number: usize) {
    let apply = |world: &mut World, operation| {
        let command = world.command(operation);
        world.namespace.apply(&command).unwrap().outcome.unwrap()
    };
    let request = CreateRequest {
        path: format!("/file{number}"),
        layout: Some(Layout::replicated(REPLICATION as u32)),
        block_size: Some(512),
        ..CreateRequest::default()
    };
    let created = apply(world, Operation::Create(Create { request, pipeline: Vec::new() }));
    let inode: InodeId = created.status.unwrap().inode;
    let mut previous = None;
    for _ in 0..BLOCKS_PER_FILE {
        let added =
            apply(world, Operation::AddBlock(AddBlock { inode, previous, pipeline: Vec::new() }));
        let block = Block { length: DATA.len() as u64, ..added.block.unwrap().block };
        let mut holders = Vec::new();
        while holders.len() < REPLICATION {
            let index = world.random.usize(..world.datanodes.len());
            holders.extend((!holders.contains(&index)).then_some(index));
        }
        for index in holders {
            world.datanodes[index]
                .replicas
                .insert(block.id, Replica::finished(block.stamp, Bytes::from_static(DATA)));
        }
        previous = Some(Commit { block, digest: digest(DATA) });
    }
    apply(world, Operation::Complete(Complete { inode, last: previous }));
}

fn resident_bytes() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    line.trim().trim_end_matches(" kB").parse::<u64>().unwrap() * 1024
}
