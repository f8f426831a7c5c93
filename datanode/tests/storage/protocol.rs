//! The block protocol on the wire: as stock clients speak it, and as broken ones do.

use bytes::{BufMut, Bytes};
use dfs_client::transfer::{Buffers, Wire, packet_prefix};
use dfs_proto::checksum::{append_checksums, crc32c};
use dfs_proto::hdfs::*;
use dfs_proto::wire::Datanode;
use dfs_proto::{Access, Block, BlockId, Stamp};
use prost::Message;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::fixture::*;

/// Speaks to the datanodes of a cluster about one block, with none of our extensions.
struct Stock {
    nodes: Vec<Datanode>,
    block: Block,
    token: Bytes,
}

impl Stock {
    /// Takes over the block of an open file, before which the namenode would delete it.
    async fn new(cluster: &Cluster) -> Self {
        let namenode = &cluster.client.config().namenodes[0];
        let connection = dfs_proto::rpc::connect(namenode, &cluster.client.config().credential);
        let create = dfs_proto::wire::CreateRequest {
            path: "/stock".into(),
            first_block: Some(Default::default()),
            ..Default::default()
        };
        let mut request = tonic::Request::new(create);
        request.metadata_mut().insert(dfs_proto::rpc::CLIENT_HEADER, "stock".parse().unwrap());
        request.metadata_mut().insert(dfs_proto::rpc::CALL_HEADER, 1.into());
        let mut stub = dfs_proto::wire::namenode_client::NamenodeClient::new(connection.unwrap());
        let located = stub.create(request).await.unwrap().into_inner().block.unwrap();
        Self { nodes: located.nodes, block: located.block, token: located.token }
    }

    fn header(&self, length: u64) -> OperationHeader {
        let block = Block { length, ..self.block };
        let mut header = OperationHeader::new(block, &self.token, self.nodes[0].id);
        header.base.node = None;
        header
    }

    fn write_op(&self, stage: Stage, length: u64, targets: &[Datanode]) -> OpWriteBlock {
        OpWriteBlock {
            header: self.header(128 << 20),
            targets: targets.iter().map(|node| node.try_into().unwrap()).collect(),
            stage: stage.into(),
            min_bytes_rcvd: length,
            requested_checksum: Checksum::STORED,
            ..OpWriteBlock::default()
        }
    }

    async fn ask(&self, node: usize, op: u8, request: &impl Message) -> (Wire, BlockOpResponse) {
        let stream = TcpStream::connect(&self.nodes[node].address).await.unwrap();
        let mut wire = Wire::tcp(stream).unwrap();
        let response = ask_again(&mut wire, op, request).await;
        (wire, response)
    }

