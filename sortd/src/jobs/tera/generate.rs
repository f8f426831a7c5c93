//! Writes rows that are the same whatever the number of parts.

use dfs_proto::{Result, bail};
use serde::{Deserialize, Serialize};

use super::{KEY_BYTES, ROW_BYTES};
use crate::{Job, JobSpec, Planner, Task};

/// The generator is x = MULTIPLIER * x + INCREMENT, modulo 2^128, from 0.
const MULTIPLIER: u128 = 0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645;
const INCREMENT: u128 = 0x4a69_6d47_7261_7952_4950_2020_2020_2001;

#[derive(Clone, Debug, clap::Args, Serialize, Deserialize)]
pub struct TeraGen {
    /// How many rows of 100 bytes; k, m, b and t stand for powers of a thousand
    #[arg(value_parser = parse_rows)]
    pub rows: u64,
}

fn parse_rows(text: &str) -> Result<u64, &'static str> {
    let lower = text.to_ascii_lowercase();
    let power =
        lower.chars().last().and_then(|last| "kmbt".find(last)).map_or(0, |at| at as u32 + 1);
    let digits = &lower[..lower.len() - usize::from(power > 0)];
    let rows = digits.parse::<u64>().ok().and_then(|count| count.checked_mul(1000u64.pow(power)));
    rows.filter(|rows| rows.checked_mul(ROW_BYTES as u64).is_some())
        .ok_or("write a count of rows like 1000, 50m or 10b")
}

impl Job for TeraGen {
    const NAME: &'static str = "teragen";
    const ABOUT: &'static str = "Write the rows that terasort sorts";
    const PATHS: &'static str = "ROWS OUTPUT";
    /// The number of parts.
    type Step = u32;

    fn complete(&self, spec: &mut JobSpec) -> Result<()> {
        spec.output = spec.inputs.pop();
        if spec.output.is_none() || !spec.inputs.is_empty() {
            bail!(InvalidInput, "teragen takes a count of rows and an output");
        }
        Ok(())
    }

    fn plan(&self, planner: &mut Planner) -> Result<()> {
        let parts = planner.parts_for(self.rows.saturating_mul(ROW_BYTES as u64));
        planner.generate("generate", &parts, parts).map(drop)
    }

    fn run(&self, parts: u32, task: &Task) -> Result<()> {
        let first_row =
            |part: u32| (u128::from(self.rows) * u128::from(part)).div_ceil(parts.into()) as u64;
        let rows = first_row(task.index())..first_row(task.index() + 1);
        let mut part = task.create_file(format!("part-m-{:05}", task.index()))?;
        let mut random = random_after(rows.start);
        for number in rows.clone() {
            random = random.wrapping_mul(MULTIPLIER).wrapping_add(INCREMENT);
            write_row(number, random, &mut part.room()[..ROW_BYTES]);
            part.advance(ROW_BYTES)?;
            if number % (1 << 16) == 0 {
                task.set_progress(number - rows.start, rows.end - rows.start);
            }
        }
        task.count("records_out", rows.end - rows.start);
        part.close()
    }
}

/// Doubles the stride at each bit of `steps`, so that any task can start in the middle.
fn random_after(steps: u64) -> u128 {
    let (mut random, mut multiplier, mut increment) = (0u128, MULTIPLIER, INCREMENT);
    for bit in 0..u64::BITS {
        if steps >> bit & 1 == 1 {
            random = random.wrapping_mul(multiplier).wrapping_add(increment);
        }
        (multiplier, increment) = (
            multiplier.wrapping_mul(multiplier),
            increment.wrapping_mul(multiplier.wrapping_add(1)),
        );
    }
    random
}

fn write_row(number: u64, random: u128, row: &mut [u8]) {
    let hex = |value: u64, place: usize| b"0123456789ABCDEF"[(value >> (4 * place)) as usize & 15];
    row[..KEY_BYTES].copy_from_slice(&random.to_be_bytes()[..KEY_BYTES]);
    row[10..12].copy_from_slice(&[0x00, 0x11]);
    row[12..28].fill(b'0');
    row[28..44].iter_mut().rev().enumerate().for_each(|(place, digit)| *digit = hex(number, place));
    row[44..48].copy_from_slice(&[0x88, 0x99, 0xAA, 0xBB]);
    row[48..96]
        .rchunks_exact_mut(4)
        .enumerate()
        .for_each(|(place, digits)| digits.fill(hex(random as u64, place)));
    row[96..].copy_from_slice(&[0xCC, 0xDD, 0xEE, 0xFF]);
}
