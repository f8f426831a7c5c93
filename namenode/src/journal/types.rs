//! The types that openraft is given, and their stored forms.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::{fmt, io};

use dfs_proto::{Result, error};
use openraft::type_config::alias::{
    EntryOf, LogIdOf, MembershipOf, SnapshotMetaOf, StoredMembershipOf, VoteOf,
};
use openraft::{BasicNode, EntryPayload};

use crate::stored::{self, Command, Head, Outcome, Position, entry::Payload};

openraft::declare_raft_types!(pub Types: D = Proposal, R = Result<Outcome>);

pub type Entry = EntryOf<Types>;
pub type LogId = LogIdOf<Types>;
pub type Vote = VoteOf<Types>;
pub type Membership = MembershipOf<Types>;
/// How far a state has come: its last entry, and the members at that point.
pub type Progress = SnapshotMetaOf<Types>;
type LeaderId = openraft::type_config::alias::LeaderIdOf<Types>;

#[derive(Clone, Debug)]
pub struct Proposal(pub Arc<Command>);

impl fmt::Display for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "command at {}", self.0.time_ms)
    }
}

impl From<LogId> for Position {
    fn from(id: LogId) -> Self {
        Self { term: id.leader_id.term, leader: id.leader_id.node_id, index: id.index }
    }
}

impl From<Position> for LogId {
    fn from(position: Position) -> Self {
        Self::new(LeaderId { term: position.term, node_id: position.leader }, position.index)
    }
}

impl From<Vote> for stored::Vote {
    fn from(vote: Vote) -> Self {
        Self {
            term: vote.leader_id.term,
            leader: vote.leader_id.node_id,
            committed: vote.committed,
        }
    }
}

impl From<stored::Vote> for Vote {
    fn from(vote: stored::Vote) -> Self {
        Self {
            leader_id: LeaderId { term: vote.term, node_id: vote.leader },
            committed: vote.committed,
        }
    }
}

impl From<&Membership> for stored::Membership {
    fn from(membership: &Membership) -> Self {
        let configs = membership.get_joint_config().iter();
        let members = membership.nodes();
        Self {
            configs: configs
                .map(|ids| stored::Voters { ids: ids.iter().copied().collect() })
                .collect(),
            members: members
                .map(|(id, node)| stored::Member { id: *id, address: node.addr.clone() })
                .collect(),
        }
    }
}

fn membership(stored: &stored::Membership) -> Result<Membership> {
    let configs = stored.configs.iter().map(|voters| voters.ids.iter().copied().collect());
    let members = stored.members.iter().map(|member| (member.id, BasicNode::new(&member.address)));
    Membership::new(configs.collect(), members.collect::<BTreeMap<_, _>>())
        .map_err(|cause| error!(Corrupt, "the list of namenodes is damaged: {cause}"))
}

impl From<&Entry> for stored::Entry {
    fn from(entry: &Entry) -> Self {
        let payload = match &entry.payload {
            EntryPayload::Blank => None,
            EntryPayload::Normal(proposal) => {
                Some(Payload::Command(Box::new(Command::clone(&proposal.0))))
            }
            EntryPayload::Membership(membership) => Some(Payload::Membership(membership.into())),
        };
        Self { position: entry.log_id.into(), payload }
    }
}

impl stored::Entry {
    pub(super) fn into_raft(self) -> io::Result<Entry> {
        let payload = match self.payload {
            None => EntryPayload::Blank,
            Some(Payload::Command(command)) => EntryPayload::Normal(Proposal(command.into())),
            Some(Payload::Membership(stored)) => EntryPayload::Membership(membership(&stored)?),
        };
        Ok(Entry { log_id: self.position.into(), payload })
    }
}

impl Head {
    pub(super) fn new(progress: &Progress) -> Self {
        Self {
            applied: progress.last_log_id.map(Into::into),
            membership_position: progress.last_membership.log_id().map(Into::into),
            membership: progress.last_membership.membership().into(),
            seal: None,
        }
    }

    pub(super) fn progress(&self) -> Result<Progress> {
        let position = self.membership_position.map(Into::into);
        let last_membership =
            StoredMembershipOf::<Types>::new(position, membership(&self.membership)?);
        Ok(Progress { last_log_id: self.applied.map(Into::into), last_membership })
    }
}
