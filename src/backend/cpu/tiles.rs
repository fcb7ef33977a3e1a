//! The layout for bands whose sources are scattered over a large x.
//!
//! Gathering by destination would miss the cache on every move. Taken by rising source, the reads
//! run forward through x and the random accesses fall on the band's sums, which stay in cache. A
//! tile spans 65,536 sources, so both ends of a move fit in 16 bits.

use super::NEGLIGIBLE;
use crate::{
    backend::layout::{Band, LongRows},
    memory,
};

const TILE: usize = 1 << 16;

/// Whether nearby destinations share few cache lines of a wide range of sources.
pub fn suit(band: Band) -> bool {
    let (Some(low), Some(high)) = (band.moves.first(), band.moves.last()) else { return false };
    let sample = band.moves.iter().filter(|entry| entry.row < 1024);
    let mut lines: Vec<u32> = sample.map(|entry| entry.source / 8).collect();
    let moves = lines.len();
    lines.dedup();
    (high.source - low.source) as usize > TILE && 2 * lines.len() > moves
}

/// A list that is stored as one number if all are the same.
enum Values {
    Same(f64),
    Each(Vec<f64>),
}

impl Values {
    fn new(values: Vec<f64>) -> Self {
        match values.first() {
            Some(&first) if values.iter().all(|&value| value == first) => Self::Same(first),
            _ => Self::Each(values),
        }
    }
}

pub struct Tiles {
    /// The first source of each tile that has moves, and where they end.
    tiles: Vec<(usize, usize)>,
    /// The source within its tile, and the row.
    cells: Vec<[u16; 2]>,
    values: Values,
    stays: Values,
    pub long_rows: LongRows,
}

impl Tiles {
    pub fn compile(band: Band) -> Self {
        assert!(band.rows <= TILE);
        let mut lengths = band.lengths();
        let long_rows = LongRows::take(band, &mut lengths, usize::MAX);
        let short = band.moves.len() - long_rows.sources.len();
        let (mut cells, mut values) = (Vec::with_capacity(short), Vec::with_capacity(short));
        let mut tiles = Vec::new();
        for tile in band.moves.chunk_by(|a, b| a.source >> 16 == b.source >> 16) {
            for entry in tile.iter().filter(|entry| lengths[entry.row as usize] > 0) {
                cells.push([entry.source as u16, entry.row as u16]);
                values.push(entry.value);
            }
            tiles.push((tile[0].source as usize / TILE * TILE, cells.len()));
        }
        let (values, stays) = (Values::new(values), Values::new(band.stays.to_vec()));
        Self { tiles, cells, values, stays, long_rows }
    }

    /// Writes the band that starts at state `first`.
    pub fn apply(&self, x: &[f64], first: usize, next: &mut [f64]) {
        next.fill(0.0);
        let mut start = 0;
        for &(source, end) in &self.tiles {
            let (cells, x) = (&self.cells[start..end], &x[source..]);
            match &self.values {
                Values::Same(value) => scatter(cells, std::iter::repeat(value), x, next),
                Values::Each(values) => scatter(cells, &values[start..end], x, next),
            }
            start = end;
        }
        let flush = |sum: f64| if sum.abs() < NEGLIGIBLE { 0.0 } else { sum };
        let sums = next.iter_mut().zip(&x[first..]);
        let add_stay = |((sum, x), stay): ((&mut f64, &f64), &f64)| *sum = flush(*sum + stay * x);
        match &self.stays {
            Values::Same(stay) => sums.zip(std::iter::repeat(stay)).for_each(add_stay),
            Values::Each(stays) => sums.zip(stays).for_each(add_stay),
        }
    }
}

#[inline(always)]
fn scatter<'a>(
    cells: &[[u16; 2]],
    values: impl IntoIterator<Item = &'a f64>,
    x: &[f64],
    next: &mut [f64],
) {
    for (place, (&[source, row], value)) in cells.iter().zip(values).enumerate() {
        if let Some(&[ahead, _]) = cells.get(place + 48) {
            memory::prefetch(x, ahead as usize);
        }
        next[row as usize] += value * x[source as usize];
    }
}
