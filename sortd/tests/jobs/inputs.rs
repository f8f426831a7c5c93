//! Which files a job reads, in which forms, and what it refuses.

use std::fs;
use std::io::{Read, Write};

use sortd::jobs::sort::Sort;
use sortd::wire::Compression;
use sortd::{JobSpec, Jobs};

use crate::local::{Folder, sort};

fn gzip(text: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

fn zstd(text: &[u8]) -> Vec<u8> {
    zstd::encode_all(text, 1).unwrap()
}

fn bzip2(text: &[u8]) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

fn utf16(text: &str, bytes_of: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(bytes_of).collect()
}

#[tokio::test]
async fn joined_archives_are_read_whole_and_cut_ones_refused() {
    for pack in [gzip, zstd, bzip2] {
        let joined = [pack(b"3\n1\n"), pack(b""), pack(b"2\n")].concat();
        assert_eq!(sort("", &joined).await.unwrap(), "1\n2\n3\n");
        let error = sort("", &joined[..joined.len() - 3]).await.unwrap_err();
        assert!(error.starts_with("FILE is damaged or cut short"), "{error}");
        assert!(sort("", pack(b"1\n\nx\n")).await.unwrap_err().starts_with("FILE line 3: 'x'"));
    }
    assert!(sort("--by text", b"PK\x03\x04").await.unwrap_err().contains("save it as CSV"));
}

#[tokio::test]
async fn utf16_becomes_utf8() {
    for input in [utf16("é\r\n𝄞\r\na", u16::to_le_bytes), utf16("é\r𝄞\ra\r", u16::to_be_bytes)]
    {
        assert_eq!(sort("--by text", &input).await.unwrap(), "a\né\n𝄞\n");
        assert_eq!(sort("--by text", gzip(&input)).await.unwrap(), "a\né\n𝄞\n");
        assert!(
            sort("--by text", &input[..input.len() - 1])
                .await
                .unwrap_err()
                .contains("not valid UTF-16")
        );
    }
}

#[tokio::test]
async fn a_packed_file_of_many_splits_is_read_once() {
    let mut random = fastrand::Rng::with_seed(8);
    let mut values: Vec<_> = (0..250_000).map(|_| random.u64(..)).collect();
    let lines =
        |values: &[u64]| values.iter().map(|value| format!("{value}\n")).collect::<String>();
    let text = lines(&values);
    values.sort();
    for input in
        [gzip(text.as_bytes()), text.replace('\n', "\r").into(), utf16(&text, u16::to_le_bytes)]
    {
        let mut folder = Folder::with_inputs(&[&input]);
        folder.parts = Some(3);
        let status = folder.run(&Sort::default()).await.unwrap();
        assert!(folder.output() == lines(&values).as_bytes());
        assert_eq!(status.counters["input_bytes"], input.len() as u64);
        assert!(folder.text("out/part-r-00001").len() > text.len() / 5);
    }
}

#[tokio::test]
async fn the_output_can_be_compressed() {
    for (compression, name) in
        [(Compression::Gzip, "part-r-00000.gz"), (Compression::Zstd, "part-r-00000.zst")]
    {
        let folder = Folder::with_inputs(&["2\n1\n".repeat(200_000)]);
        let mut spec =
            JobSpec::new(&Sort::default(), ["in", "out"].map(|name| folder.location(name)))
                .unwrap();
        spec.set_compression(compression);
        folder.run_spec(Jobs::built_in(), spec).await.unwrap();
        assert_eq!(folder.names("out"), ["_SUCCESS", name]);
        let (packed, mut text) = (folder.output(), String::new());
        match compression {
            Compression::Gzip => {
                flate2::read::GzDecoder::new(&packed[..]).read_to_string(&mut text)
            }
            Compression::Zstd => zstd::Decoder::new(&packed[..]).unwrap().read_to_string(&mut text),
        }
        .unwrap();
        assert!(text == "1\n".repeat(200_000) + &"2\n".repeat(200_000));
    }
}

#[tokio::test]
async fn bad_paths_are_refused_before_any_work() {
    let folder = Folder::with_inputs(&["1\n"]);
    for (paths, message) in [
        (&["missing", "out"][..], "Input path does not exist"),
        (&["in/*.txt", "out"], "matches 0 files"),
        (&["in", "in"], "already exists"),
        (&["in", "in/0/out"], "in/0 is a file"),
        (&["in"], "needs an input and an output"),
    ] {
        let error = folder.run_on(&Sort::default(), paths).await.unwrap_err();
        assert!(error.message.contains(message), "{error}");
        assert_eq!(folder.names(""), ["in"]);
    }
}

#[tokio::test]
async fn hidden_files_are_read_only_when_named() {
    for (input, output) in [
        ("in", "1\n2\n"),
        ("in/*", "1\n2\n"),
        ("in/_more", "3\n"),
        ("in/*/*", "1\n"),
        ("in/_t*/*", "4\n"),
    ] {
        let folder = Folder::with_inputs(&["2\n"]);
        fs::create_dir(folder.path("in/deeper")).unwrap();
        fs::create_dir(folder.path("in/_temporary")).unwrap();
        fs::write(folder.path("in/_temporary/a"), "4\n").unwrap();
        for (name, content) in [("in/deeper/a", "1\n"), ("in/_more", "3\n"), ("in/.note", "text\n")]
        {
            fs::write(folder.path(name), content).unwrap();
        }
        folder.run_on(&Sort::default(), &[input, &format!("./{input}"), "out"]).await.unwrap();
        assert_eq!(folder.output(), output.as_bytes(), "{input}");
    }
}
