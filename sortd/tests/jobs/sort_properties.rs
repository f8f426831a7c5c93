//! Sort against a plain stable sort in memory, at any budget and number of parts.

use fastrand::Rng;
use sortd::jobs::sort::{By, Sort};

use crate::local::Folder;

pub struct Case {
    pub sort: Sort,
    pub files: Vec<Vec<u8>>,
    pub expected: Vec<u8>,
}

/// A line, and its value in thousandths.
fn number(random: &mut Rng, shape: u64, index: usize, odd_one_in: u32) -> (Vec<u8>, i128) {
    let value = match shape % 9 {
        0 => random.i32(..).into(),
        1 => random.i64(..).into(),
        2 => random.u64(..).into(),
        3 => i128::from(random.i64(..) >> random.u32(..64)),
        4 => random.i128(-3..3),
        5 if random.u8(..10) > 0 => 42,
        5 => random.i128(-30_000..30_000),
        6 => index as i128 * 7 - 25_000,
        7 => {
            [i64::MIN.into(), i128::from(i64::MAX) - 20_000][random.usize(..2)]
                + random.i128(0..=20_000)
        }
        _ => [0, 1 << 63, 1 << 64, -1 << 63][random.usize(..4)] + random.i128(-2..2),
    };
    let (sign, size) = (if value < 0 { "-" } else { "" }, value.abs());
    let (line, thousandths) = match random.u32(..odd_one_in.saturating_mul(4)) {
        0 => (format!("{sign}00{size}"), 0),
        1 => (format!(" {value}.0"), 0),
        2 => (format!("{value}0e-1"), 0),
        3 => (format!("{sign}{size}.125"), if value < 0 { -125 } else { 125 }),
        _ if (shape / 9).is_multiple_of(3) => (value.to_string(), 0),
        _ => {
            let (fraction, least_places) =
                (random.i128(0..1000) / 10 * 10, (shape / 27 % 3) as usize);
            let places =
                format!("{:0<least_places$}", format!("{fraction:03}").trim_end_matches('0'));
            (
                format!("{value}.{places}").trim_end_matches('.').into(),
                if value < 0 { -fraction } else { fraction },
            )
        }
    };
    (line.into_bytes(), value * 1000 + thousandths)
}

fn text(random: &mut Rng, shape: u64) -> Vec<u8> {
    let (prefix_bytes, most_bytes) =
        [(0, 3), (0, 40), (70, 12), (1100, 4), (0, 0)][shape as usize % 5];
    let mut line = vec![b'a' + random.u8(..8) / 7; prefix_bytes];
    line.extend(
        (0..random.usize(..=most_bytes)).map(|_| [0, b'a', b'b', b' ', 0xFF][random.usize(..5)]),
    );
    if random.u16(..500) == 0 {
        line.resize(random.usize(..90_000), b'a');
    }
    line
}

pub fn case(seed: u64, most_lines: usize) -> Case {
    let mut random = Rng::with_seed(seed);
    let by = if seed.is_multiple_of(3) { By::Text } else { By::Number };
    let limit = (random.u8(..5) == 0).then(|| random.u64(..3000) >> random.u32(..12));
    let sort = Sort {
        by: Some(by),
        reverse: random.bool(),
        unique: random.u8(..3) == 0,
        limit,
        ..Sort::default()
    };
    let (shape, odd_one_in) = (random.u64(..), [u32::MAX, u32::MAX, 2000, 3][random.usize(..4)]);
    let mut lines: Vec<_> = (0..random.usize(..most_lines) >> random.u32(..3).pow(3))
        .map(|index| match by {
            By::Number => number(&mut random, shape, index, odd_one_in),
            By::Text => (text(&mut random, shape), 0),
        })
        .collect();
    let join = |lines: &[(Vec<u8>, i128)]| {
        lines.iter().flat_map(|(line, _)| [line, &b"\n"[..]]).collect::<Vec<_>>().concat()
    };
    let files = lines.chunks(lines.len() / random.usize(1..9) + 1).map(join).collect();

    let order = |a: &(Vec<u8>, i128), b: &(Vec<u8>, i128)| {
        if by == By::Text { a.0.cmp(&b.0) } else { a.1.cmp(&b.1) }
    };
    lines.sort_by(|a, b| if sort.reverse { order(b, a) } else { order(a, b) });
    lines.dedup_by(|a, b| sort.unique && order(a, b).is_eq());
    lines.truncate(limit.map_or(usize::MAX, |limit| limit as usize));
    Case { sort, files, expected: join(&lines) }
}

#[tokio::test]
async fn it_agrees_with_a_stable_sort_in_memory() {
    for seed in 0..250 {
        let Case { sort, files, expected } = case(seed, 8000);
        let mut random = Rng::with_seed(!seed);
        let mut folder = Folder::with_inputs(&files);
        folder.memory_bytes = 8192 << (3 * random.u32(..5));
        folder.parts = Some(if sort.limit.is_some() { 1 } else { random.u32(1..7) });
        let status = folder.run(&sort).await.unwrap();
        assert!(folder.output() == expected, "seed {seed}: {sort:?}");
        assert_eq!(folder.names("out").len() as u32, folder.parts.unwrap() + 1);
        assert_eq!(
            status.counters["input_bytes"],
            files.iter().map(|file| file.len() as u64).sum::<u64>()
        );
    }
}

#[tokio::test]
async fn a_limit_keeps_most_of_a_large_input_out_of_the_shuffle() {
    let mut random = Rng::with_seed(7);
    let mut values: Vec<_> = (0..500_000).map(|_| random.i64(..)).collect();
    let lines =
        |values: &[i64]| values.iter().map(|value| format!("{value}\n")).collect::<String>();
    let folder = Folder::with_inputs(&[lines(&values)]);
    let status = folder.run(&Sort { limit: Some(10), ..Sort::default() }).await.unwrap();
    values.sort();
    assert!(folder.output() == lines(&values[..10]).as_bytes());
    assert!(status.counters["shuffle_bytes"] < 500_000, "{:?}", status.counters);
}

#[tokio::test]
async fn it_spills_when_the_input_is_many_times_the_memory() {
    for seed in [1001, 1005] {
        let mut random = Rng::with_seed(seed);
        let mut values: Vec<_> =
            (0..400_000).map(|_| if random.u8(..10) > 0 { 5 } else { random.i64(..) }).collect();
        let lines =
            |values: &[i64]| values.iter().map(|value| format!("{value}\n")).collect::<String>();
        let mut folder = Folder::with_inputs(&[lines(&values)]);
        (folder.memory_bytes, folder.parts) = (150_000, Some(3));
        let status = folder.run(&Sort { reverse: true, ..Sort::default() }).await.unwrap();
        values.sort_by(|a, b| b.cmp(a));
        assert!(folder.output() == lines(&values).as_bytes());
        assert!(status.counters["spilled_bytes"] > 1_000_000);
    }
}
