//! The messages and the gRPC service, generated from `schema/`.

tonic::include_proto!("sortd");

/// A launch names every map output that its task reads, so it can outgrow the usual limit.
pub(crate) const MAX_MESSAGE_BYTES: usize = 64 << 20;

impl JobStatus {
    pub fn is_final(&self) -> bool {
        self.state() != JobState::Running
    }
}
