//! Users' programs under Hadoop Streaming's contract.

use std::collections::BTreeMap;
use std::fs;

use sortd::jobs::streaming::Streaming;

use crate::local::{Folder, job};

const SUM: &str = r#"'awk -F "\t" "$1 != k { if (NR > 1) print k \"\t\" n; k = $1; n = 0 } { n += $2 } END { if (NR) print k \"\t\" n }"'"#;

async fn output(options: &str, input: &str) -> String {
    let folder = Folder::with_inputs(&[input]);
    folder.run(&job::<Streaming>(options)).await.unwrap();
    String::from_utf8(folder.output()).unwrap()
}

async fn failure(options: &str) -> String {
    let folder = Folder::with_inputs(&["a\n"]);
    let error = folder.run(&job::<Streaming>(options)).await.unwrap_err();
    assert_eq!(folder.names(""), ["in"]);
    error.message
}

#[tokio::test]
async fn words_are_counted_with_and_without_a_combiner() {
    let mut random = fastrand::Rng::with_seed(10);
    let word = |_| {
        (0..random.usize(1..4))
            .map(|_| ['a', 'z', '~', 'é', '\x01'][random.usize(..5)])
            .collect::<String>()
    };
    let words: Vec<_> = (0..60_000).map(word).collect();
    let mut expected = BTreeMap::new();
    words.iter().for_each(|word| *expected.entry(word).or_insert(0) += 1);
    for combiner in [String::new(), format!("--combiner {SUM}")] {
        let mut folder = Folder::with_inputs(
            &words.chunks(25_000).map(|words| words.join("\n")).collect::<Vec<_>>(),
        );
        folder.memory_bytes = 2 << 20;
        let options =
            format!("--mapper \"sed 's/$/\t1/'\" --reducer {SUM} {combiner} --numReduceTasks 3");
        let status = folder.run(&job::<Streaming>(&options)).await.unwrap();
        assert_eq!(status.counters["reduce_input_records"] < 60_000, !combiner.is_empty());
        for part in 0..3 {
            let hash = |word: &str| {
                word.bytes().fold(1i32, |hash, byte| {
                    hash.wrapping_mul(31).wrapping_add((byte as i8).into())
                })
            };
            let own = expected.iter().filter(|(word, _)| (hash(word) & i32::MAX) % 3 == part);
            let lines: String = own.map(|(word, count)| format!("{word}\t{count}\n")).collect();
            assert_eq!(folder.text(&format!("out/part-0000{part}")), lines);
        }
    }
}

#[tokio::test]
async fn lines_are_cut_and_ordered_as_in_hadoop() {
    let secondary = "-D stream.map.output.field.separator=. -D stream.num.map.output.key.fields=2 \
        -D map.output.key.field.separator=. -D mapreduce.partition.keypartitioner.options=-k1,1 \
        -D mapred.output.key.comparator.class=a.KeyFieldBasedComparator -D 'mapred.text.key.comparator.options=-k1,1 -k2,2nr' \
        --partitioner a.KeyFieldBasedPartitioner --numReduceTasks 2";
    for (options, input, expected) in [
        ("--mapper cat --reducer cat", "b\na\t2\tx\na\t1\n", "a\t2\tx\na\t1\nb\t\n"),
        ("--mapper cat --reducer NONE", "b\na\t1\n", "b\t\na\t1\n"),
        ("--mapper 'head -n 1'", &"a\n".repeat(300_000), "a\t\n"),
        (
            "--reducer aggregate",
            "LongValueSum:a\t2\nLongValueMax:b\t7\nLongValueSum:a\t3\n",
            "b\t7\na\t5\n",
        ),
        ("--mapper 'tail -n +2' --reducer 'wc -l'", &"row\n".repeat(1_000_000), "999999\t\n"),
        ("--mapper \"sh -c 'exec 3<&0; (sleep 0.2; cat <&3) &'\"", "a\n", "a\t\n"),
        ("-D stream.map.output.field.separator=, --combiner cat", "a,2\na,1\n", "a\t2\na\t1\n"),
        (secondary, "a.9.x\nb.1.y\na.10.z\n", "b.1\ty\na.10\tz\na.9\tx\n"),
    ] {
        assert_eq!(output(options, input).await, expected, "{options}");
    }
}

#[tokio::test]
async fn a_program_gets_its_files_and_variables_and_reports_back() {
    let folder = Folder::with_inputs(&["a\n"]);
    fs::create_dir(folder.path("lib")).unwrap();
    fs::write(folder.path("lib/word"), "shipped").unwrap();
    let script = "#!/bin/sh\necho reporter:counter:g,n,5 >&2\necho reporter:counter:g,n,-2 >&2\n\
        echo \"$(cat data/word) $GREETING $my_setting ${map_input_file##*/in/} ${CARGO:-clean} $(ls \"$DFS_HOME\" | xargs)\"\n";
    fs::write(folder.path("map.sh"), script).unwrap();
    let (script, lib) = (folder.path("map.sh"), folder.path("lib"));
    let options = format!(
        "--mapper map.sh --file {} --files {}#data --cmdenv GREETING=hi -D my.setting=x",
        script.display(),
        lib.display()
    );
    let status = folder.run(&job::<Streaming>(&options)).await.unwrap();
    assert_eq!(folder.text("out/part-00000"), "shipped hi x 0 clean data map.sh\t\n");
    assert_eq!(status.counters["g.n"], 3);
}

#[tokio::test]
async fn failures_say_what_happened() {
    for (options, message) in [
        (
            "--mapper 'sh -c \"echo oops >&2; exit 3\"'",
            "failed with exit status: 3; its stderr ends:\n  oops",
        ),
        (
            "--reducer no-such-program",
            "the reducer `no-such-program` or its interpreter was not found",
        ),
        (
            "--mapper 'sleep 600' -D mapreduce.task.timeout=100",
            "read, wrote and reported nothing for 0.1 s",
        ),
        ("--file missing.py", "missing.py cannot be shipped"),
        ("--inputformat SequenceFileInputFormat", "sortd runs no Java"),
    ] {
        let error = failure(options).await;
        assert!(error.contains(message), "{error}");
    }
}

#[tokio::test]
async fn nothing_that_a_program_started_outlives_its_task() {
    let pid =
        output("--mapper 'sh -c \"timeout 600 sleep 600 >/dev/null & echo $!\"'", "a\n").await;
    let is_running = || {
        fs::read(format!("/proc/{}/cmdline", pid.trim())).is_ok_and(|line| line.ends_with(b"600\0"))
    };
    pid.trim().parse::<u32>().unwrap();
    let deadline = std::time::Instant::now() + std::time::Duration::from_secs(60);
    while is_running() {
        assert!(std::time::Instant::now() < deadline, "it is still running");
        tokio::time::sleep(std::time::Duration::from_millis(5)).await;
    }
}
