//! Ends every process of a task when the task ends, even if its worker is killed.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use dfs_proto::{Context, Result, random_u64};

const MARK_VARIABLE: &str = "SORTD_TASK_MARK";

/// It waits for its stdin to close. It then kills its process group, and first those processes that
/// have left the group, as under `timeout` or `setsid`, which it knows by a mark in their environment.
const SCRIPT: &str = r#"
trap '' HUP INT TERM
read _
for file in $(grep -lsF "$0" /proc/[0-9]*/environ); do
    file=${file#/proc/}
    kill -KILL "${file%/environ}"
done
kill -KILL 0
"#;

pub(super) struct Warden {
    shell: Child,
    mark: String,
}

impl Warden {
    pub fn start() -> Result<Self> {
        let mark = format!("{:016x}{:016x}", random_u64(), random_u64());
        let mut command = Command::new("/bin/sh");
        command.args(["-c", SCRIPT, &format!("{MARK_VARIABLE}={mark}")]).process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self {
            shell: command.spawn().context(|| "starting /bin/sh to watch over the programs")?,
            mark,
        })
    }

    pub fn watch(&self, command: &mut Command) {
        command.env(MARK_VARIABLE, &self.mark).process_group(self.shell.id() as i32);
    }
}

impl Drop for Warden {
    fn drop(&mut self) {
        // Waiting closes its stdin first.
        self.shell.wait().ok();
    }
}
