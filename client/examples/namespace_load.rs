//! Loads the namenode of the `DFS_HOME` cluster from many clients, for `scripts/bench`.
//!
//! It does what `scripts/benchmark/programs/HdfsLoad.java` does. Each line on stdin is a request,
//! with tabs between its words. The answer is the seconds that it took, or the paths for `list`.
//! A client's files are `ROOT/CLIENT/STEM-NUMBER`.
//!
//! ```text
//! create|stat ROOT CLIENTS FILES STEM         delete ROOT
//! rename ROOT CLIENTS FILES STEM NEW_STEM     list ROOT
//! ```

use std::time::Instant;

use dfs_client::{Client, CreateOptions, DfsPath};
use futures::TryStreamExt;
use tokio::task::JoinSet;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Clone)]
enum Operation {
    Create,
    Stat,
    Rename { new_stem: String },
}

#[tokio::main]
async fn main() -> Result<()> {
    let mut clients = vec![Client::from_env()?];
    for request in std::io::stdin().lines() {
        println!("{}", answer(&mut clients, &request?).await?);
    }
    Ok(())
}

async fn answer(clients: &mut Vec<Client>, request: &str) -> Result<String> {
    let started = Instant::now();
    match request.split('\t').collect::<Vec<_>>()[..] {
        ["list", root] => return list(&clients[0], &DfsPath::parse(root)?).await,
        ["delete", root] => clients[0].delete_all(&DfsPath::parse(root)?).await?,
        [name, root, count, files, stem, ref rest @ ..] => {
            let operation = match (name, rest) {
                ("create", []) => Operation::Create,
                ("stat", []) => Operation::Stat,
                ("rename", [new_stem]) => Operation::Rename { new_stem: (*new_stem).to_owned() },
                _ => return Err(format!("unknown request '{request}'").into()),
            };
            let (count, files) = (count.parse()?, files.parse()?);
            // Not clones: each client has a connection of its own.
            while clients.len() < count {
                clients.push(Client::from_env()?);
            }
            let mut work = JoinSet::new();
            for (number, client) in clients[..count].iter().cloned().enumerate() {
                let folder = DfsPath::parse(&format!("{root}/{number}"))?;
                work.spawn(on_every_file(client, operation.clone(), folder, stem.into(), files));
            }
            work.join_all().await.into_iter().collect::<dfs_client::Result<()>>()?;
        }
        _ => return Err(format!("unknown request '{request}'").into()),
    }
    Ok(started.elapsed().as_secs_f64().to_string())
}

async fn on_every_file(
    client: Client,
    operation: Operation,
    folder: DfsPath,
    stem: String,
    files: u32,
) -> dfs_client::Result<()> {
    for number in 0..files {
        let path = folder.join(&format!("{stem}-{number}"))?;
        match &operation {
            Operation::Create => {
                let options = CreateOptions { parents: true, ..CreateOptions::default() };
                client.create(&path, options).await?.close().await?;
            }
            Operation::Stat => {
                client.stat(&path).await?;
            }
            Operation::Rename { new_stem } => {
                client.rename(&path, &folder.join(&format!("{new_stem}-{number}"))?).await?;
            }
        }
    }
    Ok(())
}

async fn list(client: &Client, root: &DfsPath) -> Result<String> {
    let files = client.list(root).map_ok(|folder| client.list(&folder.path)).try_flatten();
    let paths: Vec<_> = files.map_ok(|file| file.path.to_string()).try_collect().await?;
    Ok(paths.join(" "))
}
