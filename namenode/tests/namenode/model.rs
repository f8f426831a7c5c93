//! Random calls against a map of paths, with restarts, checkpoints and restores among them.

use std::collections::BTreeMap;

use dfs_proto::wire::*;

use crate::fixture::{Namenode, Played, at, caller, new_file};

/// A file is the lengths of its blocks; a directory is `None`.
#[derive(Default)]
struct Model(BTreeMap<String, Option<Vec<u64>>>);

fn parent(path: &str) -> &str {
    &path[..path.rfind('/').unwrap()]
}

fn is_beneath(path: &str, directory: &str) -> bool {
    path.strip_prefix(directory).is_some_and(|rest| rest.starts_with('/'))
}

impl Model {
    fn is_directory(&self, path: &str) -> bool {
        path.is_empty() || self.0.get(path) == Some(&None)
    }

    fn has_children(&self, path: &str) -> bool {
        self.0.keys().any(|other| is_beneath(other, path))
    }

    fn file(&self, path: &str) -> Option<Vec<u64>> {
        self.0.get(path).cloned().flatten()
    }

    fn mkdir(&mut self, path: &str, parents: bool) -> bool {
        if self.0.contains_key(path) || path.is_empty() {
            return parents && self.is_directory(path);
        }
        let fits = self.is_directory(parent(path)) || (parents && self.mkdir(parent(path), true));
        fits && self.0.insert(path.into(), None).is_none()
    }

    fn create(&mut self, path: &str, overwrite: bool, parents: bool) -> bool {
        let free = !self.0.contains_key(path) || (overwrite && !self.is_directory(path));
        let made = free
            && (self.is_directory(parent(path)) || (parents && self.mkdir(parent(path), true)));
        self.0.extend(made.then(|| (path.into(), Some(Vec::new()))));
        made
    }

    fn delete(&mut self, path: &str, recursive: bool) -> bool {
        let allowed = self.0.contains_key(path) && (recursive || !self.has_children(path));
        self.0.retain(|other, _| !(allowed && (other == path || is_beneath(other, path))));
        allowed
    }

    fn rename(&mut self, from: &str, to: &str, overwrite: bool) -> bool {
        let replaceable = self.is_directory(from) == self.is_directory(to)
            && (from == to || !self.has_children(to));
        if !self.0.contains_key(from)
            || !self.is_directory(parent(to))
            || is_beneath(to, from)
            || (self.0.contains_key(to) && !(overwrite && replaceable))
        {
            return false;
        }
        let (moved, kept) = std::mem::take(&mut self.0)
            .into_iter()
            .partition::<BTreeMap<_, _>, _>(|(path, _)| path == from || is_beneath(path, from));
        self.0 = kept;
        self.0.extend(
            moved.into_iter().map(|(path, node)| (format!("{to}{}", &path[from.len()..]), node)),
        );
        true
    }
}

