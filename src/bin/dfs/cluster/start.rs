//! `dfs cluster start`: brings what runs into line with the settings, until all of it is ready.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use dfs::{machine, server};
use dfs_client::{Client, Config, Home};
use dfs_proto::wire::DatanodeReport;
use dfs_proto::{Credential, Error, ErrorKind, NodeId, Result, bail, durable, error};
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};

use super::plan::{self, HTTP_LISTENER, Node, Recipe, Role, Share};
use super::settings::{Changes, Settings};
use super::supervisor::{self, Launch, Supervisor};
use crate::console::Console;
use crate::roles::home;

const START_PATIENCE: Duration = Duration::from_secs(120);
const PROBE_PATIENCE: Duration = Duration::from_secs(5);
/// Safe mode that lasts this long after every datanode has reported will not end by itself.
const SAFE_MODE_PATIENCE: Duration = Duration::from_secs(20);

pub async fn start(home: &Home, changes: Changes, console: &Console) -> Result<()> {
    supervisor::program(Role::Worker)?;
    // Bad flags are refused before anything is made, and judged again under the lock.
    Settings::load(home)?.unwrap_or_default().changed(&changes, home)?;
    home::make_private(home)?;
    let _lock = super::lock(home).await?;
    let saved = Settings::load(home)?;
    let settings = saved.clone().unwrap_or_default().changed(&changes, home)?;
    durable::create_private_dir(&home.dir().join("logs"))?;

    let mut supervisor = Supervisor::load(home)?;
    let is_void = !home.credential_path().exists();
    let useless = supervisor.running.iter().filter(|(_, it)| is_void || it.process.is_doomed());
    let useless: Vec<Node> = useless.map(|(node, _)| node.clone()).collect();
    supervisor.stop(&useless, console)?;

    let workers = settings.datanodes as usize;
    let memory_bytes = match settings.memory_bytes {
        Some(bytes) => bytes,
        None => machine::memory_bytes()? / 2,
    };
    let mut start = Start {
        home,
        console,
        credential: home::credential(home)?,
        share: Share {
            memory_bytes: memory_bytes / workers as u64,
            threads: machine::cores().div_ceil(workers),
        },
        settings,
        saved,
        supervisor,
        launches: BTreeMap::new(),
        failures: BTreeMap::new(),
        datanode_ids: BTreeMap::new(),
        held_back_since: None,
    };
    start.until_ready().await?;
    start.conclude();
    Ok(())
}

struct Start<'a> {
    home: &'a Home,
    console: &'a Console,
    credential: Credential,
    share: Share,
    settings: Settings,
    saved: Option<Settings>,
    supervisor: Supervisor,
    launches: BTreeMap<Node, Launch>,
    /// The rest of the cluster is still brought up: it may well serve without these.
    failures: BTreeMap<Node, Error>,
    /// Of the live datanodes, by number.
    datanode_ids: BTreeMap<u32, NodeId>,
    held_back_since: Option<Instant>,
}

