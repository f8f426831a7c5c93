//! CSV and JSON Lines, as people save them.

use sortd::jobs::sort::Sort;

use crate::local::{Folder, job, sort};

#[tokio::test]
async fn rows_move_and_keep_their_bytes() {
    for (options, input, output) in [
        ("--csv", "002,\"1,50\"\n001,\"2,25\"\n", "001,\"2,25\"\n002,\"1,50\"\n"),
        ("--csv -k2,2n --decimal-comma", "1,\"2,25\"\n2,\"1,50\"\n", "2,\"1,50\"\n1,\"2,25\"\n"),
        ("--csv --header -k2", "a;b;c\nx;2;b\ny;2;a\nz;10\n", "a;b;c\nz;10\ny;2;a\nx;2;b\n"),
        ("--key n", "n,t\r\n10,\"a\r\nb\"\r\n9,c\r\n", "n,t\n9,c\n10,\"a\r\nb\"\n"),
        ("--key t", "n,t\n1,é\n2, \"b\"\n3,a\n", "n,t\n3,a\n2, \"b\"\n1,é\n"),
        ("--key é", "e\u{301}\ne\u{301}\nz\n", "e\u{301}\nz\ne\u{301}\n"),
        ("--key n:text", "n\n9\n10\n", "n\n10\n9\n"),
        ("--key PRÉ", "id\t Pré \n1\t5\n\t\n2\t4\n", "id\t Pré \n2\t4\n1\t5\n"),
        ("--key a:desc --key b", "a;b\nx;2\n;0\ny;1\nx;1\nx\n", "a;b\ny;1\nx;1\nx;2\nx\n;0\n"),
        ("--key a -r -u", "a,b\n1,x\n,z\n2,y\n1.0,w\n", "a,b\n2,y\n1,x\n,z\n"),
        ("--key size", "size,n\n5\" disk,1\n3\" disk,2\n", "size,n\n3\" disk,2\n5\" disk,1\n"),
        ("--key p --decimal-comma", "p\n1,5\n1,25\n", "p\n1,25\n1,5\n"),
        ("--key n", "n,t\n", "n,t\n"),
        ("--key n", "", ""),
        (
            "--key date",
            "Date,2027-01-02,\nname,date,sum\na,z,1\nb,y,2\n",
            "name,date,sum\nb,y,2\na,z,1\n",
        ),
        ("--key date", "Date,2027-01-02\nname,date\na,z\nb,y\n", "name,date\nb,y\na,z\n"),
        ("--csv --header -k2,2n", "Report\nname,n\na,3\nb,1\n", "name,n\nb,1\na,3\n"),
        ("--key t", "\u{feff}t,n\nb,1\n\u{feff}t,n\na,2\n", "t,n\na,2\nb,1\n"),
        (
            "--jsonl --key n",
            "{\"n\": 10}\n\n{}\n{\"N\":\"9\"}\n{\"n\":null}\n",
            "{\"N\":\"9\"}\n{\"n\": 10}\n{}\n{\"n\":null}\n",
        ),
        (
            "--jsonl --key a.b:desc",
            "{\"a\":{\"b\":\"z\"}}\n{\"a\":{\"b\":\"\\u00e9\"}}\n",
            "{\"a\":{\"b\":\"\\u00e9\"}}\n{\"a\":{\"b\":\"z\"}}\n",
        ),
    ] {
        assert_eq!(sort(options, input).await.as_deref(), Ok(output), "{options} {input:?}");
    }
}

