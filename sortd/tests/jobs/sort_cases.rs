//! Sorts of small lists as people have them, and the refusal of bad ones.

use sortd::jobs::sort::Sort;

use crate::local::{Folder, job, sort};

#[tokio::test]
async fn lines_sort_by_value_and_keep_their_spelling() {
    for (options, input, output) in [
        ("", "5\n1\n9\n3\n7\n2\n", "1\n2\n3\n5\n7\n9\n"),
        ("", "\u{feff}9\n2\n5", "2\n5\n9\n"),
        ("", "3\r\n1\r\n2\r\n", "1\n2\n3\n"),
        ("", "3\r1\r2\r", "1\n2\n3\n"),
        ("", "2\n\n-1\n", "-1\n2\n"),
        ("", "", ""),
        ("", "+10\n3\n+2\n", "+2\n3\n+10\n"),
        ("", "010\n9\n08\n", "08\n9\n010\n"),
        ("", "7\n007\n7\n1\n", "1\n7\n007\n7\n"),
        ("", " 2\t\n1 \n", "1 \n 2\t\n"),
        ("", "1.9\n1.10\n-0.5\n1e3\n", "-0.5\n1.10\n1.9\n1e3\n"),
        (
            "",
            "99999999999999999992\n99999999999999999991\n",
            "99999999999999999991\n99999999999999999992\n",
        ),
        ("--unique", "7\n007\n7\n1\n", "1\n7\n"),
        ("-r", "1\n7\n007\n", "7\n007\n1\n"),
        ("--by text", "b\n\n10\n9\nB\n", "\n10\n9\nB\nb\n"),
        ("--by text -f", "b\nC\nB\na\n", "a\nb\nB\nC\n"),
        ("--header", "\nn\n2\n-1\n", "n\n-1\n2\n"),
        ("--header", "n\n", "n\n"),
        ("--limit 2 -r", "1\n3\n2\n", "3\n2\n"),
        ("--thousands ,", "1,200\n30\n12,34,567.5\n-1,000\n", "-1,000\n30\n1,200\n12,34,567.5\n"),
        ("--decimal-comma", "1,200\n30\n1\n", "1\n1,200\n30\n"),
        ("--thousands .", "1.200\n30,5\n", "30,5\n1.200\n"),
        ("--thousands ' '", "1\u{a0}200\n30\n1 100\n", "30\n1 100\n1\u{a0}200\n"),
        ("--currency $", "$10\n-$5\n9 $\n$-7\n", "$-7\n-$5\n9 $\n$10\n"),
        ("-k2n", "a 10 x\nb\nc 9 y\n\n", "c 9 y\na 10 x\nb\n"),
        ("-rn -k1", "  5 b\n 12 a\n", " 12 a\n  5 b\n"),
    ] {
        assert_eq!(sort(options, input).await.as_deref(), Ok(output), "{options} {input:?}");
    }
}

#[tokio::test]
async fn a_bad_line_is_named_with_the_way_out() {
    for (options, input, message) in [
        (
            "",
            "n\n2\n-1\n",
            "FILE line 1: 'n' is not a number; use --by text to sort text, or --header",
        ),
        (
            "",
            "1\nn/a\n",
            "FILE line 2: 'n/a' is not a number; use --by text to sort text, or --on-error skip",
        ),
        (
            "",
            "30\n1,200\n",
            "FILE line 2: '1,200' is a number in another spelling; use --decimal-comma or --thousands ',' to",
        ),
        ("", "1\n1.234,5\n", "use --thousands '.' --decimal-comma to"),
        ("", "1\n$5\n", "use --currency '$' to"),
        (
            "--thousands ,",
            "1\n1,5\n",
            "FILE line 2: '1,5' is a number in another spelling; use --decimal-comma to",
        ),
        ("--decimal-comma", "1\n1.5\n", "FILE line 2: '1.5'"),
        ("-n", "1\n5 apples\n", "use -k1n"),
        ("-k2n", "a 1\nb 2x\n", "FILE line 2: '2x' in field 2 is not a number"),
        ("-k0", "", "-k 0: write a key like"),
        ("-k1h", "", "-k 1h: write a key like"),
    ] {
        let error = sort(options, input).await.unwrap_err();
        assert!(error.contains(message), "{error}");
    }
    let far = format!("{}n/a\n", "5\n".repeat(1_500_000));
    assert!(sort("", far).await.unwrap_err().starts_with("FILE line 1500001: 'n/a'"));
    assert!(sort("", "text\n".repeat(1_500_000)).await.unwrap_err().starts_with("FILE line 1: "));
}

#[tokio::test]
async fn bad_records_can_be_set_aside() {
    let folder = Folder::with_inputs(&["2\nn/a\n\n", "?\n1\n"]);
    let status = folder.run(&job::<Sort>("--on-error skip")).await.unwrap();
    assert_eq!(folder.names("out"), ["_SUCCESS", "_rejected", "part-r-00000"]);
    assert_eq!(
        (folder.text("out/part-r-00000"), folder.text("out/_rejected")),
        ("1\n2\n".into(), "n/a\n?\n".into())
    );
    assert_eq!(
        [status.counters["records_rejected"], status.counters["blank_lines_skipped"]],
        [2, 1]
    );
    assert_eq!(status.notes, ["bad records set aside in _rejected: 2"]);
}

#[tokio::test]
async fn a_check_names_the_first_line_that_is_out_of_order() {
    let rising: String = (0..400_000).map(|n| format!("{n}\n")).collect();
    for (options, files, verdict) in [
        ("-c", vec![&rising[..], "400000\n400000\n"], None),
        (
            "-c -u",
            vec![&rising, "400000\n400000\n"],
            Some("in/1 line 2: '400000' repeats the key before it"),
        ),
        ("-c", vec![&rising, "", "5\n4\n"], Some("in/2 line 1: '5' is out of order")),
        ("-c", vec!["1\n3\n2\n", &rising], Some("in/0 line 3: '2' is out of order")),
        ("-c -r --by text", vec!["b\n", "a\n"], None),
        ("-c --key n:desc", vec!["n\n10\n", "n\n9\n"], None),
    ] {
        let folder = Folder::with_inputs(&files);
        let error = folder.run_on(&job::<Sort>(options), &["in"]).await.err();
        assert_eq!(error.map(|it| it.message), verdict.map(|it| folder.location(it)));
        assert_eq!(folder.names(""), ["in"]);
    }
}
