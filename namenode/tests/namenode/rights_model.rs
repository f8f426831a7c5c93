//! Random commands of several users, against rules and totals that are worked out from whole paths.

use std::collections::BTreeMap;

use dfs_namenode::namespace::Namespace;
use dfs_namenode::stored::{
    Actor, AddBlock, Append, Begin, Command, Commit, Complete, Create, Inode, Operation, Recover,
    Reopen, Truncate,
};
use dfs_proto::wire::*;
use dfs_proto::{ClusterId, DfsPath, InodeId, NodeId, Result};
use fastrand::Rng;

const BLOCK_BYTES: u64 = 1024;
const USERS: [(&str, &str); 3] = [("ana", "red"), ("bo", "red"), ("cy", "blue")];

/// By path. The root is the empty one.
type Tree = BTreeMap<String, Inode>;

fn tree(namespace: &Namespace) -> Tree {
    let (mut tree, mut pending) = (Tree::new(), vec![String::new()]);
    while let Some(path) = pending.pop() {
        let parsed = DfsPath::root().resolve(&path).unwrap();
        let inode = namespace.find(&parsed).unwrap();
        if inode.is_directory() {
            let entries = namespace.list(&parsed, "").unwrap().entries;
            pending.extend(entries.iter().map(|entry| format!("{path}/{}", entry.name)));
        }
        tree.insert(path, inode);
    }
    tree
}

fn within<'t>(tree: &'t Tree, top: &str) -> Vec<(&'t String, &'t Inode)> {
    Vec::from_iter(
        tree.iter().filter(|(path, _)| format!("{path}/").starts_with(&format!("{top}/"))),
    )
}

fn above(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').map(|(slash, _)| &path[..slash])
}

/// What a directory's summary should say, and the names that its quota counts.
fn recount(namespace: &Namespace, tree: &Tree, top: &str) -> (Summary, u64) {
    let room = |file: &Inode| match namespace.last_block(file).unwrap() {
        Some(last) if last.open.as_ref().is_some_and(|open| !open.truncating) => {
            BLOCK_BYTES - last.block.length
        }
        _ => 0,
    };
    let (name_quota, space_quota) = (tree[top].name_quota, tree[top].space_quota);
    let mut sum = Summary { name_quota, space_quota, ..Summary::default() };
    let inside = within(tree, top);
    for (_, inode) in &inside {
        let replicas = inode.wanted_replicas() as u64;
        *if inode.is_directory() { &mut sum.directories } else { &mut sum.files } += 1;
        sum.bytes += inode.status.length;
        sum.bytes_with_replicas += inode.status.length * replicas;
        sum.reserved_bytes += room(inode) * replicas;
    }
    let mut names = inside.len() as u64;
    for file in namespace.open_files(InodeId(0), usize::MAX).unwrap() {
        if let Some(to) = &file.destination
            && inside.iter().any(|(_, inode)| Some(inode.id()) == to.directory)
        {
            sum.reserved_bytes +=
                (file.status.length + room(&file)) * file.wanted_replicas() as u64;
            names += u64::from(!to.replaces());
        }
    }
    (sum, names)
}

/// Checks every total, and gives each directory's names and space.
fn charges(namespace: &Namespace, tree: &Tree) -> BTreeMap<InodeId, [u64; 2]> {
    let charge = |(path, inode): (&String, &Inode)| {
        let (sum, names) = recount(namespace, tree, path);
        assert_eq!(inode.summary(), sum, "{path}");
        (inode.id(), [names, sum.bytes_with_replicas + sum.reserved_bytes])
    };
    tree.iter().map(charge).collect()
}