impl Start<'_> {
    async fn until_ready(&mut self) -> Result<()> {
        let began = Instant::now();
        let mut obstacle = None;
        loop {
            let has_lost_one = self.note_exits();
            if let Some(failure) = self.failures.remove(&Node::NAMENODE) {
                let launched: Vec<Node> = self.launches.keys().cloned().collect();
                self.supervisor.stop(&launched, self.console)?;
                return Err(failure);
            }
            let has_started_one = self.converge().await?;
            match obstacle {
                Some(Ok(())) if !has_lost_one && !has_started_one => return Ok(()),
                Some(Err(cause)) if began.elapsed() > START_PATIENCE => {
                    let (seconds, dir) = (START_PATIENCE.as_secs(), self.home.dir().display());
                    bail!(Unavailable, "not ready after {seconds} s: {cause} (see {dir}/logs)");
                }
                // Quick at first, without spinning through a slow start.
                Some(Err(_)) => sleep(began.elapsed() / 50).await,
                _ => {}
            }
            obstacle = Some(match self.probe().await {
                Err(error) if error.kind() != ErrorKind::Unavailable => return Err(error),
                readiness => readiness,
            });
        }
    }

    /// One that was started here has failed. Any other is simply down, and gets started.
    fn note_exits(&mut self) -> bool {
        let before = self.supervisor.running.len();
        self.supervisor.running.retain(|node, running| {
            let has_exited = running.process.has_exited();
            if has_exited && let Some(launch) = self.launches.remove(node) {
                self.failures.insert(node.clone(), launch.failure(node));
            }
            !has_exited
        });
        self.supervisor.running.len() < before
    }

    fn recipe(&self, node: &Node) -> Option<Recipe> {
        Recipe::of(node, &self.settings, self.share, self.datanode_ids.get(&node.number).copied())
    }

    /// Starts what is down and restarts what is out of date. Returns whether there was any.
    async fn converge(&mut self) -> Result<bool> {
        let nodes = Node::all(&self.settings);
        let mut due = BTreeMap::new();
        // A node that moves to another port puts those that call it out of date in turn.
        loop {
            for node in &nodes {
                let is_down = !self.supervisor.running.contains_key(node)
                    && !self.failures.contains_key(node);
                if is_down && !due.contains_key(node) && self.recipe(node).is_some() {
                    due.insert(node.clone(), self.bind(node).await?);
                }
            }
            let outdated = self.supervisor.running.iter().filter(|(node, running)| {
                !nodes.contains(node) || self.recipe(node).is_some_and(|new| new != running.recipe)
            });
            let outdated: Vec<Node> = outdated.map(|(node, _)| node.clone()).collect();
            if outdated.is_empty() {
                break;
            }
            for node in outdated.iter().filter(|node| nodes.contains(node)) {
                self.console.line(format_args!("Restarting {} with new settings", node.name()));
            }
            self.supervisor.stop(&outdated, self.console)?;
        }
        self.publish()?;
        if due.is_empty() {
            return Ok(false);
        }

        // No process may be left running unrecorded.
        let _hold = self.console.interrupt.hold()?;
        let mut channels = Vec::new();
        let spawned = due.keys().try_for_each(|node| -> Result<()> {
            let recipe = self.recipe(node).expect("only a node with a recipe is due");
            let (launch, channel) = self.supervisor.spawn(node, recipe)?;
            self.launches.insert(node.clone(), launch);
            channels.push(channel);
            Ok(())
        });
        if let Err(error) = spawned.and_then(|()| self.supervisor.save()) {
            self.supervisor.stop(&due.into_keys().collect::<Vec<_>>(), self.console)?;
            return Err(error);
        }
        for (channel, listeners) in channels.iter().zip(due.values()) {
            // It fails if the process has exited already, and then its log has the better cause.
            let _ = listeners.iter().try_for_each(|listener| server::hand_over(channel, listener));
        }
        Ok(true)
    }

    /// Opens a node's listeners: each on its last port, or else its usual one, or else any.
    async fn bind(&mut self, node: &Node) -> Result<Vec<TcpListener>> {
        let mut listeners = Vec::new();
        for name in node.listeners() {
            let usual = plan::usual_port(&name).filter(|_| !self.settings.random_ports);
            let last = self.settings.ports.get(&name).copied();
            let wanted =
                last.filter(|&port| usual.is_some() || Some(port) != plan::usual_port(&name));
            let mut listener = Err(error!(Unavailable, "no port was tried"));
            for port in wanted.into_iter().chain(usual).chain([0]) {
                let address = SocketAddr::new(self.settings.listen_ip(&name), port);
                listener = server::listen(&address.to_string()).await;
                if listener.is_ok() {
                    break;
                }
            }
            let listener = listener?;
            self.settings.ports.insert(name, listener.local_addr()?.port());
            listeners.push(listener);
        }
        Ok(listeners)
    }

    /// Stores the settings for later starts, and the addresses for clients and servers.
    fn publish(&mut self) -> Result<()> {
        if self.saved.as_ref() != Some(&self.settings) {
            self.settings.save(self.home)?;
            self.saved = Some(self.settings.clone());
        }
        let addresses = plan::addresses(&self.settings);
        if self.home.addresses().as_ref() != Ok(&addresses) {
            self.home.save_addresses(&addresses)?;
        }
        Ok(())
    }

    fn running(&self, role: Role) -> impl Iterator<Item = &Node> {
        self.supervisor.running.keys().filter(move |node| node.role == role)
    }

    /// An `Unavailable` error names what is not ready yet.
    async fn probe(&mut self) -> Result<()> {
        let addresses = plan::addresses(&self.settings);
        let mut config = Config::new(addresses.namenodes, self.credential.clone());
        config.patience = Duration::ZERO;
        let asked = Instant::now();
        let report = answer(Role::Namenode, Client::new(config)?.report()).await?;
        let live_id = |node: &Node| {
            // The namenode may not know yet that the process before this one has gone.
            let age = self.launches.get(node).map_or(Duration::MAX, |launch| asked - launch.began);
            let is_live =
                |it: &&DatanodeReport| it.live && u128::from(it.silent_ms) < age.as_millis();
            let mut live = report.datanodes.iter().filter(is_live);
            let found = live.find(|datanode| datanode.node.name == node.name());
            found.map(|datanode| (node.number, datanode.node.id))
        };
        self.datanode_ids = self.running(Role::Datanode).filter_map(live_id).collect();
        if let Some(silent) = self.running(Role::Datanode).find(|node| live_id(node).is_none()) {
            bail!(Unavailable, "{} has not reported to the namenode", silent.name());
        }
        // With a datanode that failed to start, the namenode is bound to hold back for a while.
        if let Some(reason) = report.safe_mode.filter(|_| self.failures.is_empty()) {
            let since = self.held_back_since.get_or_insert_with(Instant::now);
            if since.elapsed() < SAFE_MODE_PATIENCE {
                bail!(Unavailable, "{reason}");
            }
            bail!(Busy, "every server is running, but {reason}");
        }
        if self.running(Role::Coordinator).next().is_some() {
            let jobs = sortd::JobClient::new(addresses.coordinators, &self.credential)?;
            let joined = answer(Role::Coordinator, jobs.worker_count()).await?;
            let workers = self.running(Role::Worker).count();
            if joined < workers {
                bail!(Unavailable, "{joined} of {workers} workers have joined the coordinator");
            }
        }
        Ok(())
    }

    fn conclude(&self) {
        self.failures.values().for_each(|failure| self.console.fail(failure));
        let urls = [self.settings.hdfs_url(), self.settings.url("http", HTTP_LISTENER)];
        let urls: Vec<String> = urls.into_iter().flatten().collect();
        let state = if self.failures.is_empty() { "ready" } else { "running in part" };
        self.console.line(format_args!(
            "The cluster in {} is {state}: {} of {} datanodes, {}",
            self.home.dir().display(),
            self.datanode_ids.len(),
            self.settings.datanodes,
            urls.join(", ")
        ));
    }
}

async fn answer<T>(role: Role, call: impl Future<Output = Result<T>>) -> Result<T> {
    let answer = timeout(PROBE_PATIENCE, call).await;
    answer.unwrap_or_else(|_| Err(error!(Unavailable, "the {role} does not answer")))
}
