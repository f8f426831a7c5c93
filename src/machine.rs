//! How much memory and how many cores this process may use.

use std::fs;
use std::path::Path;

use dfs_proto::{Context, Result, error};

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The machine's RAM, or the tightest limit of this process's cgroups if that is less.
pub fn memory_bytes() -> Result<u64> {
    let meminfo = fs::read_to_string("/proc/meminfo").context(|| "/proc/meminfo")?;
    let total = meminfo.lines().find_map(|line| line.strip_prefix("MemTotal:"));
    let total_kib: u64 = total
        .and_then(|total| total.split_whitespace().next()?.parse().ok())
        .ok_or_else(|| error!(Io, "/proc/meminfo does not tell the RAM; set --memory"))?;
    let cgroups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let limit = cgroup_limit_bytes(&cgroups, Path::new("/sys/fs/cgroup"));
    Ok((total_kib * 1024).min(limit.unwrap_or(u64::MAX)))
}

fn cgroup_limit_bytes(cgroups: &str, mount: &Path) -> Option<u64> {
    let limit_of_line = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let file = match controllers {
            "" => "memory.max",
            "memory" => "memory.limit_in_bytes",
            _ => return None,
        };
        let limit = |group| fs::read_to_string(mount.join(controllers).join(group).join(file));
        Path::new(group)
            .ancestors()
            .filter_map(|group| limit(group).ok()?.trim().parse().ok())
            .min()
    };
    cgroups.lines().filter_map(limit_of_line).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_enclosing_cgroup_sets_the_limit() {
        let mount = tempfile::tempdir().unwrap();
        for (file, limit) in [
            ("a/b/memory.max", "max\n"),
            ("a/memory.max", "2000\n"),
            ("memory/memory.limit_in_bytes", "1000\n"),
        ] {
            let file = mount.path().join(file);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, limit).unwrap();
        }
        assert_eq!(cgroup_limit_bytes("0::/a/b\n", mount.path()), Some(2000));
        assert_eq!(cgroup_limit_bytes("4:memory:/x\n0::/a\n", mount.path()), Some(1000));
        assert_eq!(cgroup_limit_bytes("1:cpu:/a\n0::/\n", mount.path()), None);
    }
}
