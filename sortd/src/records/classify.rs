//! Finds the bucket of a 64-bit key: a table says where to look, and a step or two of search settles it.

const CELL_BITS: u32 = 14;
const CELLS: usize = 1 << CELL_BITS;

/// A rising map from keys to cells, chosen to leave few bounds in any one cell.
#[derive(Clone, Copy)]
enum Scale {
    Linear {
        low: u64,
        shift: u32,
    },
    /// Fine near the centre and coarse far from it, like a floating-point number.
    Logarithmic {
        centre: u64,
    },
}

impl Scale {
    #[inline(always)]
    fn cell(self, key: u64) -> usize {
        match self {
            Self::Linear { low, shift } => {
                (key.saturating_sub(low) >> shift).min(CELLS as u64 - 1) as usize
            }
            Self::Logarithmic { centre } => {
                const FRACTION_BITS: u32 = CELL_BITS - 7;
                let distance = key.abs_diff(centre) | 1;
                let fraction =
                    distance << distance.leading_zeros() << 1 >> (u64::BITS - FRACTION_BITS);
                let size = (distance.ilog2() as usize) << FRACTION_BITS | fraction as usize;
                (CELLS / 2).wrapping_add(size ^ usize::from(key < centre).wrapping_neg()) % CELLS
            }
        }
    }
}

pub(crate) struct Classifier {
    scale: Scale,
    /// How many bounds lie in the cells before each.
    starts: Box<[u16; CELLS]>,
    /// Padded, so that a search may run past the last.
    bounds: Vec<u64>,
    count: usize,
    steps: u32,
}

impl Classifier {
    /// `bounds` are sorted, and fewer than 65,536.
    pub fn new(bounds: &[u64]) -> Self {
        let at = |index: usize| bounds.get(index).copied().unwrap_or(0);
        let (low, middle, high) = (at(0), at(bounds.len() / 2), at(bounds.len().saturating_sub(1)));
        let shift = (u64::BITS - (high - low).leading_zeros()).saturating_sub(CELL_BITS);
        let steps = |scale: &Scale| {
            let fullest =
                bounds.chunk_by(|&a, &b| scale.cell(a) == scale.cell(b)).map(<[u64]>::len).max();
            usize::BITS - fullest.unwrap_or(0).leading_zeros()
        };
        let others = [Scale::Logarithmic { centre: middle }, Scale::Logarithmic { centre: low }];
        let scale = others.into_iter().fold(Scale::Linear { low, shift }, |best, other| {
            if steps(&other) + 1 < steps(&best) { other } else { best }
        });

        let mut starts = Box::new([0u16; CELLS]);
        bounds.iter().for_each(|&bound| starts[scale.cell(bound)] += 1);
        starts.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        let steps = steps(&scale);
        let padded =
            bounds.iter().copied().chain(std::iter::repeat_n(u64::MAX, 1 << steps)).collect();
        Self { scale, starts, bounds: padded, count: bounds.len(), steps }
    }

    /// How many bounds are at most the key.
    #[inline(always)]
    pub fn bucket(&self, key: u64) -> usize {
        self.search(self.scale, self.steps, key)
    }

    #[inline(always)]
    fn search(&self, scale: Scale, steps: u32, key: u64) -> usize {
        let mut bucket = usize::from(self.starts[scale.cell(key)]);
        for step in (0..steps).rev() {
            bucket += usize::from(self.bounds[bucket + (1 << step) - 1] <= key) << step;
        }
        bucket.min(self.count)
    }

    /// The same for many keys, in a loop that is compiled apart for the usual numbers of steps.
    #[inline(always)]
    pub fn buckets(&self, keys: &[u64], mut visit: impl FnMut(usize, usize)) {
        macro_rules! each {
            ($scale:expr, $steps:expr) => {
                for (index, &key) in keys.iter().enumerate() {
                    visit(index, self.search($scale, $steps, key));
                }
            };
        }
        match (self.scale, self.steps) {
            (scale @ Scale::Linear { .. }, 1) => each!(scale, 1),
            (scale @ Scale::Linear { .. }, 2) => each!(scale, 2),
            (scale, steps) => each!(scale, steps),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_agrees_with_binary_search() {
        let mut random = fastrand::Rng::with_seed(4);
        for round in 0..120 {
            let base = random.u64(..);
            let mut key = || match round % 4 {
                0 => random.u64(..),
                1 => base.wrapping_add_signed(random.i64(..) >> random.u32(..64)),
                2 => random.u64(..) >> random.u32(..64),
                _ => [0, base, u64::MAX][random.usize(..3)] ^ random.u64(..50),
            };
            let mut bounds: Vec<_> = (0..round * 9).map(|_| key()).collect();
            bounds.sort();
            let keys: Vec<_> =
                (0..500).map(|_| key()).chain([0, u64::MAX]).chain(bounds.clone()).collect();
            super::Classifier::new(&bounds).buckets(&keys, |index, bucket| {
                assert_eq!(
                    bucket,
                    bounds.partition_point(|&bound| bound <= keys[index]),
                    "round {round}"
                );
            });
        }
    }
}
