//! TeraGen, TeraSort and TeraValidate together.

use sortd::jobs::tera::{TeraGen, TeraSort, TeraValidate};

use crate::local::{Folder, job};

#[tokio::test]
async fn generated_rows_sort_and_validate() {
    let mut folder = Folder::with_inputs(&["short"]);
    folder.run_on(&job::<TeraGen>("30k"), &["out"]).await.unwrap();
    let rows = folder.output();
    assert_eq!(rows.len(), 3_000_000);
    assert_eq!(&rows[..13], b"JimGrayRIP\x00\x110");

    folder.parts = Some(7);
    folder.run_on(&job::<TeraGen>("30000"), &["rows"]).await.unwrap();
    let parts = folder.names("rows").into_iter().skip(1);
    assert!(
        parts
            .flat_map(|name| std::fs::read(folder.path("rows").join(name)).unwrap())
            .eq(rows.clone())
    );

    std::fs::remove_dir_all(folder.path("out")).unwrap();
    folder.run_on(&TeraSort {}, &["rows", "out"]).await.unwrap();
    let mut sorted: Vec<_> = rows.chunks(100).collect();
    sorted.sort();
    assert!(folder.output() == sorted.concat());

    folder.run_on(&TeraValidate {}, &["out", "report"]).await.unwrap();
    let crc = |row| {
        let mut crc = flate2::Crc::new();
        crc.update(row);
        u128::from(crc.sum())
    };
    assert_eq!(
        folder.text("report/part-r-00000"),
        format!("checksum\t{:x}\n", rows.chunks(100).map(crc).sum::<u128>())
    );

    std::fs::rename(folder.path("out/part-r-00000"), folder.path("out/part-r-00009")).unwrap();
    for (input, message) in
        [("rows", "is out of order"), ("out", "is out of order"), ("in", "is not whole rows")]
    {
        let error = folder.run_on(&TeraValidate {}, &[input, "refused"]).await.unwrap_err();
        assert!(error.message.contains(message), "{error}");
    }
}
