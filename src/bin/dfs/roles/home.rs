//! Readying `DFS_HOME` for a server: a private folder, and the credential in it.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use dfs_client::Home;
use dfs_proto::{Context, Credential, Result, bail, durable};
use rustix::fs::Mode;

/// Closes the folder to other users, and likewise all that this process and its children create.
pub fn make_private(home: &Home) -> Result<()> {
    let dir = home.dir();
    rustix::process::umask(Mode::RWXG | Mode::RWXO);
    durable::create_private_dir(dir)?;
    let mode = Mode::from_raw_mode(dir.metadata().context(|| dir.display())?.permissions().mode());
    if mode.contains(Mode::SVTX) {
        bail!(
            InvalidInput,
            "{} is a shared folder; set DFS_HOME to one of your own",
            dir.display()
        );
    }
    fs::set_permissions(dir, Permissions::from_mode(0o700))
        .context(|| format!("closing {} to other users", dir.display()))
}

/// The cluster's credential, which is made on first use.
pub fn credential(home: &Home) -> Result<Credential> {
    if !home.credential_path().try_exists()? {
        Credential::generate().save(&home.credential_path())?;
    }
    home.credential()
}
