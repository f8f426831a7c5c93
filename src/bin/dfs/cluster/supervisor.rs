//! The processes of a local cluster: starting them, remembering them, and ending them.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use dfs_client::Home;
use dfs_proto::limits::MIB;
use dfs_proto::{Context, Error, Result, bail, durable, error};
use rustix::process::Signal;
use serde::{Deserialize, Serialize};

use super::plan::{Node, Recipe, Role, node_dir};
use super::process::{Identity, Process};
use crate::console::Console;

const VERSION: u32 = 1;
const STOP_PATIENCE: Duration = Duration::from_secs(30);
/// A log past this size is set aside when its server next starts.
const LONG_LOG_BYTES: u64 = 16 * MIB;

#[derive(Serialize, Deserialize)]
struct Table {
    /// The boot and the folder of these processes. A copy of the folder does not own them.
    owner: String,
    processes: Vec<(Node, Identity, Recipe)>,
}

pub struct Running {
    pub process: Process,
    pub recipe: Recipe,
}

/// A process that this command started.
pub struct Launch {
    pub began: Instant,
    child: Child,
    log_path: PathBuf,
    log_offset: u64,
}

pub struct Supervisor {
    home: Home,
    owner: String,
    pub running: BTreeMap<Node, Running>,
}

impl Supervisor {
    pub fn load(home: &Home) -> Result<Self> {
        const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";
        let boot = fs::read_to_string(BOOT_ID).context(|| BOOT_ID)?;
        let folder = home.dir().metadata().context(|| home.dir().display())?;
        let owner = format!("{} {} {}", boot.trim(), folder.dev(), folder.ino());
        let table = durable::load_json::<Table>(&table_path(home), VERSION)?;
        let mut running = BTreeMap::new();
        let ours = table.into_iter().filter(|table| table.owner == owner);
        for (node, identity, recipe) in ours.flat_map(|table| table.processes) {
            if let Some(process) = Process::find(identity)?.filter(|found| !found.has_exited()) {
                running.insert(node, Running { process, recipe });
            }
        }
        Ok(Self { home: home.clone(), owner, running })
    }

    pub fn save(&self) -> Result<()> {
        let row = |(node, running): (&Node, &Running)| {
            (node.clone(), running.process.identity, running.recipe.clone())
        };
        let processes = self.running.iter().map(row).collect();
        let table = Table { owner: self.owner.clone(), processes };
        durable::save_json(&table_path(&self.home), VERSION, &table)
    }

    /// Starts a node's process. It then waits for its listeners to come through the channel.
    pub fn spawn(&mut self, node: &Node, recipe: Recipe) -> Result<(Launch, UnixStream)> {
        let log_path = node.log_path(&self.home);
        if log_path.metadata().is_ok_and(|log| log.len() > LONG_LOG_BYTES) {
            fs::rename(&log_path, log_path.with_extension("log.old"))?;
        }
        let log = File::options().append(true).create(true).open(&log_path);
        let log = log.context(|| log_path.display())?;
        let log_offset = log.metadata()?.len();
        let (channel, stdin) = UnixStream::pair()?;

        let program = program(node.role)?;
        let dir = node_dir(&self.home, &node.name());
        let mut command = Command::new(&program);
        command.args(&recipe.arguments).env("DFS_HOME", self.home.dir()).current_dir("/");
        match node.role {
            Role::Coordinator => durable::create_private_dir(&dir)?,
            _ => drop(command.arg("--dir").arg(dir)),
        }
        command.stdin(OwnedFd::from(stdin)).stdout(Stdio::from(log.try_clone()?)).stderr(log);
        // In a group of its own, it hears neither Ctrl-C nor the closing of the terminal.
        let child = command.process_group(0).spawn().context(|| program.display())?;

        let process = Identity::of(child.id() as i32).map(Process::find).transpose()?.flatten();
        let process = process.ok_or_else(|| error!(Io, "/proc does not show our own child"))?;
        self.running.insert(node.clone(), Running { process, recipe });
        Ok((Launch { began: Instant::now(), child, log_path, log_offset }, channel))
    }

    /// Returns how many processes there were.
    pub fn stop_all(&mut self, console: &Console) -> Result<usize> {
        let nodes: Vec<Node> = self.running.keys().cloned().collect();
        self.stop(&nodes, console)?;
        Ok(nodes.len())
    }

    /// Stops a role at a time, so that none outlives a service that it needs.
    pub fn stop(&mut self, nodes: &[Node], console: &Console) -> Result<()> {
        for role in [Role::Worker, Role::Coordinator, Role::Datanode, Role::Namenode] {
            let of_role = nodes.iter().filter(|node| node.role == role);
            let leaving: Vec<_> =
                of_role.filter_map(|node| self.running.remove_entry(node)).collect();
            for (_, Running { process, .. }) in &leaving {
                process.signal(Signal::TERM)?;
                process.signal(Signal::CONT)?;
            }
            let deadline = Instant::now() + STOP_PATIENCE;
            for (node, Running { process, .. }) in &leaving {
                if process.exits_by(deadline) {
                    continue;
                }
                let (name, pid) = (node.name(), process.identity.pid);
                console.note(format_args!("Killing {name}, which did not stop in time"));
                process.signal(Signal::KILL)?;
                if !process.exits_by(Instant::now() + STOP_PATIENCE) {
                    bail!(Busy, "{name} (process {pid}) outlived SIGKILL; check its disk");
                }
            }
        }
        Ok(())
    }
}

impl Launch {
    /// Why the process, which has exited, did so: its last words, or else its exit status.
    pub fn failure(mut self, node: &Node) -> Error {
        const TAIL_BYTES: u64 = 8192;
        let mut tail = Vec::new();
        let _ = File::open(&self.log_path).and_then(|mut log| {
            let start = log.metadata()?.len().saturating_sub(TAIL_BYTES).max(self.log_offset);
            log.seek(SeekFrom::Start(start))?;
            log.read_to_end(&mut tail)
        });
        let tail = String::from_utf8_lossy(&tail);
        let cause = match (self.child.wait(), tail.lines().rfind(|line| !line.is_empty())) {
            (Ok(status), Some(last_line)) if status.code() == Some(1) => last_line.to_owned(),
            (Ok(status), _) => status.to_string(),
            (Err(error), _) => error.to_string(),
        };
        let cause = cause.strip_prefix(&format!("{}: ", node.role)).unwrap_or(&cause);
        error!(Io, "{} did not start: {cause} (see {})", node.name(), self.log_path.display())
    }
}

/// The program that serves a role: this one, or the `sortd` that was installed with it.
pub fn program(role: Role) -> Result<PathBuf> {
    let dfs = std::env::current_exe().context(|| "finding this program")?;
    let sortd = dfs.with_file_name("sortd");
    match role {
        Role::Namenode | Role::Datanode => Ok(dfs),
        _ if sortd.exists() => Ok(sortd),
        _ => bail!(NotFound, "{} is missing; keep dfs and sortd in one folder", sortd.display()),
    }
}

fn table_path(home: &Home) -> PathBuf {
    home.dir().join("processes.json")
}
