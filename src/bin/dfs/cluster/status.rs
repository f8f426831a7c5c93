//! `dfs cluster status`: which processes run, and where they keep their data.

use std::time::Duration;

use dfs_client::{Client, Config, Home};
use dfs_proto::{Result, error};
use serde::Serialize;

use super::plan::{HTTP_LISTENER, Node, Role, node_dir};
use super::settings::Settings;
use super::supervisor::Supervisor;
use crate::console::Console;

const LEADER_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Serialize)]
struct Status {
    hdfs_url: Option<String>,
    http_url: Option<String>,
    nodes: Vec<NodeStatus>,
}

#[derive(Serialize)]
struct NodeStatus {
    name: String,
    role: Role,
    pid: Option<i32>,
    dir: String,
    leader: bool,
    address: Option<String>,
    log: String,
}

pub async fn show(home: &Home, json: bool, console: &Console) -> Result<()> {
    let settings = Settings::load(home)?.ok_or_else(|| {
        let dir = home.dir().display();
        error!(NotFound, "there is no cluster in {dir}; start one with `dfs cluster start`")
    })?;
    let supervisor = Supervisor::load(home)?;
    let mut nodes = Vec::new();
    for node in Node::all(&settings) {
        let process = supervisor.running.get(&node).map(|running| &running.process);
        let pid = process.filter(|it| !it.is_doomed()).map(|process| process.identity.pid);
        let leader = pid.is_some()
            && match node.role {
                Role::Namenode => namenode_leads(home).await,
                Role::Coordinator => true,
                Role::Datanode | Role::Worker => false,
            };
        let name = node.name();
        let dir = node_dir(home, &name).display().to_string();
        let log = node.log_path(home).display().to_string();
        let address = settings.address(&name);
        nodes.push(NodeStatus { name, role: node.role, pid, dir, leader, address, log });
    }
    let http_url = settings.url("http", HTTP_LISTENER);
    let status = Status { hdfs_url: settings.hdfs_url(), http_url, nodes };
    if json {
        console.json(&status)
    } else {
        print_table(&status, console)
    }
    Ok(())
}

async fn namenode_leads(home: &Home) -> bool {
    let report = async { Client::new(Config::from_home(home)?)?.report().await };
    matches!(tokio::time::timeout(LEADER_PATIENCE, report).await, Ok(Ok(report)) if report.leader)
}

fn print_table(status: &Status, console: &Console) {
    let mut rows = vec![["NAME", "STATE", "PID", "ADDRESS", "FOLDER"].map(String::from)];
    rows.extend(status.nodes.iter().map(|node| {
        [
            node.name.clone(),
            if node.pid.is_some() { "running" } else { "down" }.into(),
            node.pid.map_or("-".into(), |pid| pid.to_string()),
            node.address.clone().unwrap_or("-".into()),
            node.dir.clone(),
        ]
    }));
    console.table(&rows);
    if status.nodes.iter().any(|node| node.pid.is_none()) {
        console.line("Start what is down with `dfs cluster start`.");
    } else if let Some(url) = &status.http_url {
        console.line(format_args!("HTTP: {url}"));
        status.hdfs_url.iter().for_each(|url| console.line(format_args!("HDFS: {url}")));
    }
}