#[tokio::test]
async fn what_is_unclear_is_refused_with_the_option_that_settles_it() {
    for (options, input, message) in [
        (
            "--key n",
            "n\n1\n2\nn/a\n",
            "FILE line 4: 'n/a' in n is not a number; use --key 'n:text'",
        ),
        (
            "--key n",
            "n\na\n7\nb\n",
            "FILE line 3: '7' in n is a number among text; use --key 'n:text'",
        ),
        (
            "--key p",
            "p;q\n1,50;a\n",
            "FILE line 2: '1,50' in p is a number in another spelling; use --decimal-comma",
        ),
        ("--key p", "p\n$5\n", "use --currency '$'"),
        ("--key p", "q,p\na,1,50\n", "FILE line 2: 'a,1,50' has 3 cells, and the header has 2"),
        ("--key p", "p,q\n1,a\n2,\"b\n3,c\n", "FILE line 3: a quote is never closed"),
        (
            "--key p",
            "p,q\n1,\"a\"b\n",
            "FILE line 2: in '1,\"a\"b', cell 2 goes on after its closing quote",
        ),
        (
            "--key cost",
            "Title\nname,price\na,1\n",
            "FILE has no column named cost; its columns seem to be: name, price",
        ),
        ("--key p", "p;q\n1,5E+10;a\n", "use --decimal-comma"),
        ("--key p", "p\nR$ 10\n", "use --currency 'R$'"),
        ("--key p", "p\n10 kr\n", "use --currency 'kr'"),
        ("--key p", "p\n- 5\n", "looks like a number, but is none"),
        ("--key n", "t,n\rb,1\ra,2\r\n", "ends some lines with CR"),
        ("--csv -k3,3n", "a,1\n", "no row has a column 3"),
        ("--key a", "a,a\n1,2\n", "several columns named a"),
        ("--key n", "{\"n\": 1}\n", "use --jsonl"),
        ("--csv", "1,5;2\n2,5;1\n", "name it with -t"),
        ("--jsonl --key n", "{\"m\": 1}\n", "no record has a field named n"),
        (
            "--jsonl --key n",
            "{\"n\": 1}\n{\"n\": \n",
            "FILE line 2: '{\"n\": ' is not one JSON object",
        ),
        (
            "--jsonl --key n",
            "{\"n\": 1}\n{\"n\": [1]}\n",
            "FILE line 2: n holds an object or a list",
        ),
    ] {
        let error = sort(options, input).await.unwrap_err();
        assert!(error.contains(message), "{error}");
    }
    let error =
        Folder::with_inputs(&["a,b\n", "b,a\n"]).run(&job::<Sort>("--key a")).await.unwrap_err();
    assert!(error.message.contains("have different headers"), "{error}");
}

#[tokio::test]
async fn a_type_is_that_of_most_values_in_whatever_file() {
    let folder = Folder::with_inputs(&["k\nn/a\n", "k\n3\n1\n"]);
    folder.run(&job::<Sort>("--key k --on-error skip")).await.unwrap();
    assert_eq!(folder.output(), b"k\n1\n3\n");
}

#[tokio::test]
async fn a_key_that_no_line_has_is_pointed_out() {
    let status = Folder::with_inputs(&["a,3\nb,1\n"]).run(&job::<Sort>("-k2,2n")).await.unwrap();
    assert!(status.notes[0].contains("name the separator with -t"));
}

#[tokio::test]
async fn titles_are_set_aside_and_each_part_has_the_header() {
    let mut folder = Folder::with_inputs(&[
        "Sales;;\n\"Q1\n;;\n\nwho;sales;x\nb;2;\nwho;sales;x\n",
        "",
        "WHO;Sales;x\na;1;\n",
    ]);
    folder.parts = Some(2);
    let status = folder.run(&job::<Sort>("--key sales")).await.unwrap();
    let parts = [folder.text("out/part-r-00000"), folder.text("out/part-r-00001")];
    assert_eq!(parts, ["who;sales;x\na;1;\n", "who;sales;x\nb;2;\n"]);
    assert_eq!(folder.text("out/_rejected"), "Sales;;\n\"Q1\nwho;sales;x\n");
    assert_eq!(status.notes, ["title rows and repeated headers set aside in _rejected: 3"]);
}

#[tokio::test]
async fn a_quoted_cell_stays_whole_across_splits() {
    let mut random = fastrand::Rng::with_seed(9);
    let mut rows: Vec<_> = (0..300)
        .map(|row| {
            // Inside the quotes are lines that look like rows, and one cell is longer than a split.
            let lines = if row == 100 { 300_000 } else { random.usize(..3000) };
            let key = random.u16(..100);
            (key, format!("{key},\"{}\",5\" disk\n", "7,\"\"x\"\",y\n".repeat(lines)))
        })
        .collect();
    let text = |rows: &[(u16, String)]| {
        format!("n,t,u\n{}", rows.iter().map(|row| &row.1[..]).collect::<String>())
    };
    let input = text(&rows);
    rows.sort_by_key(|row| row.0);
    assert!(sort("--key n", input).await.unwrap() == text(&rows));
}
