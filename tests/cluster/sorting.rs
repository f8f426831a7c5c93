//! Sorts on a real cluster, against plain sorts in memory.

use std::fs;
use std::process::Command;

use fastrand::Rng;
use rustix::process::Signal;

use crate::fixture::{Cluster, files_under};
use crate::health::MIB;
use crate::roles::Server;

/// Few values in several spellings, so that an unstable sort shows.
fn number(random: &mut Rng) -> (i64, String) {
    let value = match random.u8(..20) {
        0 => [i64::MIN, i64::MAX, random.i64(..)][random.usize(..3)],
        _ => random.i64(-20..20),
    };
    let line = match random.u8(..4) {
        0 => format!("{value:04}"),
        1 => format!("{value}.0"),
        _ => value.to_string(),
    };
    (value, line + "\n")
}

fn sorted(mut records: Vec<(i64, String)>, is_reversed: bool) -> String {
    records.sort_by(|a, b| if is_reversed { b.0.cmp(&a.0) } else { a.0.cmp(&b.0) });
    records.into_iter().map(|(_, text)| text).collect()
}

fn joined(records: &[(i64, String)]) -> String {
    records.iter().map(|(_, text)| text.as_str()).collect()
}

#[test]
fn scattered_tiny_blocks_sort_as_in_memory() {
    let cluster = Cluster::start("--replication 1 --memory 3M");
    for seed in 0..6 {
        let (mut random, mut records) = (Rng::with_seed(seed), Vec::new());
        let (block_bytes, most_lines) =
            [(512, 2000), (4096, 20_000), (65_536, 150_000)][seed as usize % 3];
        for file in 0..4 {
            let lines =
                Vec::from_iter((0..random.usize(..most_lines)).map(|_| number(&mut random)));
            let text = joined(&lines);
            // Some files lack their last newline.
            cluster.write(
                format!("{seed}/{file}"),
                if random.bool() { text.trim_end() } else { &text },
            );
            records.extend(lines);
        }
        cluster.dfs(&format!("put --block-size {block_bytes} {seed} /{seed}")).ok();
        let (is_reversed, parts) = (seed % 2 == 1, random.u8(1..6));
        let flag = if is_reversed { "-r" } else { "" };
        let line = format!("run sort /{seed} /{seed}-out {flag} --parts {parts} --json");
        let counters = cluster.sortd(&line).json()["counters"].take();
        assert_eq!([&counters["records_in"], &counters["records_out"]], [records.len(); 2]);
        cluster.assert_holds(&format!("/{seed}-out/part-*"), sorted(records, is_reversed));
    }
}

#[test]
fn quoted_newlines_stay_in_their_rows_across_blocks() {
    let (cluster, mut random) = (Cluster::start("--replication 1 --memory 3M"), Rng::with_seed(1));
    let rows = Vec::from_iter((0..1500).map(|row| {
        let (key, pieces) = (random.i64(..50), ["\n", "7,x\n", "\"\"", ",", "é", "\r\n", "word"]);
        let length = if row % 100 == 0 { 600 } else { random.usize(..20) };
        let note: String = (0..length).map(|_| pieces[random.usize(..pieces.len())]).collect();
        (key, format!("{key},\"{note}\",{row}\n"))
    }));
    const HEADER: &str = "key,note,row\n";
    for (file, rows) in rows.chunks(500).enumerate() {
        cluster.write(format!("in/{file}.csv"), HEADER.to_owned() + &joined(rows));
    }
    cluster.dfs("put --block-size 512 in /in").ok();
    cluster.sortd("run sort --csv --header --key key:number /in /out").ok();
    cluster.assert_holds("/out/part-*", HEADER.to_owned() + &sorted(rows, false));
}

#[test]
fn long_and_repeated_lines_sort_as_gnu_sort_does() {
    let (cluster, mut random) = (Cluster::start("--replication 1 --memory 3M"), Rng::with_seed(2));
    let mut text = Vec::new();
    for line in 0..20_000 {
        if line % 2500 == 0 {
            text.extend(vec![b'a'; [70_000, 1_200_000][random.usize(..2)]]);
        }
        text.extend((0..random.usize(..5)).map(|_| b"aB \t\0\xC3\xFF"[random.usize(..7)]));
        text.push(b'\n');
    }
    cluster.write("in", &text);
    cluster.dfs("put --block-size 64K in /in").ok();
    for flag in ["-s", "-u"] {
        let mut gnu = Command::new("sort");
        let expected = gnu.env("LC_ALL", "C").arg(flag).arg(cluster.local("in")).output().unwrap();
        cluster.sortd(&format!("run sort --by text {flag} /in /out{flag} --parts 3")).ok();
        cluster.assert_holds(&format!("/out{flag}/part-*"), expected.stdout);
    }
}