async fn random_call(
    namenode: &Namenode,
    nodes: &[Played],
    model: &mut Model,
    random: &mut fastrand::Rng,
) {
    let mut pick = || {
        String::from_iter((0..random.usize(1..=3)).map(|_| ["/a", "/b", "/ab"][random.usize(..3)]))
    };
    let (path, other, api) = (pick(), pick(), namenode.api());
    let (flag, parents) = (random.bool(), random.bool());
    let (expected, result) = match random.usize(..12) {
        0 | 1 => (
            model.mkdir(&path, parents),
            api.mkdir(&caller(), MkdirRequest { path, parents, mode: None }).await,
        ),
        2 | 3 => {
            let request = CreateRequest {
                overwrite: flag,
                parents,
                atomic: random.bool(),
                ..new_file(&path, 1)
            };
            let written = async {
                let inode = api.create(&caller(), request).await?.status.inode;
                api.complete(&caller(), CompleteRequest { inode, last: None }).await.map(drop)
            };
            (model.create(&path, flag, parents), written.await)
        }
        4 | 5 if model.create(&path, false, true) => {
            let lengths = Vec::from_iter((0..random.usize(1..4)).map(|_| random.u64(1..1000)));
            namenode.put(&path, 1, &lengths, nodes).await;
            return drop(model.0.insert(path, Some(lengths)));
        }
        6 => (
            model.delete(&path, flag),
            api.delete(&caller(), DeleteRequest { path, recursive: flag }).await,
        ),
        7 | 8 => {
            let joined = model.file(&path).zip(model.file(&other)).filter(|_| path != other);
            if let Some((first, second)) = joined.clone() {
                model.0.remove(&other);
                model.0.insert(path.clone(), Some([first, second].concat()));
            }
            (
                joined.is_some(),
                api.concat(&caller(), ConcatRequest { target: path, sources: vec![other] }).await,
            )
        }
        9 => {
            let kept =
                model.file(&path).map(|lengths| lengths[..random.usize(..=lengths.len())].to_vec());
            let length = kept.iter().flatten().sum();
            model.0.extend(kept.clone().map(|kept| (path.clone(), Some(kept))));
            (
                kept.is_some(),
                api.truncate(&caller(), TruncateRequest { path, length, unchanged: None })
                    .await
                    .map(|reply| assert!(reply.closed)),
            )
        }
        _ => {
            let expected = model.rename(&path, &other, flag);
            (
                expected,
                api.rename(&caller(), RenameRequest { from: path, to: other, overwrite: flag })
                    .await,
            )
        }
    };
    assert_eq!(result.is_ok(), expected, "{result:?}");
}

/// Returns the blocks of all files.
async fn compare(namenode: &Namenode, model: &Model) -> Vec<Block> {
    let (mut found, mut blocks) = (BTreeMap::new(), Vec::new());
    for (path, status) in namenode.tree().await {
        let mut lengths = None;
        if !status.is_directory() {
            let mut end = 0;
            for located in namenode.locate(&path).await.unwrap() {
                assert_eq!((located.offset, located.nodes.len()), (end, 1));
                end += located.block.length;
                lengths.get_or_insert_with(Vec::new).push(located.block.length);
                blocks.push(located.block);
            }
            assert_eq!(end, status.length);
            lengths.get_or_insert_default();
        }
        found.insert(path, lengths);
    }
    assert_eq!(found, model.0);
    for top in model.0.keys().map(String::as_str).chain([""]) {
        let summary = namenode.api().summarize(&caller(), at(&format!("{top}/"))).await.unwrap();
        let inside = || model.0.iter().filter(|(path, _)| *path == top || is_beneath(path, top));
        let names = inside().count() + usize::from(top.is_empty());
        assert_eq!(summary.directories + summary.files, names as u64);
        assert_eq!(summary.bytes, inside().flat_map(|(_, file)| file).flatten().sum::<u64>());
    }
    blocks
}

#[tokio::test]
async fn the_namespace_matches_a_model_and_every_restart_gives_the_live_state() {
    for seed in 0..3 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut namenode = Namenode::with(|config| {
            config.checkpoint_after_entries = [u64::MAX, 25, 90][seed as usize]
        })
        .await;
        let (mut nodes, mut model) = (namenode.datanodes(1).await, Model::default());
        for round in 0..8 {
            for _ in 0..70 {
                random_call(&namenode, &nodes, &mut model, &mut random).await;
            }
            let (blocks, live) = (compare(&namenode, &model).await, namenode.tree().await);
            if round == 5 {
                let backup = namenode.backup().await;
                namenode.stop(true).await;
                dfs_namenode::restore(&backup, &namenode.config.dir).unwrap();
                namenode.start().await.unwrap();
            } else {
                namenode.restart(round % 3 == 1).await;
            }
            nodes = vec![namenode.attend(0, &blocks).await];
            assert_eq!(namenode.tree().await, live, "seed {seed}, round {round}");
            assert_eq!(compare(&namenode, &model).await, blocks);
        }
    }
}
