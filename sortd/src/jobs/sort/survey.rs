//! A first look at a table: its header, the type of each key, and which splits start inside quotes.

use dfs_proto::{Result, bail};
use serde::{Deserialize, Serialize};

use super::csv::ends_inside;
use super::head::{Head, Header};
use super::keys::{Extractor, Keys, Look, Place, Shape, is_named};
use super::rows::{Rows, Visitor};
use super::{By, Step};
use crate::{Origin, Planner, Split, Task};

/// A key's type is that of most of its first values, of which there are at most this many.
const VOTERS: usize = 1000;

/// What every later task needs to know of the input.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Layout {
    pub(super) types: Vec<By>,
    pub(super) header: Option<Vec<u8>>,
    /// The positions of the splits whose first line lies in a quoted cell, sorted.
    inside: Vec<u64>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Votes {
    /// For each of the key's first values, whether it is text.
    are_texts: Vec<bool>,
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
            if keys.is_table()
                && findings.iter().any(|it| it.has_rows)
                && !findings.iter().any(|it| it.votes[index].is_present)
            {
                match &key.place {
                    Place::Name(name) if keys.shape == Shape::Jsonl => {
                        bail!(InvalidInput, "no record has a field named {name}; check --key")
                    }
                    Place::Name(_) => {}
                    Place::Fields(range) => bail!(
                        InvalidInput,
                        "no row has a column {}; check -k, or name the separator with -t",
                        range.columns().0 + 1
                    ),
                }
            }
            let outside =
                findings.iter().filter(|it| layout.inside.binary_search(&it.position).is_err());
            let votes = outside.flat_map(|it| &it.votes[index].are_texts).take(VOTERS);
            let is_text = votes.map(|&is_text| if is_text { 1 } else { -1 }).sum::<i32>() > 0;
            layout.types.push(key.declared.unwrap_or(if is_text { By::Text } else { By::Number }));
        }
        Ok(layout)
    }
}

struct Ballot<'a> {
    keys: &'a Keys,
    extractor: Extractor<'a>,
    has_rows: bool,
    votes: Vec<Votes>,
}

impl Ballot<'_> {
    fn is_closed(&self) -> bool {
        let is_settled = |(key, votes): (&super::keys::Key, &Votes)| match key.declared {
            Some(_) => votes.is_present || !self.keys.is_table(),
            None => votes.are_texts.len() == VOTERS,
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
            let voter = value.filter(|value| !value.is_empty() && votes.are_texts.len() < VOTERS);
            votes.are_texts.extend(voter.map(|value| self.keys.look(value) == Look::Text));
            Ok(())
        });
        self.has_rows |= is_record == Ok(true);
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
        has_rows: false,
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
        has_rows: ballot.has_rows,
        votes: ballot.votes,
    })
}
