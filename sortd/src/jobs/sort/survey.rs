//! A first look at a table: its header, the type of each key, and which splits start inside quotes.

use dfs_proto::{Result, bail};
use serde::{Deserialize, Serialize};

use super::csv::ends_inside;
use super::head::{Head, Header};
use super::keys::{Extractor, Keys, Look, Shape, is_named};
use super::rows::{Rows, Visitor};
use super::{By, Step};
use crate::{Origin, Planner, Split, Task};

/// A key's type is that of most of its first values, of which there are at most this many.
const VOTERS: u32 = 1000;

/// What every later task needs to know of the input.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Layout {
    pub(super) types: Vec<By>,
    pub(super) header: Option<Vec<u8>>,
    /// The positions of the splits whose first line lies in a quoted cell, sorted.
    inside: Vec<u64>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Votes {
    numbers: u32,
    texts: u32,
    is_present: bool,
}

#[derive(Serialize, Deserialize)]
struct Finding {
    position: u64,
    /// For the first split of a file: the file, its separator and its header.
    start: Option<(String, u8, Option<Header>)>,
    /// Whether its lines end inside quotes, if they start outside and if they start inside.
    ends_inside: [bool; 2],
    has_rows: bool,
    votes: Vec<Votes>,
}

impl Layout {
    pub(super) fn starts_inside(&self, split: &Split) -> bool {
        self.inside.binary_search(&split.position).is_ok()
    }

    pub(super) fn survey(keys: &Keys, planner: &mut Planner) -> Result<Self> {
        let mut layout = Self::default();
        if !keys.is_table() && !keys.has_header {
            return Ok(layout);
        }
        let mut findings: Vec<_> = planner
            .map("survey", &Step::Survey)?
            .reports::<Vec<Finding>>()?
            .into_iter()
            .flatten()
            .collect();
        findings.sort_by_key(|finding| finding.position);

        let mut is_inside = false;
        let mut headers = findings
            .iter()
            .filter_map(|it| it.start.as_ref())
            .filter_map(|(file, separator, header)| Some((file, separator, header.as_ref()?)));
        if let Some((first_file, separator, first)) = headers.next() {
            let is_alike = |other: &Header| {
                other.names.len() == first.names.len()
                    && other.names.iter().zip(&first.names).all(|(a, b)| is_named(a, b))
            };
            if let Some((file, ..)) =
                headers.find(|other| other.1 != separator || !is_alike(other.2))
            {
                bail!(
                    InvalidInput,
                    "{file} and {first_file} have different headers or separators; sort them apart"
                );
            }
            layout.header = Some(first.line.clone());
        }
        for finding in &findings {
            is_inside &= finding.start.is_none();
            layout.inside.extend(is_inside.then_some(finding.position));
            is_inside = finding.ends_inside[usize::from(is_inside)];
        }

        for (index, key) in keys.keys.iter().enumerate() {
            let mut votes = findings.iter().map(|finding| finding.votes[index]);
            if keys.shape == Shape::Jsonl
                && findings.iter().any(|it| it.has_rows)
                && !votes.clone().any(|it| it.is_present)
            {
                bail!(
                    InvalidInput,
                    "no record has a field named {}; check --key",
                    keys.names().nth(index).unwrap_or_default()
                );
            }
            let is_text =
                votes.find(|it| it.numbers + it.texts > 0).is_some_and(|it| it.texts > it.numbers);
            layout.types.push(key.declared.unwrap_or(if is_text { By::Text } else { By::Number }));
        }
        Ok(layout)
    }
}

struct Ballot<'a> {
    keys: &'a Keys,
    extractor: Extractor<'a>,
    rows: u32,
    votes: Vec<Votes>,
}

impl Ballot<'_> {
    fn is_closed(&self) -> bool {
        let is_settled = |(key, votes): (&super::keys::Key, &Votes)| match key.declared {
            Some(_) => votes.is_present || self.keys.shape != Shape::Jsonl,
            None => self.rows >= VOTERS && votes.numbers + votes.texts > 0,
        };
        self.keys.keys.iter().zip(&self.votes).all(is_settled)
    }
}

impl Visitor for Ballot<'_> {
    fn row(&mut self, row: &[u8], _: &Origin, _: u64) -> Result<()> {
        if self.is_closed() {
            return Ok(());
        }
        // A bad row is left for the map stage to report.
        let is_record = self.extractor.values(row, |index, value| {
            let votes = &mut self.votes[index];
            votes.is_present |= value.is_some();
            match value.filter(|value| !value.is_empty()).map(|value| self.keys.look(value)) {
                Some(Look::Text) => votes.texts += 1,
                Some(Look::Number | Look::OtherSpelling) => votes.numbers += 1,
                None => {}
            }
            Ok(())
        });
        self.rows += u32::from(is_record == Ok(true));
        Ok(())
    }
}

pub(super) fn run(keys: &Keys, task: &Task) -> Result<()> {
    task.report(
        &task
            .splits()
            .iter()
            .map(|split| survey_split(keys, task, split))
            .collect::<Result<Vec<_>>>()?,
    )
}

fn survey_split(keys: &Keys, task: &Task, split: &Split) -> Result<Finding> {
    let mut lines = task.open(split)?;
    let head = Head::read(keys, &mut lines)?;
    let mut rows = Rows::new(keys, &head, false);
    let mut ballot = Ballot {
        keys,
        extractor: Extractor::new(keys, &head),
        rows: 0,
        votes: vec![Votes::default(); keys.keys.len()],
    };
    let is_followed =
        keys.shape == Shape::Csv && lines.is_splittable() && split.end < split.file.length;
    let mut states = [false, true];
    lines.select(split.start, split.end)?;
    while is_followed || !ballot.is_closed() {
        let Some(chunk) = lines.next_chunk()? else { break };
        // The guess that the split starts outside quotes may be wrong, so an error only ends the vote.
        if !ballot.is_closed() && rows.feed(chunk, &mut ballot).is_err() {
            rows = Rows::new(keys, &head, false);
        }
        let data = chunk.split_at(head.data_offset).1.bytes;
        let follow = |is_inside| is_followed && ends_inside(data, is_inside, head.separator);
        states = if states[0] == states[1] { [follow(states[0]); 2] } else { states.map(follow) };
    }
    let start = (split.start == 0)
        .then(|| (split.file.location.clone(), head.separator, head.header.clone()));
    let ends_inside = if is_followed { states } else { [false; 2] };
    Ok(Finding {
        position: split.position,
        start,
        ends_inside,
        has_rows: ballot.rows > 0,
        votes: ballot.votes,
    })
}
