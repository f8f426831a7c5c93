//! Checks the order of rows within and across files, and sums their checksums.

use dfs_proto::{Result, bail};
use serde::{Deserialize, Serialize};

use super::{KEY_BYTES, ROW_BYTES, check_lengths};
use crate::{Job, Planner, Task};

type Key = [u8; KEY_BYTES];

#[derive(Clone, Debug, clap::Args, Serialize, Deserialize)]
pub struct TeraValidate {}

#[derive(Serialize, Deserialize)]
pub enum ValidateStep {
    Check,
    Report { checksum: u128 },
}

/// What one split holds, if any row starts in it.
#[derive(Serialize, Deserialize)]
struct Stretch {
    position: u64,
    first_row: String,
    ends: [Key; 2],
    /// The sum of each row's CRC-32.
    checksum: u128,
}

impl Job for TeraValidate {
    const NAME: &'static str = "teravalidate";
    const ABOUT: &'static str = "Check that terasort's output is in order, and write its checksum";
    type Step = ValidateStep;

    fn plan(&self, planner: &mut Planner) -> Result<()> {
        check_lengths(planner)?;
        let reports = planner.map("check", &ValidateStep::Check)?.reports::<Vec<Stretch>>()?;
        let mut stretches: Vec<_> = reports.into_iter().flatten().collect();
        stretches.sort_by_key(|stretch| stretch.position);
        if let Some(pair) = stretches.windows(2).find(|pair| pair[0].ends[1] > pair[1].ends[0]) {
            bail!(InvalidInput, "{} is out of order", pair[1].first_row);
        }
        let checksum = stretches.iter().map(|stretch| stretch.checksum).sum();
        planner.generate("report", &ValidateStep::Report { checksum }, 1).map(drop)
    }

    fn run(&self, step: ValidateStep, task: &Task) -> Result<()> {
        if let ValidateStep::Report { checksum } = step {
            let mut part = task.create_part()?;
            part.write_line(format!("checksum\t{checksum:x}").as_bytes())?;
            task.count("records_out", 1);
            return part.close();
        }
        let mut stretches = Vec::new();
        for split in task.splits() {
            let name = |offset: u64| {
                format!("{} row {}", split.file.location, offset / ROW_BYTES as u64 + 1)
            };
            let mut stretch = None;
            task.read_fixed(split, ROW_BYTES as u64, |start, rows| {
                task.count("records_in", (rows.len() / ROW_BYTES) as u64);
                for (row, offset) in
                    rows.as_chunks::<ROW_BYTES>().0.iter().zip((start..).step_by(ROW_BYTES))
                {
                    let key: Key = std::array::from_fn(|at| row[at]);
                    let stretch = stretch.get_or_insert_with(|| Stretch {
                        position: split.position,
                        first_row: name(offset),
                        ends: [key; 2],
                        checksum: 0,
                    });
                    if std::mem::replace(&mut stretch.ends[1], key) > key {
                        bail!(InvalidInput, "{} is out of order", name(offset));
                    }
                    stretch.checksum += u128::from(crc_fast::crc32_iso_hdlc(row));
                }
                Ok(())
            })?;
            stretches.extend(stretch);
        }
        task.report(&stretches)
    }
}
