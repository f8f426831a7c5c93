//! What surrounds every command: generic options, URLs, help, suggestions and completions.

use std::io::Write;
use std::process::{Command, Stdio};

use crate::fixture::{Cluster, Outcome};

#[test]
fn generic_options_shape_new_files() {
    let cluster = Cluster::start("--datanodes 2");
    cluster.write("a", "a");
    for (command, wanted) in [
        ("-D dfs.replication=1 -Ddfs.blocksize=1m -put a", "1,1048576"),
        ("-D dfs.replication=1 put --replication 3 a", "3,134217728"),
        ("-D dfs.blocksize=512 appendToFile a", "2,512"),
        ("-D dfs.replication=3 touchz", "3,134217728"),
        ("put -l a", "1,134217728"),
    ] {
        cluster.dfs(&format!("{command} /f")).ok();
        assert_eq!(cluster.dfs("stat %r,%o /f").ok().trim(), wanted, "{command}");
        cluster.dfs("rm -skipTrash /f").ok();
    }
    assert_eq!(cluster.dfs("-D dfs.replication=0 put a /f").code, Some(255));
    let other = cluster.dfs("-D io.file.buffer.size=1 ls /");
    assert_eq!(
        (other.code, &*other.stderr),
        (Some(0), "dfs: -D io.file.buffer.size has no effect\n")
    );
}

#[test]
fn only_this_clusters_urls_are_taken() {
    let cluster = Cluster::start("--datanodes 1");
    cluster.put("/a", "a");
    let own = format!("hdfs://{}", cluster.node("namenode").address.unwrap());
    for url in [own.clone(), own.replace("127.0.0.1", "localhost")] {
        assert_eq!(cluster.dfs(&format!("ls -C {url}/?")).ok(), format!("{url}/a\n"));
        assert_eq!(cluster.dfs(&format!("-fs {url} -cat /a")).ok(), "a");
    }
    let other = format!("hdfs://{}", cluster.node("datanode-1").address.unwrap());
    for command in [
        format!("rm {other}/a"),
        format!("-fs {other} rm /a"),
        format!("-D fs.defaultFS={other} rm /a"),
        format!("admin -fs {other} -report"),
    ] {
        cluster.dfs(&command).fails_with(&format!("Is not in this cluster, which is {own}"));
    }
    cluster.dfs("-fs file:/// rm /a").fails_with("Is not in this cluster");
    cluster.assert_holds("/a", "a");
}

#[test]
fn help_and_suggestions_need_no_cluster() {
    let nowhere = Cluster::unstarted();
    assert_eq!(nowhere.dfs("-usage -tail").ok(), "dfs tail [-f] [-s <MS>] <PATH>\n");
    assert!(nowhere.dfs("-usage").ok().contains("\ndfs admin setQuota <N> <DIR>...\n"));
    for command in ["-help getmerge", "getmerge -help", "help getmerge"] {
        assert!(nowhere.dfs(command).ok().contains("--skip-headers"), "{command}");
    }
    assert!(nowhere.dfs("find --help").ok().contains("-iname PATTERN"));
    for (typed, meant) in [
        ("dfs mkdri /a", "'mkdir'"),
        ("dfs -getmerg /a b", "'getmerge'"),
        ("dfs -copyfromlocal a", "'copyFromLocal'"),
        ("dfs admin -setquota 1 /a", "'setQuota'"),
        ("sortd stauts", "'status'"),
    ] {
        let refused = nowhere.feed(typed, b"");
        assert!(refused.code == Some(255) && refused.stderr.contains(meant), "{}", refused.stderr);
    }
}

#[test]
fn bash_completes_commands_and_flags() {
    let nowhere = Cluster::unstarted();
    for (line, completed) in [
        ("dfs getm", "getmerge"),
        ("dfs getmerge --skip-h", "--skip-headers"),
        ("sortd run terav", "teravalidate"),
    ] {
        let words: Vec<&str> = line.split(' ').collect();
        let (program, last) = (words[0], words.len() - 1);
        let script = nowhere.feed(&format!("{program} completions bash"), b"").ok();
        let ask = format!(
            "COMP_WORDS=({line}); COMP_CWORD={last}; _{program} {program} {} {}; echo $COMPREPLY",
            words[last],
            words[last - 1],
        );
        let mut bash =
            Command::new("bash").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        bash.stdin.take().unwrap().write_all((script + &ask).as_bytes()).unwrap();
        assert_eq!(Outcome::of(bash).ok().trim(), completed);
    }
}
