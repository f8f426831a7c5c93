//! Typed ids. Each is also its own wire message, so it is never a bare number in transit.

use std::fmt;

macro_rules! id {
    ($(#[$doc:meta])* $name:ident($int:ty), $encoding:ident, $format:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, prost::Message)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub struct $name(#[prost($encoding, tag = "1")] pub $int);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, $format, self.0)
            }
        }
    };
}

id!(
    /// Drawn at random when a cluster first starts.
    ClusterId(u64), fixed64, "{:016x}"
);
id!(
    /// Drawn at random when a datanode first starts. Locality is decided by it, not by address.
    NodeId(u64), fixed64, "{:016x}"
);
id!(
    /// A file or directory, whatever its name. Never reused.
    InodeId(u64), uint64, "{}"
);
id!(
    /// Never reused. Negative ids are kept free for erasure coding.
    BlockId(i64), int64, "blk_{}"
);
id!(
    /// A block's generation: it rises whenever replicas could otherwise be mistaken for current.
    Stamp(u64), uint64, "{}"
);

impl InodeId {
    /// The same number as in HDFS, whose clients know it.
    pub const ROOT: Self = Self(16385);
}

/// A number from the system's secure generator, for ids that must not collide.
pub fn random_u64() -> u64 {
    getrandom::u64().expect("Linux always supplies random bytes")
}
