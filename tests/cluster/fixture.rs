//! A cluster of real processes in a folder of its own, and the means to drive and to break it.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};
use serde::Deserialize;
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(120);

/// Dropping it stops its processes, and removes its folder.
pub struct Cluster {
    folder: TempDir,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Node {
    pub name: String,
    pub role: String,
    pub pid: Option<i32>,
    pub dir: PathBuf,
    pub leader: bool,
    pub address: Option<String>,
}

impl Cluster {
    /// A place for a cluster, with nothing in it yet.
    pub fn unstarted() -> Self {
        let cluster = Self { folder: tempfile::tempdir().unwrap() };
        fs::create_dir(cluster.local("")).unwrap();
        cluster
    }

    /// Flags are those of `dfs cluster start`. A port that a killed server leaves is unlikely to be
    /// taken by another test's cluster, because none of them uses the usual ones.
    pub fn start(flags: &str) -> Self {
        let cluster = Self::unstarted();
        cluster.dfs(&format!("cluster start --random-ports {flags}")).ok();
        cluster
    }

    /// Its `DFS_HOME`.
    pub fn home(&self) -> PathBuf {
        self.folder.path().join("home")
    }

    /// A path in the folder where commands run.
    pub fn local(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join("local").join(name)
    }

    /// Makes a local file, and its folders.
    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.local(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// `line` starts with `dfs` or `sortd`, and is split at spaces. All three streams are pipes.
    pub fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let mut command = Command::new(match words.next() {
            Some("dfs") => env!("CARGO_BIN_EXE_dfs"),
            Some("sortd") => env!("CARGO_BIN_EXE_sortd"),
            other => panic!("{other:?} is not one of our programs"),
        });
        command.args(words).current_dir(self.local(""));
        command.env("DFS_HOME", self.home()).env("TZ", "UTC");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn spawn(&self, line: &str) -> Child {
        self.command(line).spawn().unwrap()
    }

    /// Runs a command line to its end, with this on stdin.
    pub fn feed(&self, line: &str, input: &[u8]) -> Outcome {
        let mut child = self.spawn(line);
        let mut stdin = child.stdin.take().unwrap();
        std::thread::scope(|scope| {
            // A command that refuses its arguments never reads.
            scope.spawn(move || stdin.write_all(input));
            Outcome::of(child)
        })
    }

    pub fn dfs(&self, arguments: &str) -> Outcome {
        self.feed(&format!("dfs {arguments}"), b"")
    }

    pub fn sortd(&self, arguments: &str) -> Outcome {
        self.feed(&format!("sortd {arguments}"), b"")
    }

    #[track_caller]
    pub fn put(&self, path: &str, content: impl AsRef<[u8]>) {
        self.feed(&format!("dfs put - {path}"), content.as_ref()).ok();
    }

    #[track_caller]
    pub fn assert_holds(&self, path: &str, content: impl AsRef<[u8]>) {
        let (found, wanted) = (self.dfs(&format!("cat {path}")).bytes(), content.as_ref());
        assert!(found == wanted, "{path} differs: {} bytes, not {}", found.len(), wanted.len());
    }

    /// Every path beneath a directory.
    pub fn tree(&self, path: &str) -> Vec<String> {
        self.dfs(&format!("ls -R -C {path}")).ok().lines().map(String::from).collect()
    }

    /// `/user/NAME`.
    pub fn user_directory(&self) -> String {
        format!("/user/{}", self.dfs("stat %u /").ok().trim())
    }

    pub fn nodes(&self) -> Vec<Node> {
        serde_json::from_value(self.dfs("cluster status --json").json()["nodes"].take()).unwrap()
    }

    pub fn node(&self, name: &str) -> Node {
        self.nodes().into_iter().find(|node| node.name == name).unwrap()
    }

    pub fn signal(&self, name: &str, signal: Signal) {
        send(self.node(name).pid.unwrap(), signal);
    }

    pub fn kill_all(&self) {
        for pid in self.nodes().into_iter().filter_map(|node| Pid::from_raw(node.pid?)) {
            // One whose disk has failed may stop by itself meanwhile.
            rustix::process::kill_process(pid, Signal::KILL).ok();
        }
    }

    /// What the datanodes' folders take of the disk.
    pub fn stored_bytes(&self) -> u64 {
        use std::os::unix::fs::MetadataExt;
        let datanodes = self.nodes().into_iter().filter(|node| node.role == "datanode");
        let files = datanodes.flat_map(|node| files_under(&node.dir));
        files.filter_map(|file| file.metadata().ok()).map(|file| file.blocks() * 512).sum()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let stopped = self.dfs("cluster stop");
        if !std::thread::panicking() {
            return drop(stopped.ok());
        }
        for log in files_under(&self.home().join("logs")) {
            let text = fs::read_to_string(&log).unwrap_or_default();
            let lines: Vec<&str> = text.lines().collect();
            eprintln!(
                "--- {}\n{}",
                log.display(),
                lines[lines.len().saturating_sub(15)..].join("\n")
            );
        }
    }
}

/// How a command ended.
#[must_use]
pub struct Outcome {
    /// `None` if a signal killed it.
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Outcome {
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        Self { code: output.status.code(), stdout: output.stdout, stderr }
    }

    /// The stdout of a command that must have succeeded.
    #[track_caller]
    pub fn bytes(self) -> Vec<u8> {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn ok(self) -> String {
        String::from_utf8(self.bytes()).unwrap()
    }

    #[track_caller]
    pub fn json(self) -> serde_json::Value {
        serde_json::from_slice(&self.bytes()).unwrap()
    }

    /// The one line on stderr of a command that must have exited with 1.
    #[track_caller]
    pub fn error(self) -> String {
        assert_eq!((self.code, self.stderr.lines().count()), (Some(1), 1), "{}", self.stderr);
        self.stderr.trim_end().into()
    }

    #[track_caller]
    pub fn fails_with(self, words: &str) {
        let error = self.error();
        assert!(error.contains(words), "'{words}' is not in: {error}");
    }
}

pub fn send(pid: i32, signal: Signal) {
    rustix::process::kill_process(Pid::from_raw(pid).unwrap(), signal).unwrap();
}

/// A process that has ended but was not yet reaped does not count.
pub fn is_alive(pid: i32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

/// Sorted. Files may vanish meanwhile.
pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let expand = |path: PathBuf| if path.is_dir() { files_under(&path) } else { vec![path] };
    let mut files: Vec<PathBuf> = entries.flat_map(expand).collect();
    files.sort();
    files
}

/// The same bytes for the same length.
pub fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(length as u64).fill(&mut bytes);
    bytes
}
