//! Sorts of small files as people have them, and the refusal of bad ones.

use std::fs;

use sortd::jobs::sort::{By, Sort};

use crate::local::Folder;

async fn sorted(sort: &Sort, input: &str) -> String {
    let folder = Folder::with_inputs(&[input]);
    folder.run(sort).await.unwrap();
    assert_eq!(folder.names(""), ["in", "out"]);
    assert_eq!(folder.names("out"), ["_SUCCESS", "part-r-00000"]);
    String::from_utf8(folder.output()).unwrap()
}

#[tokio::test]
async fn numbers_sort_by_value_and_keep_their_spelling() {
    for (input, output) in [
        ("5\n1\n9\n3\n7\n2\n", "1\n2\n3\n5\n7\n9\n"),
        ("\u{feff}9\n2\n5", "2\n5\n9\n"),
        ("3\r\n1\r\n2\r\n", "1\n2\n3\n"),
        ("2\n\n-1\n", "-1\n2\n"),
        ("", ""),
        ("+10\n3\n+2\n", "+2\n3\n+10\n"),
        ("010\n9\n08\n", "08\n9\n010\n"),
        ("7\n007\n7\n1\n", "1\n7\n007\n7\n"),
        (" 2\t\n1 \n", "1 \n 2\t\n"),
        ("1.9\n1.10\n-0.5\n1e3\n", "-0.5\n1.10\n1.9\n1e3\n"),
        (
            "99999999999999999999992\n99999999999999999999991\n",
            "99999999999999999999991\n99999999999999999999992\n",
        ),
    ] {
        assert_eq!(sorted(&Sort::default(), input).await, output, "{input:?}");
    }
}

#[tokio::test]
async fn options_keep_the_first_of_equal_lines_first() {
    assert_eq!(sorted(&Sort { unique: true, ..Sort::default() }, "7\n007\n7\n1\n").await, "1\n7\n");
    assert_eq!(
        sorted(&Sort { reverse: true, ..Sort::default() }, "1\n7\n007\n").await,
        "7\n007\n1\n"
    );
    assert_eq!(
        sorted(&Sort { by: By::Text, ..Sort::default() }, "b\n\n10\n9\nB\n").await,
        "\n10\n9\nB\nb\n"
    );
}

#[tokio::test]
async fn a_bad_line_is_named_and_nothing_is_left() {
    let folder = Folder::with_inputs(&["1\n", &format!("{}n/a\n", "5\n".repeat(1_500_000))]);
    let error = folder.run_on(&Sort::default(), "in", "new/out").await.unwrap_err();
    let expected = "/in/1 line 1500001: 'n/a' is not a number; use --by text to sort text";
    assert!(error.message.ends_with(expected), "{error}");
    assert_eq!(folder.names(""), ["in"]);
}

#[tokio::test]
async fn bad_paths_are_refused_before_any_work() {
    let folder = Folder::with_inputs(&["1\n"]);
    for (input, output, message) in [
        ("missing", "out", "Input path does not exist"),
        ("in/*.txt", "out", "matches 0 files"),
        ("in", "in", "already exists"),
        ("in", "in/0/out", "in/0 is a file"),
    ] {
        let error = folder.run_on(&Sort::default(), input, output).await.unwrap_err();
        assert!(error.message.contains(message), "{error}");
        assert_eq!(folder.names(""), ["in"]);
    }
}

#[tokio::test]
async fn hidden_files_are_read_only_when_named() {
    for (input, output) in [("in", "1\n2\n"), ("in/*", "1\n2\n"), ("in/_more", "3\n")] {
        let folder = Folder::with_inputs(&["2\n"]);
        fs::create_dir(folder.path("in/deeper")).unwrap();
        for (name, content) in [("in/deeper/a", "1\n"), ("in/_more", "3\n"), ("in/.note", "text\n")]
        {
            fs::write(folder.path(name), content).unwrap();
        }
        folder.run_on(&Sort::default(), input, "out").await.unwrap();
        assert_eq!(folder.output(), output.as_bytes(), "{input}");
    }
}
