//! Sorts records: samples the keys, sends each record to the bucket of its range, and sorts each bucket.

mod check;
mod csv;
mod head;
mod integers;
pub(crate) mod keys;
mod map;
mod number;
mod options;
mod reduce;
mod rows;
mod sample;
mod survey;

use dfs_proto::{Error, Result, bail};
use serde::{Deserialize, Serialize};

use crate::records::{Ranges, Samples, cut_evenly};
use crate::{Job, JobSpec, Origin, Planner, Task};
use integers::{Domain, IntegerRanges, Places};
use keys::{Keys, Shape};
pub use options::{By, OnError, Sort};
use survey::Layout;

#[derive(Serialize, Deserialize)]
pub enum Step {
    Survey,
    Check(Layout, Option<check::Culprit>),
    Sample(Layout, u64),
    Map(Layout, Ranges, Option<IntegerRanges>),
    Reduce(reduce::Plan),
    SetAside,
}

impl Job for Sort {
    const NAME: &'static str = "sort";
    const ABOUT: &'static str = "Sort numbers, text, CSV or JSON Lines";
    type Step = Step;

    fn complete(&self, spec: &mut JobSpec) -> Result<()> {
        Keys::new(self)?;
        if self.check && !spec.inputs.is_empty() { Ok(()) } else { spec.take_last_as_output() }
    }

    fn plan(&self, planner: &mut Planner) -> Result<()> {
        if self.limit.is_some() && planner.parts().is_some_and(|parts| parts > 1) {
            bail!(InvalidInput, "--limit writes one part, so it cannot go with --parts");
        }
        let keys = Keys::new(self)?;
        let layout = Layout::survey(&keys, planner)?;
        if self.check {
            return check::plan(self, &keys, layout, planner);
        }

        let input_bytes = planner.input_bytes();
        let parts = if self.limit.is_some() { 1 } else { planner.parts_for(input_bytes) };
        let buckets = Ranges::buckets_for(planner, parts);
        let (mut samples, mut places): (Vec<Samples>, Vec<Vec<Places>>) = Default::default();
        if buckets > 1 {
            let step = Step::Sample(layout.clone(), Samples::stride_bytes(input_bytes, buckets));
            (samples, places) = planner.map("sample", &step)?.reports()?.into_iter().unzip();
        }
        let ranges = Ranges::from_samples(&samples, buckets, keys.is_reversed);
        let integers = (keys.shape == Shape::Number).then(|| {
            // With a decimal comma, a point is no part of a plain line.
            let places = if keys.has_decimal_point() { places.concat() } else { Vec::new() };
            IntegerRanges::new(&samples, &places, &ranges)
        });
        let reduce = reduce::Plan {
            domain: integers.as_ref().map_or(Domain::SIGNED, |integers| integers.domain),
            one_key_buckets: ranges.one_key_buckets(),
            header: layout.header.clone(),
        };
        let mapped = planner.map("map", &Step::Map(layout, ranges, integers))?;
        if keys.shape == Shape::Fields
            && planner.counter("records_in") > 0
            && !mapped.reports()?.contains(&true)
        {
            planner.note(
                "the first key is empty in every line; check -k, or name the separator with -t"
                    .into(),
            );
        }
        let (rejected_bytes, bucket_bytes) = mapped.bucket_bytes.split_last().unwrap_or((&0, &[]));
        planner.reduce(
            "reduce",
            &Step::Reduce(reduce),
            &[&mapped],
            &cut_evenly(bucket_bytes, parts),
        )?;
        if *rejected_bytes > 0 {
            let bucket = bucket_bytes.len() as u32;
            planner.reduce(
                "reject",
                &Step::SetAside,
                &[&mapped],
                std::slice::from_ref(&(bucket..bucket + 1)),
            )?;
        }
        self.account(planner)
    }

    fn run(&self, step: Step, task: &Task) -> Result<()> {
        let keys = Keys::new(self)?;
        match step {
            Step::Survey => survey::run(&keys, task),
            Step::Check(layout, culprit) => {
                check::run(self, &keys.with_types(&layout.types), task, &layout, culprit)
            }
            Step::Sample(layout, stride_bytes) => {
                sample::run(self, &keys.with_types(&layout.types), task, stride_bytes)
            }
            Step::Map(layout, ranges, integers) => map::run(
                self,
                &keys.with_types(&layout.types),
                task,
                &layout,
                &ranges,
                integers.as_ref(),
            ),
            Step::Reduce(plan) => reduce::run(self, &keys, task, &plan),
            Step::SetAside => reduce::write_rejected(task),
        }
    }
}

impl Sort {
    /// Checks that no record went missing, and tells the user of those that were set aside.
    fn account(&self, planner: &Planner) -> Result<()> {
        let [read, written, dropped] =
            ["records_in", "records_out", "duplicates_dropped"].map(|it| planner.counter(it));
        if read != written + dropped && self.limit != Some(written) {
            bail!(
                Internal,
                "{read} records were read, but {written} written and {dropped} dropped; nothing is published"
            );
        }
        for (counter, what) in
            [("title_rows", "title rows and repeated headers"), ("records_rejected", "bad records")]
        {
            if let count @ 1.. = planner.counter(counter) {
                planner.note(format!("{what} set aside in _rejected: {count}"));
            }
        }
        Ok(())
    }

    /// The error for a bad record, with the ways out that are the same for all.
    #[cold]
    fn reject(&self, origin: &Origin, offset: u64, why: String) -> Error {
        let mut error = origin.reject(offset, why);
        let may_be_header = offset <= crate::input::BYTE_ORDER_MARK.len() as u64
            && !self.header
            && self.key.is_empty();
        if may_be_header && error.message.contains(" line 1: ") {
            error.message += ", or --header if it is a header";
        } else if !self.check {
            error.message += ", or --on-error skip to set such records aside";
        }
        error
    }
}
