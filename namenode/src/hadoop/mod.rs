//! The Hadoop RPC front end: which handler takes which of `ClientProtocol`'s calls.

mod attributes;
mod cluster;
mod encode;
mod locate;
mod names;
pub(crate) mod port;
mod write;

use dfs_proto::hadoop::{Call, Exception, Service};
use dfs_proto::wire::PathRequest;
use dfs_proto::{ErrorKind, NodeId, Result};

use crate::{Api, Caller};

/// One connection.
struct ClientProtocol {
    api: Api,
    /// The datanode on the client's host.
    near: Option<NodeId>,
}

/// One call, with the handlers as its methods.
struct Handler<'a> {
    api: &'a Api,
    near: Option<NodeId>,
    caller: Caller,
}

macro_rules! dispatch {
    ($call:ident, $handler:ident, { $($($name:literal)|+ => $method:ident,)* }) => {
        match $call.method.as_str() {
            // Boxed, or every call would be as large as the largest.
            $($($name)|+ => Box::pin($call.answer(|request| $handler.$method(request))).await,)*
            unknown => Err(Exception::no_such_method(unknown)),
        }
    };
}

impl Service for ClientProtocol {
    const PROTOCOL: &str = "org.apache.hadoop.hdfs.protocol.ClientProtocol";

    async fn call(&self, call: Call) -> Result<Vec<u8>, Exception> {
        let user = call.user.to_string();
        let caller = Caller { user, holder: String::new(), call: call.id, claimed: true };
        let handler = Handler { api: &self.api, near: self.near, caller };
        dispatch!(call, handler, {
            "getFileInfo" | "getFileLinkInfo" => stat,
            "getLocatedFileInfo" => stat_with_locations,
            "getListing" => list,
            "mkdirs" => mkdirs,
            "rename" => rename_or_move_into,
            "rename2" => rename,
            "delete" => delete,
            "concat" => concat,
            "truncate" => truncate,

            "getBlockLocations" => locate,
            "reportBadBlocks" => report_bad_blocks,

            "create" => create,
            "append" => append,
            "addBlock" => add_block,
            "abandonBlock" => abandon_block,
            "getAdditionalDatanode" => find_spare,
            "updateBlockForPipeline" => next_stamp,
            "updatePipeline" => update_pipeline,
            "fsync" => flush,
            "complete" => complete,
            "renewLease" => renew_lease,
            "recoverLease" => recover_lease,
            "isFileClosed" => closed,

            "setPermission" => set_mode,
            "setOwner" => set_owner,
            "setTimes" => set_times,
            "setReplication" => set_replication,
            "getPreferredBlockSize" => block_size,
            "checkAccess" => check_access,
            "getAclStatus" => acl,
            "getContentSummary" => summary,
            "getQuotaUsage" => usage,
            "setQuota" => set_quota,
            "setXAttr" => set_xattr,
            "getXAttrs" | "listXAttrs" => get_xattrs,
            "removeXAttr" => remove_xattr,
            "getEZForPath" | "getErasureCodingPolicy" => none_for_path,

            "getServerDefaults" => defaults,
            "getFsStats" => capacity,
            "getDatanodeReport" => datanodes,
            "setSafeMode" => safe_mode,
            "getHAServiceState" => service_state,
            "getEnclosingRoot" => enclosing_root,
            // Reads are never stale, and HDFS without Kerberos gives no token and no key either.
            "msync" | "getDelegationToken" | "getDataEncryptionKey" => nothing,
        })
    }
}

fn at(path: String) -> PathRequest {
    PathRequest { path }
}

/// For the calls that answer "none" or "false" where nothing has that path.
fn if_present<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        outcome => outcome.map(Some),
    }
}
