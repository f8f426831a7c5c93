//! Gives each free slot a task: fairly among jobs, and near the task's data if a short wait allows.

use std::collections::{BTreeMap, BTreeSet};

use dfs_proto::NodeId;

use super::{Scheduler, TaskId, WorkerId};

/// How long a worker with nothing local to do holds back from another node's tasks.
pub(super) const LOCALITY_WAIT_MS: u64 = 1500;

/// Slots beyond a worker's own, for jobs with nothing running, so that long tasks block no one.
pub const SPARE_SLOTS: usize = 1;

/// A job's tasks that are ready to start.
#[derive(Default)]
pub(super) struct Queue {
    waiting: BTreeMap<TaskId, Vec<NodeId>>,
    /// `None` holds the tasks that are as good on one node as on another.
    by_node: BTreeMap<Option<NodeId>, BTreeSet<TaskId>>,
    holding_back_since_ms: BTreeMap<WorkerId, u64>,
}

impl Queue {
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn refill(&mut self, tasks: impl Iterator<Item = (TaskId, Vec<NodeId>)>) {
        self.waiting = tasks.collect();
        self.by_node.clear();
        for (&task, nodes) in &self.waiting {
            for home in homes(nodes) {
                self.by_node.entry(home).or_default().insert(task);
            }
        }
    }

    fn take(
        &mut self,
        now_ms: u64,
        worker: WorkerId,
        node: Option<NodeId>,
        is_allowed: impl Fn(&TaskId) -> bool,
    ) -> Option<TaskId> {
        let near = [node, None].into_iter().filter_map(|home| self.by_node.get(&home)).flatten();
        let task = near.copied().find(&is_allowed).or_else(|| {
            // From the far end, since the holders work from the near one.
            let far = self.waiting.keys().copied().rfind(&is_allowed)?;
            let since_ms = *self.holding_back_since_ms.entry(worker).or_insert(now_ms);
            (now_ms >= since_ms + LOCALITY_WAIT_MS).then_some(far)
        })?;
        for home in homes(&self.waiting.remove(&task)?) {
            self.by_node.get_mut(&home)?.remove(&task);
        }
        Some(task)
    }
}

fn homes(nodes: &[NodeId]) -> impl Iterator<Item = Option<NodeId>> {
    nodes.iter().copied().map(Some).chain(nodes.is_empty().then_some(None))
}

impl Scheduler {
    pub(super) fn fill_slots(&mut self) {
        while self.start_one(0) || self.start_one(SPARE_SLOTS) {}
    }

    /// The workers that have room, least loaded first.
    pub(super) fn free_workers(&self, spare_slots: usize) -> Vec<WorkerId> {
        let free = self.workers.iter().filter(|(_, it)| it.running < it.slots + spare_slots);
        let mut free: Vec<_> = free.map(|(&id, it)| (it.running * 1000 / it.slots, id)).collect();
        free.sort_unstable();
        free.into_iter().map(|(_, id)| id).collect()
    }

    fn start_one(&mut self, spare_slots: usize) -> bool {
        let mut claims: Vec<_> = (self.jobs.iter())
            .filter(|(_, job)| !job.queue.is_empty() && (spare_slots == 0 || job.running == 0))
            .map(|(&key, job)| (job.running, job.last_launch, key))
            .collect();
        if claims.is_empty() {
            return false;
        }
        claims.sort_unstable();
        let free = self.free_workers(spare_slots);
        for (_, _, key) in claims {
            let job = self.jobs.get_mut(&key).expect("the claim is this job's");
            let found = free.iter().find_map(|&worker| {
                let is_allowed = |id: &TaskId| {
                    let failed_on = &job.stages[id.stage].tasks[id.index].failed_on;
                    !failed_on.contains(&worker)
                        || self.workers.keys().all(|it| failed_on.contains(it))
                };
                let node = self.workers[&worker].node;
                Some((job.queue.take(self.now_ms, worker, node, is_allowed)?, worker))
            });
            if let Some((task, worker)) = found {
                self.launch(key, task, worker);
                return true;
            }
        }
        false
    }
}
