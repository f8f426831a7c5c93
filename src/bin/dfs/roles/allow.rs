//! The flag that opens a server to HDFS's own clients.

use dfs_proto::AllowList;

#[derive(clap::Args, Default)]
pub struct HdfsAllow {
    /// Admit HDFS and WebHDFS clients from this network, and believe the user names that they
    /// claim. Repeat it for more; `none` admits nobody, as at first
    #[arg(long, value_name = "CIDR")]
    hdfs_allow: Vec<AllowList>,
}

impl HdfsAllow {
    /// `None` if the flag was not given.
    pub fn list(&self) -> Option<AllowList> {
        (!self.hdfs_allow.is_empty()).then(|| self.hdfs_allow.iter().cloned().collect())
    }
}
