//! Keys and flags against `LC_ALL=C sort -s`, where the two are meant to agree.

use std::process::Command;

use fastrand::Rng;
use sortd::jobs::sort::Sort;

use crate::local::{Folder, job};

/// The second field is always a number, and numeric keys start there.
fn line(random: &mut Rng, separator: Option<char>) -> Vec<u8> {
    let mut line = Vec::new();
    for field in 0..random.usize(2..6) {
        match separator {
            Some(separator) if field > 0 => line.push(separator as u8),
            _ => line.extend(
                [&b" "[..], b"  ", b"\t", b""][random.usize(..if field == 0 { 4 } else { 3 })],
            ),
        }
        if field == 1 {
            line.extend(
                ["-2", "0", "1.5", "1.50", "10", "9", "007", "-.5"][random.usize(..8)].bytes(),
            );
        } else {
            let letters: &[u8] = if separator.is_some() {
                b"aAb_ \x00\x01\xFE\xFF"
            } else {
                b"aAb_\x00\x01\xFE\xFF"
            };
            let length = random.usize(usize::from(separator.is_none())..4);
            line.extend((0..length).map(|_| letters[random.usize(..letters.len())]));
        }
    }
    line.push(b'\n');
    line
}

fn key(random: &mut Rng) -> String {
    let flags: String = "bfr".chars().filter(|_| random.u8(..4) == 0).collect();
    let mut position = |least| match (random.u8(1..5), random.u8(least..8)) {
        (field, character @ ..4) => format!("{field}.{character}"),
        (field, _) => field.to_string(),
    };
    let (start, end) = (position(1), position(0));
    match random.u8(..6) {
        0 => format!("-k2n{flags}"),
        1 => format!("-k2,2n{flags}"),
        2 => format!("-k{start}{flags}"),
        3 => format!("-k{start}{flags},{end}"),
        _ => format!("-k{start},{end}{flags}"),
    }
}

#[tokio::test]
async fn keys_mean_what_they_do_in_gnu_sort() {
    for seed in 0..200 {
        let mut random = Rng::with_seed(seed);
        let separator = random.bool().then_some(':');
        let mut input = b"a 1\n"
            .map(|byte| if byte == b' ' { separator.map_or(byte, |it| it as u8) } else { byte })
            .to_vec();
        input.extend((0..300).flat_map(|_| line(&mut random, separator)));
        let mut options: Vec<_> = (0..random.usize(1..4)).map(|_| key(&mut random)).collect();
        options.extend(
            ["-r", "-f", "-u", "-b"].into_iter().filter(|_| random.u8(..4) == 0).map(String::from),
        );
        options.extend(separator.map(|separator| format!("-t{separator}")));

        let mut folder = Folder::with_inputs(&[input]);
        folder.parts = Some(random.u32(1..4));
        folder.run(&job::<Sort>(&options.join(" "))).await.unwrap();
        let gnu = Command::new("sort")
            .env("LC_ALL", "C")
            .arg("-s")
            .args(&options)
            .arg(folder.path("in/0"))
            .output()
            .unwrap();
        assert!(gnu.status.success() && folder.output() == gnu.stdout, "seed {seed}: {options:?}");
    }
}