#[test]
fn a_worker_sorts_ten_times_its_memory_within_it() {
    const MEMORY_BYTES: usize = 12 * MIB;
    /// Stacks, and the buffers of the file system's client, are not job memory.
    const OVERHEAD_BYTES: usize = 32 * MIB;
    let cluster = Cluster::start("--datanodes 1");
    // Its place is taken by one that has the same number of threads on every machine.
    cluster.signal("worker-1", Signal::KILL);
    let worker =
        Server::start(&cluster, &format!("sortd worker --threads 2 --memory {MEMORY_BYTES}"));
    let status = format!("/proc/{}/status", worker.0.id());
    let peak_bytes = || {
        let status = fs::read_to_string(&status).unwrap();
        let mut words = status.split_whitespace().skip_while(|&word| word != "VmHWM:");
        words.nth(1).unwrap().parse::<usize>().unwrap() << 10
    };
    cluster.put("/small", "2 b\n1 a\n");
    cluster.sortd("run sort -k1,1n /small /small-out").ok();
    let idle_bytes = peak_bytes();

    let (lines, padding) = (10 * MEMORY_BYTES as i64 / 1000, "x".repeat(1000));
    let records = Vec::from_iter((0..lines).map(|line| {
        let key = match line % 20 {
            0 => i64::MAX - line,
            1 => i64::MIN + lines - line,
            _ => 5,
        };
        (key, format!("{key} {line} {padding}\n"))
    }));
    cluster.put("/in", joined(&records));
    cluster.sortd("run sort -k1,1n /in /out --parts 4").ok();
    cluster.assert_holds("/out/part-*", sorted(records, false));
    let used_bytes = peak_bytes() - idle_bytes;
    println!("the worker grew by {used_bytes} bytes");
    assert!(used_bytes < MEMORY_BYTES + OVERHEAD_BYTES);
}

#[test]
fn six_datanodes_with_two_replicas_read_their_own_disks() {
    let cluster = Cluster::start("--datanodes 6 --replication 2 --block-size 1M");
    let line = |number: usize| format!("{:0999}\n", number * 7919 % 24_000);
    cluster.put("/in", (0..24_000).map(line).collect::<String>());
    let counters = cluster.sortd("run sort --by text /in /out --json").json()["counters"].take();
    assert_eq!(counters["input_bytes"], 24_000_000);
    assert!(counters["local_input_bytes"].as_u64().unwrap() >= 24_000_000 / 100 * 95, "{counters}");
}

#[test]
fn local_files_pipes_and_the_cluster_mix() {
    let cluster = Cluster::start("--datanodes 1");
    cluster.put("/in", "3\n1\n");
    cluster.write("in", "2\n01\n");
    let part = |output| fs::read_to_string(cluster.local(output).join("part-r-00000")).unwrap();

    cluster.sortd("run sort file:in /up").ok();
    cluster.assert_holds("/up/part-*", "01\n2\n");
    cluster.sortd("run sort /in file:down").ok();
    assert_eq!(part("down"), "1\n3\n");
    assert_eq!(cluster.feed("sortd run sort file:in /in - -", b"0\n").ok(), "0\n1\n01\n2\n3\n");
    cluster.feed("sortd run sort - /piped", b"9\n8").ok();
    cluster.assert_holds("/piped/part-*", "8\n9\n");

    let before = (cluster.tree("/"), files_under(&cluster.local("")));
    for output in ["/bad", "file:bad"] {
        cluster.feed(&format!("sortd run sort /in - {output}"), b"x\n").fails_with("line 1");
    }
    assert_eq!((cluster.tree("/"), files_under(&cluster.local(""))), before);

    cluster.dfs("cluster stop").ok();
    cluster.sortd("run sort file:in file:alone").ok();
    assert_eq!(part("alone"), "01\n2\n");
}
