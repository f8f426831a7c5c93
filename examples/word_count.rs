//! A `sortd` with one more job: `word_count run wordcount INPUT... OUTPUT`.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde::{Deserialize, Serialize};
use sortd::records::{Record, RecordWriter, Sorter};
use sortd::{Job, Jobs, Planner, Result, Task};

/// The fields become the job's options.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct WordCount {
    /// Leave out the words that occur less often
    #[arg(long, default_value_t = 1)]
    pub min_count: u64,
}

#[derive(Serialize, Deserialize)]
pub enum Step {
    Count { buckets: u32 },
    Sum,
}

impl Job for WordCount {
    const NAME: &'static str = "wordcount";
    const ABOUT: &'static str = "Count each word";
    type Step = Step;

    fn plan(&self, planner: &mut Planner) -> Result<()> {
        let buckets = planner.parts_for(planner.input_bytes());
        let counted = planner.map("count", &Step::Count { buckets })?;
        let one_each: Vec<_> = (0..buckets).map(|bucket| bucket..bucket + 1).collect();
        planner.reduce("sum", &Step::Sum, &[&counted], &one_each).map(drop)
    }

    fn run(&self, step: Step, task: &Task) -> Result<()> {
        match step {
            Step::Count { buckets } => count(task, buckets),
            Step::Sum => self.sum(task),
        }
    }
}

fn count(task: &Task, buckets: u32) -> Result<()> {
    // Every worker must send a word to the same bucket, so the hash has no random seed.
    let hasher = BuildHasherDefault::<DefaultHasher>::new();
    let mut shuffle = RecordWriter::new(task, buckets as usize);
    task.read_input(|chunk| {
        let mut counts = HashMap::<&[u8], u64>::new();
        for word in chunk.bytes.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()) {
            *counts.entry(word).or_default() += 1;
        }
        counts.into_iter().try_for_each(|(word, count)| {
            let bucket = hasher.hash_one(word) % u64::from(buckets);
            shuffle.push(bucket as usize, Record { key: word, value: &count.to_le_bytes() })
        })
    })?;
    shuffle.flush()
}

impl WordCount {
    fn sum(&self, task: &Task) -> Result<()> {
        let mut part = task.create_part()?;
        let mut write = |word: &[u8], total: u64| {
            if total < self.min_count.max(1) {
                return Ok(());
            }
            task.count("records_out", 1);
            part.write(word)?;
            part.write_line(format!("\t{total}").as_bytes())
        };
        let (mut sorter, mut word, mut total) = (Sorter::new(task, false), Vec::new(), 0);
        task.read_buckets(|piece| {
            sorter.sort(piece.records(), piece.is_last, |record| {
                if record.key != word {
                    write(&word, std::mem::take(&mut total))?;
                    record.key.clone_into(&mut word);
                }
                total += u64::from_le_bytes(record.value.try_into().expect("a count has 8 bytes"));
                Ok(())
            })
        })?;
        write(&word, total)?;
        part.close()
    }
}

fn main() -> std::process::ExitCode {
    dfs::job_program::main(Jobs::built_in().with::<WordCount>())
}

#[tokio::test]
async fn it_counts_words() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("in"), "to be or\r\nnot to be\n").unwrap();
    let paths = ["in", "out"].map(|name| format!("file:{}/{name}", dir.path().display()));
    let spec = sortd::JobSpec::new(&WordCount { min_count: 2 }, paths).unwrap();
    let jobs = Jobs::default().with::<WordCount>();
    let here = sortd::Standalone { jobs, memory_bytes: 1 << 20, threads: 2, client: None };
    assert_eq!(here.run(spec, Default::default(), |_| {}).await.unwrap().error, None);
    let output = std::fs::read_to_string(dir.path().join("out/part-r-00000")).unwrap();
    assert_eq!(output, "be\t2\nto\t2\n");
}