/// `None` for an operation whose rights are tested elsewhere.
fn is_allowed(tree: &Tree, actor: &Actor, operation: &Operation) -> Option<bool> {
    let owns = |path: &str| tree[path].status.owner == actor.user;
    let has = |path: &str, letters: &str| {
        let Some(Inode { status, .. }) = tree.get(path) else { return true };
        let start = [(owns(path), 1), (actor.groups.contains(&status.group), 4), (true, 7)];
        let start = start.iter().find(|(fits, _)| *fits).unwrap().1;
        let granted = status.mode_text()[start..start + 3].replace('t', "x");
        letters.chars().all(|letter| granted.contains(letter))
    };
    let is_directory = |path: &str| tree.get(path).is_some_and(Inode::is_directory);
    let reaches = |path: &str| above(path).all(|up| !is_directory(up) || has(up, "x"));
    let uses = |path: &str, letters| reaches(path) && has(path, letters);
    let adds =
        |path: &str| reaches(path) && has(above(path).find(|up| is_directory(up)).unwrap(), "w");
    let unstuck = |path: &str| {
        let up = above(path).next().unwrap();
        !tree.contains_key(path) || tree[up].status.mode < 0o1000 || owns(up) || owns(path)
    };
    let removes = |path: &str| adds(path) && unstuck(path);
    let empties = |top: &str| {
        let may = |path: &str| has(above(path).next().unwrap(), "rwx") && unstuck(path);
        within(tree, top).iter().all(|(path, _)| *path == top || may(path))
    };
    Some(match operation {
        Operation::Mkdir(it) if tree.contains_key(&it.path) => reaches(&it.path),
        Operation::Mkdir(it) => adds(&it.path),
        Operation::Create(it) => adds(&it.request.path) && has(&it.request.path, "w"),
        Operation::Delete(it) => removes(&it.path) && empties(&it.path),
        Operation::Rename(it) => removes(&it.from) && removes(&it.to),
        Operation::Truncate(it) => uses(&it.request.path, "w"),
        Operation::Append(it) => uses(&it.request.path, if it.last.is_some() { "rw" } else { "w" }),
        Operation::Concat(it) => {
            uses(&it.target, "w") && uses(&it.sources[0], "r") && removes(&it.sources[0])
        }
        Operation::SetAttributes(it) if it.layout.is_some() => uses(&it.path, "w"),
        Operation::SetAttributes(it) => {
            let joins =
                |to: &String| actor.groups.contains(to) || *to == tree[&it.path].status.group;
            reaches(&it.path)
                && (!tree.contains_key(&it.path) || owns(&it.path) && it.group.iter().all(joins))
        }
        Operation::SetQuota(_) => false,
        _ => return None,
    })
}

fn set_quota(path: &str, names: Option<u64>, bytes: Option<u64>) -> Operation {
    let [names, bytes] = [names, bytes].map(|limit| Some(Quota { limit }));
    Operation::SetQuota(SetQuotaRequest { path: format!("{path}/"), names, bytes })
}

fn on_names(namespace: &Namespace, tree: &Tree, random: &mut Rng) -> Operation {
    let choice = random.u32(..19);
    let wants = |inode: &Inode| match choice {
        10..14 => !inode.is_directory(),
        0..7 | 16.. => inode.is_directory(),
        _ => true,
    };
    let suited =
        Vec::from_iter(tree.iter().filter(|(_, inode)| wants(inode)).map(|(path, _)| path));
    let mut pick = |extend: bool| match random.choice(&suited).map_or("", |path| path.as_str()) {
        path if path.is_empty() || path.len() < 6 && extend => {
            format!("{path}{}", random.choice(["/a", "/b", "/c", "/a/b"]).unwrap())
        }
        path => path.into(),
    };
    let (path, other, flag) = (pick(choice < 7), pick(choice == 8), random.bool());
    let mode = random.choice([0o777, 0o777, 0o1777, 0o775, 0o770, 0o755, 0o733, 0o077]);
    let layout = Some(Layout::replicated(random.u32(1..4)));
    let file = tree.get(&path).cloned().unwrap_or_default();
    let reopen = |block| Reopen { block, nodes: vec![NodeId(1)] };
    let attributes = SetAttributesRequest { path: path.clone(), ..Default::default() };
    match choice {
        0..3 => Operation::Mkdir(MkdirRequest { path, parents: true, mode }),
        3..7 => {
            let (atomic, block_size) = (random.bool(), Some(BLOCK_BYTES));
            let request = CreateRequest { path, layout, block_size, mode, ..Default::default() };
            let request = CreateRequest { overwrite: true, parents: true, atomic, ..request };
            Operation::Create(Create {
                request,
                pipeline: Vec::from_iter(flag.then_some(NodeId(1))),
            })
        }
        7 => Operation::Delete(DeleteRequest { path, recursive: true }),
        8 | 9 => Operation::Rename(RenameRequest { from: path, to: other, overwrite: true }),
        10 => Operation::Concat(ConcatRequest { target: path, sources: vec![other] }),
        11 => {
            let length = random.u64(..=file.status.length);
            let cut = namespace.block_to_cut(&file, length).unwrap().map(|it| reopen(it.block));
            Operation::Truncate(Truncate {
                request: TruncateRequest { path, length, unchanged: None },
                cut,
            })
        }
        12 => {
            let last = namespace.appendable_block(&file, flag).unwrap().map(|it| reopen(it.block));
            Operation::Append(Append { request: AppendRequest { path, new_block: flag }, last })
        }
        13 => Operation::SetAttributes(SetAttributesRequest { layout, ..attributes }),
        14 => Operation::SetAttributes(SetAttributesRequest { mode, ..attributes }),
        15 => {
            let group = random.choice(["red", "blue"]).map(String::from);
            Operation::SetAttributes(SetAttributesRequest { group, ..attributes })
        }
        _ => set_quota(
            &path,
            Some(random.u64(1..6)).filter(|_| flag || random.bool()),
            Some(random.u64(..9000)),
        ),
    }
}