    async fn assert_stored(&self, node: usize, expected: &[u8]) {
        let (offset, len) = (expected.len() as u64 - 600, 600);
        let op = OpReadBlock { header: self.header(0), offset, len, accept_descriptors: None };
        let (mut wire, response) = self.ask(node, OP_READ_BLOCK, &op).await;
        let start = offset as usize / 512 * 512;
        assert_eq!(response.read_checksum_info.unwrap().chunk_offset, start as u64);
        for (seqno, bytes) in [(0, &expected[start..]), (1, &[])] {
            let packet = wire.incoming.receive_packet(&Buffers::default()).await.unwrap();
            assert_eq!(
                (packet.header.seqno, packet.header.last_packet_in_block),
                (seqno, seqno == 1)
            );
            assert!(packet.data == bytes && packet.checksums == checksums(bytes));
        }
        wire.outgoing.queue(&ClientReadStatus { status: Status::ChecksumOk.into() });

        // On the same connection.
        let header = self.header(expected.len() as u64).base;
        let md5 = md5::compute(checksums(expected)).to_vec();
        for (kind, sum) in [(1, md5), (2, crc32c(expected).to_be_bytes().to_vec())] {
            let options = Some(BlockChecksumOptions { r#type: Some(kind) });
            let op = OpBlockChecksum { header: header.clone(), options };
            let response = ask_again(&mut wire, OP_BLOCK_CHECKSUM, &op).await;
            assert_eq!(response.block_checksum.unwrap().checksum, sum);
        }
    }
}

async fn ask_again(wire: &mut Wire, op: u8, request: &impl Message) -> BlockOpResponse {
    wire.outgoing.queue_request(op, request);
    wire.outgoing.flush().await.unwrap();
    wire.incoming.receive().await.unwrap()
}

fn checksums(bytes: &[u8]) -> Vec<u8> {
    let mut checksums = Vec::new();
    append_checksums(bytes, &mut checksums);
    checksums
}

/// An empty packet ends the block, unless it is a heartbeat.
fn packet(seqno: i64, offset: usize, data: &[u8], checksums: &[u8]) -> Vec<u8> {
    let header = PacketHeader {
        offset_in_block: offset as i64,
        seqno,
        last_packet_in_block: data.is_empty() && seqno != HEARTBEAT_SEQNO,
        data_len: data.len() as i32,
        ..PacketHeader::default()
    };
    [&packet_prefix(&header), checksums, data].concat()
}

async fn exchange(wire: &mut Wire, packet: &[u8]) -> (i64, Vec<i32>) {
    wire.outgoing.write(&[packet]).await.unwrap();
    let ack: PipelineAck = wire.incoming.receive().await.unwrap();
    (ack.seqno, ack.reply)
}

#[tokio::test]
async fn the_habits_of_stock_writers_are_served() {
    let (cluster, bytes) = (Cluster::start(3).await, content(1, 5000));
    let stock = Stock::new(&cluster).await;
    let op = stock.write_op(Stage::Create, 0, &stock.nodes[1..]);
    let (mut wire, response) = stock.ask(0, OP_WRITE_BLOCK, &op).await;
    assert_eq!(response.status(), Status::Success);
    // Java sends a flushed partial chunk again, and heartbeats in between.
    for (seqno, start, end) in [(1, 0, 700), (-1, 0, 0), (2, 512, 2000), (3, 2000, 2000)] {
        let packet = packet(seqno, start, &bytes[start..end], &checksums(&bytes[start..end]));
        assert_eq!(exchange(&mut wire, &packet).await, (seqno, vec![0; 3]));
    }
    stock.assert_stored(2, &bytes[..2000]).await;

    // Go appends under the same stamp, with CRC32.
    let mut op = stock.write_op(Stage::Append, 2000, &stock.nodes[1..]);
    op.requested_checksum.set_type(ChecksumType::Crc32);
    let (mut wire, _) = stock.ask(0, OP_WRITE_BLOCK, &op).await;
    for (seqno, start, end) in [(1, 2000, 2048), (2, 2048, 5000), (3, 5000, 5000)] {
        let mut crcs = Vec::new();
        bytes[start..end].chunks(512).for_each(|c| crcs.put_u32(crc_fast::crc32_iso_hdlc(c)));
        let packet = packet(seqno, start, &bytes[start..end], &crcs);
        assert_eq!(exchange(&mut wire, &packet).await, (seqno, vec![0; 3]));
    }
    stock.assert_stored(0, &bytes).await;
    stock.assert_stored(2, &bytes).await;
}

#[tokio::test]
async fn a_stock_writer_can_rebuild_its_pipeline() {
    let (mut cluster, bytes) = (Cluster::start(3).await, content(1, 2000));
    let stock = Stock::new(&cluster).await;
    let op = stock.write_op(Stage::Create, 0, &stock.nodes[1..2]);
    let (mut wire, _) = stock.ask(0, OP_WRITE_BLOCK, &op).await;
    assert_eq!(
        exchange(&mut wire, &packet(0, 0, &bytes, &checksums(&bytes))).await,
        (0, vec![0, 0])
    );
    let victim = cluster.index_of(stock.nodes[1].id);
    cluster.nodes[victim].kill();
    assert_eq!(exchange(&mut wire, &packet(-1, 0, &[], &[])).await, (UNKNOWN_SEQNO, vec![0, 1]));

    let op = stock.write_op(Stage::StreamingRecovery, 2000, &stock.nodes[1..2]);
    let (_, response) = stock.ask(0, OP_WRITE_BLOCK, &op).await;
    assert_eq!(response.first_bad_link(), stock.nodes[1].address);

    let mut op = stock.write_op(Stage::CloseRecovery, 2000, &stock.nodes[2..]);
    let (header, targets) = (stock.header(2000), op.targets.clone());
    let transfer = OpTransferBlock { header, targets, sources: Vec::new() };
    assert_eq!(stock.ask(0, OP_TRANSFER_BLOCK, &transfer).await.1.status(), Status::Success);
    op.latest_generation_stamp = stock.block.stamp.0 + 1;
    assert_eq!(stock.ask(0, OP_WRITE_BLOCK, &op).await.1.status(), Status::Success);
    let block = Block { stamp: Stamp(op.latest_generation_stamp), ..stock.block };
    Stock { block, ..stock }.assert_stored(2, &bytes).await;
}

#[tokio::test]
async fn every_operation_needs_its_own_token() {
    let cluster = Cluster::start(1).await;
    let mut stock = Stock::new(&cluster).await;
    let (key, id) = (cluster.client.config().credential.block_key(), stock.block.id);
    let tokens = [
        (Bytes::new(), false),
        (key.issue(BlockId(id.0 + 1), "tester", Access::Write, u64::MAX), false),
        (key.issue(id, "tester", Access::Write, 1), false),
        (key.issue(id, "tester", Access::Read, u64::MAX), true),
    ];
    for (token, may_read) in tokens {
        stock.token = token;
        let header = stock.header(0);
        let refused =
            |(_, response): (Wire, BlockOpResponse)| response.status() == Status::ErrorAccessToken;
        let read = OpReadBlock { header: header.clone(), ..Default::default() };
        assert_eq!(refused(stock.ask(0, OP_READ_BLOCK, &read).await), !may_read);
        let checksum = OpBlockChecksum { header: header.base.clone(), options: None };
        assert_eq!(refused(stock.ask(0, OP_BLOCK_CHECKSUM, &checksum).await), !may_read);
        let transfer = OpTransferBlock { header, ..Default::default() };
        assert!(refused(stock.ask(0, OP_TRANSFER_BLOCK, &transfer).await));
        assert!(refused(
            stock.ask(0, OP_WRITE_BLOCK, &stock.write_op(Stage::Create, 0, &[])).await
        ));
    }
}

#[tokio::test]
async fn garbage_closes_only_its_own_connection() {
    let (cluster, file, bytes) = (Cluster::start(1).await, path("/f"), content(1, 3000));
    let mut bystander = cluster.client.create(&file, options(1, MIB)).await.unwrap();
    bystander.write(&bytes[..1000]).await.unwrap();
    bystander.flush().await.unwrap();
    let stamp = cluster.blocks(&file).await[0].block.stamp;

    let stock = Stock::new(&cluster).await;
    let mut request = vec![0, 28, OP_WRITE_BLOCK];
    stock.write_op(Stage::StreamingRecovery, 0, &[]).encode_length_delimited(&mut request).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..600 {
        let mut packets = packet(0, 0, &bytes, &checksums(&bytes));
        for _ in 0..random.u8(..4) {
            packets[random.usize(..60)] = [0, 0x7f, 0xff, random.u8(..)][random.usize(..4)];
        }
        let mut sent = match round % 3 {
            0 => [&request[..random.usize(..4)], &content(round, 300)].concat(),
            _ => [&request[..], &packets].concat(),
        };
        if random.bool() {
            sent.truncate(random.usize(..sent.len()));
        }
        let mut stream = TcpStream::connect(&stock.nodes[0].address).await.unwrap();
        stream.write_all(&sent).await.unwrap();
        stream.shutdown().await.unwrap();
        stream.read_to_end(&mut Vec::new()).await.ok();
    }

    bystander.write(&bytes[1000..]).await.unwrap();
    bystander.close().await.unwrap();
    assert_eq!(cluster.blocks(&file).await[0].block.stamp, stamp, "its pipeline never broke");
    assert_holds(&cluster.client, &file, &bytes).await;
}

#[tokio::test]
async fn an_oversized_frame_is_refused_before_it_arrives() {
    let cluster = Cluster::start(1).await;
    let stock = Stock::new(&cluster).await;
    let (mut wire, _) = stock.ask(0, OP_WRITE_BLOCK, &stock.write_op(Stage::Create, 0, &[])).await;
    assert_eq!(exchange(&mut wire, &(17u32 << 20).to_be_bytes()).await, (UNKNOWN_SEQNO, vec![1]));
    assert!(wire.incoming.peek().await.is_err());
}

#[tokio::test]
async fn a_connection_past_the_limit_is_closed_and_the_others_go_on() {
    let cluster = Cluster::start_with(1, |config| config.max_connections = 1).await;
    let stock = Stock::new(&cluster).await;
    let (mut wire, _) = stock.ask(0, OP_WRITE_BLOCK, &stock.write_op(Stage::Create, 0, &[])).await;
    let mut extra = Wire::tcp(TcpStream::connect(&stock.nodes[0].address).await.unwrap()).unwrap();
    extra.outgoing.write(&[b"\0\0\0"]).await.ok();
    assert!(extra.incoming.peek().await.is_err(), "an accepted connection would be told why not");
    assert_eq!(exchange(&mut wire, &packet(0, 0, b"x", &checksums(b"x"))).await, (0, vec![0]));
}
