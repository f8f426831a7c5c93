//! The commands that show, join or move content: head, tail, text, getmerge and their kin.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::symlink;

use rustix::process::Signal;

use crate::fixture::{Cluster, Outcome, files_under, noise, send};

fn gzip(text: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn head_and_tail_show_a_kilobyte_and_tail_follows() {
    let cluster = Cluster::start("--datanodes 1");
    let content = noise(3000);
    cluster.put("/f", &content);
    assert_eq!(cluster.dfs("head /f").bytes(), content[..1024]);
    assert_eq!(cluster.dfs("tail /f").bytes(), content[1976..]);

    let mut tail = cluster.spawn("dfs tail -f -s 10 /f");
    let mut output = tail.stdout.take().unwrap();
    let mut expect = |wanted: &[u8]| {
        let mut found = vec![0; wanted.len()];
        output.read_exact(&mut found).unwrap();
        assert_eq!(found, wanted);
    };
    expect(&content[1976..]);
    cluster.feed("dfs appendToFile - /f", b"more").ok();
    expect(b"more");
    cluster.feed("dfs put -f - /f", b"anew").ok();
    expect(b"anew");
    send(tail.id() as i32, Signal::INT);
    assert_eq!(Outcome::of(tail).code, Some(130));
}

#[test]
fn text_unpacks_what_it_can_and_refuses_the_rest() {
    let cluster = Cluster::start("--datanodes 1");
    let text = noise(1_500_000);
    let mut bzip2 = Vec::new();
    bzip2::read::BzEncoder::new(&text[..], Default::default()).read_to_end(&mut bzip2).unwrap();
    let members = [gzip(&text[..7]), gzip(&text[7..])].concat();
    for (path, packed) in [
        ("/gzip", &members),
        ("/zstd", &zstd::encode_all(&text[..], 1).unwrap()),
        ("/bzip2", &bzip2),
    ] {
        cluster.put(path, packed);
        assert!(cluster.dfs(&format!("text {path}")).bytes() == text, "{path}");
        cluster.put(&format!("{path}-cut"), &packed[..packed.len() - 9]);
        cluster.dfs(&format!("text {path}-cut")).fails_with(&format!("`{path}-cut'"));
    }
    cluster.put("/plain", "SEQUENCE\n");
    assert_eq!(cluster.dfs("text /plain").ok(), "SEQUENCE\n");
    for (path, start, what) in
        [("/seq", "SEQ\x06", "a SequenceFile"), ("/avro", "Obj\x01", "an Avro")]
    {
        cluster.put(path, start);
        let refused = cluster.dfs(&format!("text {path}"));
        assert!(refused.stdout.is_empty());
        refused.fails_with(&format!("text: `{path}': Is {what}"));
    }
}

#[test]
fn getmerge_joins_a_sorted_table_under_one_header() {
    let cluster = Cluster::start("--datanodes 1");
    let header = "id,\"two\nlines\"\n";
    let rows: Vec<String> = (0..3000).map(|id| format!("{id},\"a\n{id}\"\n")).collect();
    let backwards: String = rows.iter().rev().map(String::as_str).collect();
    cluster.put("/in.csv", format!("A title\n{header}{backwards}"));
    for (output, flags) in [("/plain", ""), ("/packed", "--compress gzip")] {
        cluster.sortd(&format!("run sort --key id --parts 3 {flags} /in.csv {output}")).ok();
        assert_eq!(cluster.tree(output).len(), 5, "three parts, _SUCCESS and _rejected");
        cluster.dfs(&format!("getmerge -skip-headers {output} merged")).ok();
        let merged = fs::read_to_string(cluster.local("merged")).unwrap();
        assert!(merged == header.to_owned() + &rows.concat(), "{output}");
    }
    let whole = cluster.dfs("getmerge /plain -");
    assert!(whole.stderr.contains("`/plain/_rejected'"));
    assert!(whole.bytes() == cluster.dfs("cat /plain/part*").bytes());
}

#[test]
fn getmerge_drops_no_row_and_spoils_no_file() {
    let cluster = Cluster::start("--datanodes 1");
    cluster.dfs("mkdir -p /t/inner").ok();
    for (name, content) in [("0", ""), ("1", "h\n1"), ("2", "h"), ("3", "h\n3\n"), ("inner/4", "4")]
    {
        cluster.put(&format!("/t/{name}"), content);
    }
    let merged = || fs::read_to_string(cluster.local("out")).unwrap();
    for (flags, wanted) in [
        ("", "h\n1hh\n3\n"),
        ("-nl", "\nh\n1\nh\nh\n3\n\n"),
        ("-nl -skip-empty-file", "h\n1\nh\nh\n3\n\n"),
        ("-skip-headers", "h\n1\n3\n"),
    ] {
        cluster.dfs(&format!("getmerge {flags} /t out")).ok();
        assert_eq!(merged(), wanted, "{flags}");
    }
    cluster.dfs("getmerge -skip-headers /t /t/inner out").fails_with("the header of `/t/1'");
    cluster.dfs("getmerge /t /missing out").fails_with("No such file");
    assert_eq!(merged(), "h\n1\n3\n");
    assert_eq!(files_under(&cluster.local("")), [cluster.local("out")]);

    let appending = fs::File::options().append(true).open(cluster.local("out")).unwrap();
    let mut command = cluster.command("dfs getmerge /t/inner /dev/stdout");
    Outcome::of(command.stdout(appending).spawn().unwrap()).ok();
    assert_eq!(merged(), "h\n1\n3\n4");
}

#[test]
fn move_from_local_removes_only_what_it_has_copied() {
    let cluster = Cluster::start("--datanodes 1");
    for name in ["tree/sub/a", "tree/b", "elsewhere/c"] {
        cluster.write(name, name);
    }
    symlink("../elsewhere", cluster.local("tree/link")).unwrap();
    symlink("elsewhere", cluster.local("shortcut")).unwrap();
    cluster.dfs("mkdir -p /taken/tree/b").ok();
    cluster.dfs("moveFromLocal tree /taken").fails_with("moveFromLocal: `/taken/tree/b'");
    assert_eq!(files_under(&cluster.local("tree")).len(), 3);

    cluster.dfs("moveFromLocal tree shortcut/ /").ok();
    assert_eq!(
        cluster.dfs("cat /tree/b /tree/link/c /shortcut/c").ok(),
        "tree/belsewhere/celsewhere/c"
    );
    assert_eq!(fs::read_dir(cluster.local("")).unwrap().count(), 1);
    assert!(cluster.local("elsewhere/c").exists());

    cluster.dfs("copyToLocal /tree/b b").ok();
    assert_eq!(
        cluster.dfs("-copyFromLocal b /tree").error(),
        "copyFromLocal: `/tree/b': File exists"
    );
}

#[test]
fn fsck_shows_the_blocks_that_appending_makes() {
    let cluster = Cluster::start("--datanodes 2");
    cluster.dfs("mkdir /d").ok();
    for (flags, piece) in [("-n", "one"), ("", "two"), ("-n", "three"), ("-n", "")] {
        cluster.feed(&format!("dfs appendToFile {flags} - /d/f"), piece.as_bytes()).ok();
    }
    cluster.assert_holds("/d/f", "onetwothree");
    let files = "/d <dir>\n/d/f 11 bytes, replicated: replication=2, 2 block(s):  OK\n";
    assert!(cluster.dfs("fsck /d -files").ok().starts_with(&format!("{files}Status: HEALTHY")));
    let listing = cluster.dfs("fsck /d -files -blocks -locations").ok();
    let blocks: Vec<&str> = listing.strip_prefix(files).unwrap().lines().take(2).collect();
    assert!(blocks[0].starts_with("0. blk_") && blocks[0].contains(" len=6 Live_repl=2  ["));
    assert!(blocks[1].starts_with("1. blk_") && blocks[1].contains(" len=5 Live_repl=2  ["));
    for name in ["datanode-1", "datanode-2"] {
        assert!(blocks[0].contains(&cluster.node(name).address.unwrap()), "{listing}");
    }
}

#[test]
fn checksums_tell_content_and_block_size_apart() {
    let cluster = Cluster::start("--datanodes 1 --block-size 1024");
    let mut content = noise(3000);
    cluster.put("/a", &content);
    cluster.dfs("cp /a /b").ok();
    cluster.dfs("cp --block-size 2048 /a /c").ok();
    content[2999] ^= 1;
    cluster.put("/d", &content);
    let lines = cluster.dfs("checksum /?").ok();
    let sums: Vec<&str> = lines.lines().map(|line| &line[3..]).collect();
    assert!(lines.starts_with("/a\tMD5-of-2MD5-of-512CRC32C\t"), "{lines}");
    assert!(sums[0] == sums[1] && sums[0] != sums[2] && sums[0] != sums[3], "{lines}");
    assert!(cluster.dfs("checksum -v /c").ok().ends_with("\tBlockSize=2048\n"));
}
