//! `--check`: each task checks its own runs, and the plan checks where they meet.

use dfs_proto::{Result, bail, excerpt};
use serde::{Deserialize, Serialize};

use super::head::Head;
use super::keys::{Extractor, Keys};
use super::rows::{Rows, Visitor};
use super::{Layout, Sort, Step};
use crate::{Origin, Planner, Task};

#[derive(Default, Serialize, Deserialize)]
struct Finding {
    position: u64,
    /// The first key and the last.
    ends: Option<[Vec<u8>; 2]>,
    is_disordered: bool,
}

/// The run with the first record that is out of order, and the key before that run.
#[derive(Serialize, Deserialize)]
pub struct Culprit {
    position: u64,
    key_before: Option<Vec<u8>>,
}

fn may_follow(sort: &Sort, keys: &Keys, before: &[u8], key: &[u8]) -> bool {
    let order = if keys.is_reversed { key.cmp(before) } else { before.cmp(key) };
    if sort.unique { order.is_lt() } else { order.is_le() }
}

pub(super) fn plan(sort: &Sort, keys: &Keys, layout: Layout, planner: &mut Planner) -> Result<()> {
    let checked = planner.map("check", &Step::Check(layout.clone(), None))?;
    let mut findings: Vec<_> = checked.reports::<Vec<Finding>>()?.into_iter().flatten().collect();
    findings.sort_by_key(|finding| finding.position);
    let mut key_before: Option<Vec<u8>> = None;
    for Finding { position, ends, is_disordered } in findings {
        let Some([first, last]) = ends else { continue };
        if is_disordered
            || key_before.as_ref().is_some_and(|before| !may_follow(sort, keys, before, &first))
        {
            // Its task reads it again, and this time fails with the file and line.
            planner.map("locate", &Step::Check(layout, Some(Culprit { position, key_before })))?;
            bail!(InvalidInput, "the input changed while it was checked");
        }
        key_before = Some(last);
    }
    Ok(())
}

struct Checker<'a> {
    sort: &'a Sort,
    keys: &'a Keys,
    extractor: Extractor<'a>,
    finding: Finding,
    is_culprit: bool,
    count: u64,
}

impl Visitor for Checker<'_> {
    fn row(&mut self, row: &[u8], origin: &Origin, offset: u64) -> Result<()> {
        let record =
            self.extractor.record(row).map_err(|why| self.sort.reject(origin, offset, why))?;
        let Some(key) = record.map(|record| record.key) else { return Ok(()) };
        self.count += 1;
        let Some([_, last]) = &mut self.finding.ends else {
            self.finding.ends = Some([key.into(), key.into()]);
            return Ok(());
        };
        self.finding.is_disordered |= !may_follow(self.sort, self.keys, last, key);
        if self.finding.is_disordered && self.is_culprit {
            let why = if last == key { "repeats the key before it" } else { "is out of order" };
            return Err(origin
                .reject(offset, format!("'{}' {why}", excerpt(&String::from_utf8_lossy(row)))));
        }
        key.clone_into(last);
        Ok(())
    }
}

pub(super) fn run(
    sort: &Sort,
    keys: &Keys,
    task: &Task,
    layout: &Layout,
    culprit: Option<Culprit>,
) -> Result<()> {
    let mut findings = Vec::new();
    for run in
        task.runs().filter(|run| culprit.as_ref().is_none_or(|it| it.position == run[0].position))
    {
        let ends =
            culprit.as_ref().and_then(|it| it.key_before.clone()).map(|key| [Vec::new(), key]);
        let finding = Finding { position: run[0].position, ends, is_disordered: false };
        let extractor = Extractor::new(keys, &Head::default());
        let mut checker =
            Checker { sort, keys, extractor, finding, is_culprit: culprit.is_some(), count: 0 };
        for split in run {
            let mut lines = task.open(split)?;
            let head = Head::read(keys, &mut lines)?;
            checker.extractor = Extractor::new(keys, &head);
            Rows::new(keys, &head, layout.starts_inside(split)).read_split(
                task,
                split,
                &mut lines,
                &mut checker,
            )?;
        }
        task.count("records_in", checker.count);
        findings.push(checker.finding);
    }
    task.report(&findings)
}
