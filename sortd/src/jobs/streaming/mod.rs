//! Runs users' own programs as mapper, combiner and reducer, on Hadoop Streaming's terms.

mod aggregate;
mod environment;
mod options;
mod process;
mod settings;
mod shuffle;
mod stderr;
mod warden;

use dfs_proto::limits::MAX_PARTS;
use dfs_proto::{ErrorKind, Result, bail};
use serde::{Deserialize, Serialize};

use crate::records::Sorter;
use crate::{Job, JobSpec, Part, Planner, Split, Task};
use aggregate::Aggregate;
use environment::Environment;
pub use options::Streaming;
use process::Receiver;
use settings::Cut;
use shuffle::{Collector, Partitions};

#[derive(Serialize, Deserialize)]
pub enum Step {
    Map(Partitions),
    Reduce(Partitions),
}

impl Job for Streaming {
    const NAME: &'static str = "streaming";
    const ABOUT: &'static str = "Run your own mapper and reducer, with Hadoop Streaming's flags";
    const PATHS: &'static str = "-input PATH -output PATH -mapper COMMAND -reducer COMMAND";
    type Step = Step;

    fn complete(&self, spec: &mut JobSpec) -> Result<()> {
        spec.inputs.extend(
            self.input.iter().flat_map(|list| options::split_at_commas(list)).map(Into::into),
        );
        spec.inputs.extend(self.output.clone());
        spec.take_last_as_output()?;
        if !self.input.is_empty() && self.output.is_none() {
            bail!(InvalidInput, "streaming needs -output");
        }
        for (role, command) in
            [("mapper", &self.mapper), ("combiner", &self.combiner), ("reducer", &self.reducer)]
        {
            command.as_ref().map(|command| environment::words(role, command)).transpose()?;
        }
        spec.compression = self.resolve()?.compression.map(Into::into);
        spec.files = self.shipped_files()?;
        Ok(())
    }

    fn exit_code(failure: ErrorKind) -> u8 {
        match failure {
            ErrorKind::NotFound => 2,
            ErrorKind::AlreadyExists => 4,
            _ => 1,
        }
    }

    fn plan(&self, planner: &mut Planner) -> Result<()> {
        let settings = self.resolve()?;
        let reducers = settings.reducers.or(planner.parts()).unwrap_or(1);
        if reducers > MAX_PARTS {
            bail!(InvalidInput, "-numReduceTasks must be at most {MAX_PARTS}");
        }
        planner.cut_at_blocks(settings.least_split_bytes, settings.most_split_bytes);
        let partitions = Partitions::new(reducers, planner.bucket_limit());
        let mapped = planner.map("map", &Step::Map(partitions))?;
        if reducers == 0 {
            return Ok(());
        }
        let each = partitions.buckets_each;
        let buckets: Vec<_> =
            (0..reducers).map(|reducer| reducer * each..(reducer + 1) * each).collect();
        planner.reduce("reduce", &Step::Reduce(partitions), &[&mapped], &buckets)?;
        let [sent, received] =
            ["map_output_records", "reduce_input_records"].map(|it| planner.counter(it));
        if sent != received {
            bail!(
                InvalidInput,
                "the mappers gave {sent} records and the reducers got {received}; a mapper must give the same output when it is run again"
            );
        }
        Ok(())
    }

    fn run(&self, step: Step, task: &Task) -> Result<()> {
        match step {
            Step::Map(partitions) if partitions.reducers == 0 => {
                let environment = Environment::new(self, task, partitions)?;
                let mut output = Output::new(&environment, &environment.settings.map_output);
                task.splits().iter().try_for_each(|split| {
                    map(&environment, split, &mut |line| output.write(line))
                })?;
                output.close()
            }
            Step::Map(partitions) => {
                let environment = Environment::new(self, task, partitions)?;
                let mut collector = Collector::new(&environment);
                for run in task.runs() {
                    run.iter().try_for_each(|split| {
                        map(&environment, split, &mut |line| collector.collect(line))
                    })?;
                    collector.flush()?;
                }
                task.count("map_output_records", collector.count);
                Ok(())
            }
            Step::Reduce(partitions) => reduce(&Environment::new(self, task, partitions)?),
        }
    }
}

/// Each split has a process of its own, since the environment names its file.
fn map(environment: &Environment, split: &Split, receive: &mut Receiver) -> Result<()> {
    let task = environment.task;
    let mut lines = task.open(split)?;
    if !lines.is_splittable() && split.start > 0 {
        return Ok(());
    }
    let (mut mapper, mut count) =
        (environment.start("mapper", environment.job.mapper.as_deref(), Some(split))?, 0);
    task.read_split(split, &mut lines, |chunk| {
        chunk.lines().inspect(|_| count += 1).try_for_each(|line| match &mut mapper {
            Some(mapper) => mapper.send(&[line], receive),
            None => receive(line),
        })
    })?;
    task.count("records_in", count);
    mapper.map_or(Ok(()), |mapper| mapper.finish(receive))
}

fn reduce(environment: &Environment) -> Result<()> {
    let Environment { job, settings, task, .. } = environment;
    let mut output = Output::new(environment, &settings.reduce_output);
    let mut aggregate = (job.reducer.as_deref() == Some("aggregate")).then(Aggregate::default);
    let mut reducer = environment.start(
        "reducer",
        job.reducer.as_deref().filter(|_| aggregate.is_none()),
        None,
    )?;
    let (mut sorter, mut count) = (Sorter::new(task, false), 0);
    task.read_buckets(|piece| {
        sorter.sort(piece.records(), piece.is_last, |record| {
            let (key, value) = environment.pair(record);
            count += 1;
            match (&mut reducer, &mut aggregate) {
                (Some(reducer), _) => reducer
                    .send(&[key, &settings.reduce_input_separator, value], &mut |line| {
                        output.write(line)
                    }),
                (_, Some(aggregate)) => aggregate.add(key, value, &mut |line| output.write(line)),
                (None, None) => output.write_pair(key, value),
            }
        })
    })?;
    task.count("reduce_input_records", count);
    reducer.map_or(Ok(()), |reducer| reducer.finish(&mut |line| output.write(line)))?;
    aggregate.map_or(Ok(()), |mut aggregate| aggregate.finish(&mut |line| output.write(line)))?;
    output.close()
}

/// A task's part of the output. Each line is a key, the separator and a value, even an empty one.
struct Output<'a> {
    environment: &'a Environment<'a>,
    cut: &'a Cut,
    part: Option<Part<'a>>,
    count: u64,
}

impl<'a> Output<'a> {
    fn new(environment: &'a Environment<'a>, cut: &'a Cut) -> Self {
        Self { environment, cut, part: None, count: 0 }
    }

    fn part(&mut self) -> Result<&mut Part<'a>> {
        let task = self.environment.task;
        match &mut self.part {
            Some(part) => Ok(part),
            none => Ok(none.insert(task.create_file(format!("part-{:05}", task.index()))?)),
        }
    }

    fn write(&mut self, line: &[u8]) -> Result<()> {
        let (key, value) = self.cut.apply(line);
        self.write_pair(key, value)
    }

    fn write_pair(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        self.count += 1;
        let (separator, part) = (&self.environment.settings.output_separator, self.part()?);
        part.write(key)?;
        part.write(separator)?;
        part.write_line(value)
    }

    fn close(mut self) -> Result<()> {
        if !self.environment.job.lazy_output {
            self.part()?;
        }
        self.environment.task.count("records_out", self.count);
        self.part.map_or(Ok(()), Part::close)
    }
}