/// The next step of a file's writer, or of its recovery.
fn on_open_file(namespace: &Namespace, file: &Inode, random: &mut Rng) -> Operation {
    let (inode, last) = (file.id(), namespace.last_block(file).unwrap());
    let commit = last.as_ref().map(|last| {
        let mut block = last.block;
        match &last.open {
            Some(open) if open.truncating => block.stamp = open.promised,
            Some(open) if open.recovering => {
                (block.stamp, block.length) = (open.promised, random.u64(..3) * BLOCK_BYTES / 2);
            }
            Some(_) => block.length = random.u64(block.length.max(1)..=BLOCK_BYTES),
            None => {}
        }
        Commit { block, digest: "digest".into() }
    });
    match (commit, random.u32(..8)) {
        (Some(commit), _) if file.is_recovering() => Operation::Recovered(commit),
        (Some(Commit { block, .. }), 0) => Operation::Sync(BlockRequest { inode, block }),
        (Some(Commit { block, .. }), 1) => Operation::AbandonBlock(BlockRequest { inode, block }),
        (_, 2) => Operation::Recover(Recover { inode, holder: file.holder.clone() }),
        (previous, 3 | 4) => {
            Operation::AddBlock(AddBlock { inode, previous, pipeline: vec![NodeId(1)] })
        }
        (last, _) => Operation::Complete(Complete { inode, last }),
    }
}

fn apply(namespace: &mut Namespace, actor: Option<&Actor>, operation: Operation) -> Result<()> {
    let user = actor.map_or("root", |actor| &actor.user).into();
    let (actor, operation) = (actor.cloned(), Some(operation));
    let command = Command { user, actor, operation, holder: "all".into(), ..Command::default() };
    namespace.apply(&command).unwrap().outcome.map(drop)
}

fn founded() -> Namespace {
    let mut namespace = Namespace::default();
    let begin = Begin { cluster: ClusterId(1), restored: false };
    apply(&mut namespace, None, Operation::Begin(begin)).unwrap();
    namespace
}

/// Applies one command and judges its outcome, which it returns.
fn step(namespace: &mut Namespace, random: &mut Rng) -> Option<ErrorKind> {
    let before = tree(namespace);
    let charged = charges(namespace, &before);
    let user = USERS.get(random.usize(..6));
    let mut actor =
        user.map(|(user, group)| Actor { user: user.to_string(), groups: vec![group.to_string()] });
    let operation = match random.choice(namespace.open_files(InodeId(0), 100).unwrap()) {
        _ if namespace.has_garbage() && random.bool() => Operation::Reclaim(Empty {}),
        Some(file) if random.u32(..3) == 0 => on_open_file(namespace, &file, random),
        _ => on_names(namespace, &before, random),
    };
    let allowed = actor.as_ref().and_then(|actor| is_allowed(&before, actor, &operation));
    actor = actor.filter(|_| allowed.is_some());
    let refusal = apply(namespace, actor.as_ref(), operation.clone()).err().map(|it| it.kind());
    let denied = refusal == Some(ErrorKind::PermissionDenied);
    assert!(denied == (allowed == Some(false)) || !denied && refusal.is_some(), "{operation:?}");
    assert!(refusal.is_none() || tree(namespace) == before, "{operation:?}");

    let is_over =
        matches!(refusal, Some(ErrorKind::NameQuotaExceeded | ErrorKind::SpaceQuotaExceeded));
    if is_over {
        // What would have happened shows whether the refusal was right.
        for (path, _) in before.iter().filter(|(_, inode)| inode.is_directory()) {
            apply(namespace, None, set_quota(path, None, None)).unwrap();
        }
        apply(namespace, actor.as_ref(), operation.clone()).unwrap();
    }
    let now = charges(namespace, &tree(namespace));
    let outgrown = |inode: &Inode| {
        let (old, new) = (charged[&inode.id()], now.get(&inode.id()).unwrap_or(&[0, 0]));
        let quotas = [inode.name_quota, inode.space_quota];
        (0..2).any(|which| quotas[which].is_some_and(|quota| new[which] > quota.max(old[which])))
    };
    assert_eq!(before.values().any(outgrown), is_over, "{operation:?}");
    refusal
}

#[test]
fn rights_totals_and_quotas_match_a_recount() {
    let mut outcomes = BTreeMap::<_, u32>::new();
    for seed in 0..20 {
        let (mut namespace, mut random) = (founded(), Rng::with_seed(seed));
        let open =
            SetAttributesRequest { path: "/".into(), mode: Some(0o777), ..Default::default() };
        apply(&mut namespace, None, Operation::SetAttributes(open)).unwrap();
        for _ in 0..400 {
            *outcomes.entry(step(&mut namespace, &mut random)).or_default() += 1;
        }
    }
    use ErrorKind::{NameQuotaExceeded, PermissionDenied, SpaceQuotaExceeded};
    for outcome in [None, Some(PermissionDenied), Some(NameQuotaExceeded), Some(SpaceQuotaExceeded)]
    {
        assert!(outcomes[&outcome] >= 50, "{outcomes:?}");
    }
}
