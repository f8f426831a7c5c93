//! Every node loses power straight after an acknowledgement.

use dfs_client::CreateOptions;

use crate::device::Device;
use crate::fixture::{Cluster, noise};
use crate::health::{MIB, client_of, fsck, is_whole, path};

/// Each node has a disk of its own, so that one's sync cannot cover for another's.
struct Rack {
    disks: Vec<Device>,
    cluster: Cluster,
}

impl Rack {
    fn start() -> Option<Self> {
        let cluster = Device::is_available().then(Cluster::unstarted)?;
        let disk = |node| Device::new(&cluster.home().join(node), 96);
        let disks = ["namenode", "datanode-1", "datanode-2"].map(disk).into();
        cluster.dfs("cluster start --random-ports --datanodes 2 --block-size 4M").ok();
        Some(Self { disks, cluster })
    }

    fn lose_power(&self) {
        self.disks.iter().for_each(Device::cut_power);
        self.cluster.kill_all();
        self.disks.iter().for_each(Device::restore_power);
        self.cluster.dfs("cluster start").ok();
    }

    /// Asked at once, so that no repair has had time to make up for a lost replica.
    #[track_caller]
    fn assert_no_replica_is_lost(&self) {
        assert!(is_whole(&self.cluster), "{}", fsck(&self.cluster));
    }
}

#[test]
fn small_files_outlive_a_power_cut() {
    let Some(rack) = Rack::start() else { return };
    let lengths = (0..50).map(|number| number * number * 41);
    lengths.clone().for_each(|length| rack.cluster.write(format!("in/{length}"), noise(length)));
    rack.cluster.dfs("put in /in").ok();
    rack.lose_power();
    rack.assert_no_replica_is_lost();
    lengths.for_each(|length| rack.cluster.assert_holds(&format!("/in/{length}"), noise(length)));
}

#[test]
fn large_files_appends_and_truncations_outlive_a_power_cut() {
    let Some(rack) = Rack::start() else { return };
    let (cluster, bytes) = (&rack.cluster, noise(10 * MIB));
    let holds_up_to = |length| {
        rack.lose_power();
        rack.assert_no_replica_is_lost();
        cluster.assert_holds("/f", &bytes[..length]);
    };
    // The first append grows a small replica, and the second gives it files of its own.
    let mut length = 0;
    for end in [700, 1500, 300_001, 9 * MIB + 1, 9 * MIB + 100] {
        let command = if length == 0 { "dfs put - /f" } else { "dfs appendToFile - /f" };
        cluster.feed(command, &bytes[length..end]).ok();
        holds_up_to(end);
        length = end;
    }
    cluster.dfs("truncate 5000001 /f").ok();
    holds_up_to(5_000_001);
    cluster.feed("dfs put -f - /f", &bytes).ok();
    holds_up_to(bytes.len());
}

#[test]
fn changes_of_names_outlive_a_power_cut() {
    let Some(rack) = Rack::start() else { return };
    for command in ["mkdir -p /a/b /gone", "mv /a /c", "rm -r -skipTrash /gone"] {
        rack.cluster.dfs(command).ok();
    }
    rack.lose_power();
    assert_eq!(rack.cluster.tree("/"), ["/c", "/c/b"]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn synced_bytes_of_an_open_file_outlive_a_power_cut() {
    let Some(rack) = Rack::start() else { return };
    for (synced, flushed) in [(999, 0), (1000, 5000), (5 * MIB + 77, 5000)] {
        let (file, bytes) = (path(&format!("/{synced}")), noise(synced + flushed));
        let client = client_of(&rack.cluster);
        let mut writer = client.create(&file, CreateOptions::default()).await.unwrap();
        writer.write(&bytes[..synced]).await.unwrap();
        writer.sync().await.unwrap();
        if flushed > 0 {
            writer.write(&bytes[synced..]).await.unwrap();
            writer.flush().await.unwrap();
        }
        // The writer loses power too: it is never heard from again.
        std::mem::forget(writer);
        rack.lose_power();

        let client = client_of(&rack.cluster);
        client.recover_lease(&file).await.unwrap();
        let found = client.read_file(&file).await.unwrap();
        assert!(found.len() >= synced && bytes.starts_with(&found), "{} bytes", found.len());
    }
}

#[test]
fn a_jobs_output_and_its_record_outlive_a_power_cut() {
    let Some(rack) = Rack::start() else { return };
    let (cluster, line) = (&rack.cluster, |number| format!("{number}\n"));
    cluster.put("/in", (0..100_000).rev().map(line).collect::<String>());
    let report = cluster.sortd("run sort /in /out --json").json();
    rack.lose_power();
    rack.assert_no_replica_is_lost();
    cluster.assert_holds("/out/part-*", (0..100_000).map(line).collect::<String>());
    cluster.assert_holds("/out/_SUCCESS", "");
    let id = report["job_id"].as_str().unwrap();
    assert_eq!(cluster.sortd(&format!("status {id} --json")).json(), report);
}
