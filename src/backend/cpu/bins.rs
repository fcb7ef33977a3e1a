//! The layout for bands whose sources are scattered over a large x.
//!
//! Gathering by destination would miss the cache on every move. So a step has two passes, and each
//! makes its random accesses within one small block. The first takes a block of sources and streams
//! their flows into one bin for each block of destinations. The second adds up each bin. That moves
//! more bytes than CSR, but all of them in order.

use fearless_simd::{Level, dispatch, f64x8, prelude::*};
use rayon::prelude::*;

use super::{sink::Sink, streaming};
use crate::{
    backend::{
        Step,
        host::HostVector,
        layout::{Band, LongRows},
    },
    error::Result,
    memory,
};

/// The flows in one cache line. Runs are padded to whole lines, which stream without being read.
const LINE: usize = 8;

/// Bins are faster than a gather even for hubs, but rounding grows with the length of a sum.
const LONGEST_ROW: usize = 1 << 14;

/// Whether nearby destinations share few cache lines of a wide range of sources.
pub fn suit(band: Band) -> bool {
    let (Some(low), Some(high)) = (band.moves.first(), band.moves.last()) else { return false };
    let sample = band.moves.iter().filter(|entry| entry.row < 1024);
    let mut lines: Vec<u32> = sample.map(|entry| entry.source / 8).collect();
    let moves = lines.len();
    lines.dedup();
    high.source - low.source > 1 << 18 && 2 * lines.len() > moves
}

/// The states in a block: as few as leave some 64 moves from one block to another.
pub fn block_size(step: Step) -> usize {
    let ideal = step.states() as f64 * (64.0 / step.transitions() as f64).sqrt();
    (ideal as usize).next_power_of_two().clamp(1 << 12, 1 << 15)
}

/// The first pass, for one block of sources.
#[derive(Clone, Default)]
struct Feed {
    sources: Vec<[u16; LINE]>,
    /// One for each line, or a single one if all are the same.
    values: Vec<[f64; LINE]>,
    /// Where each run of lines goes among the flows, and its length.
    runs: Vec<(usize, usize)>,
}

/// The second pass, for one band.
pub struct Bins {
    first_line: usize,
    /// For each block of destinations, the row of each flow. Padding points past the block.
    rows: Vec<Vec<[u16; LINE]>>,
    /// Empty if all are 0.
    stays: Vec<f64>,
    pub long_rows: LongRows,
}

/// A band's share of both passes.
pub struct Compiled {
    bins: Bins,
    /// The lines in the order of the bins, with the block of sources of each run and its length.
    feed: Feed,
}

pub fn compile(band: Band, block: usize) -> Compiled {
    let mut lengths = band.lengths();
    let long_rows = LongRows::take(band, &mut lengths, LONGEST_ROW);
    let room = |lengths: &[u32]| Vec::with_capacity(lengths.iter().sum::<u32>() as usize);
    let mut moves: Vec<Vec<_>> = lengths.chunks(block).map(room).collect();
    let shift = block.ilog2();
    for entry in band.moves.iter().filter(|entry| lengths[entry.row as usize] > 0) {
        moves[entry.row as usize >> shift].push(*entry);
    }
    let (mut feed, mut rows) = (Feed::default(), vec![Vec::new(); moves.len()]);
    let within = |index: u32| (index as usize & (block - 1)) as u16;
    for (moves, rows) in moves.iter().zip(&mut rows) {
        for run in moves.chunk_by(|a, b| a.source >> shift == b.source >> shift) {
            feed.runs.push((run[0].source as usize >> shift, run.len().div_ceil(LINE)));
            for line in run.chunks(LINE) {
                let padded: [_; LINE] =
                    std::array::from_fn(|lane| *line.get(lane).unwrap_or(&line[0]));
                feed.sources.push(padded.map(|entry| within(entry.source)));
                feed.values.push(padded.map(|entry| entry.value));
                let row = |lane: usize| {
                    line.get(lane).map_or((block + lane) as u16, |entry| within(entry.row))
                };
                rows.push(std::array::from_fn(row));
            }
        }
    }
    let stays = if band.stays.iter().all(|&stay| stay == 0.0) { &[] } else { band.stays };
    Compiled { bins: Bins { first_line: 0, rows, stays: stays.to_vec(), long_rows }, feed }
}

/// The first pass for the whole matrix, and the flows that it leaves.
///
/// The runs of all feeds are disjoint and lie within the flows; sources lie within their block and
/// within x; rows lie within a block and its padding.
pub struct Feeds {
    block: usize,
    feeds: Vec<Feed>,
    lines: usize,
    flows: Option<HostVector>,
}

impl Feeds {
    pub fn new(states: usize, block: usize) -> Self {
        Self { block, feeds: vec![Feed::default(); states.div_ceil(block)], lines: 0, flows: None }
    }

    /// Hands each run of a band to its block of sources.
    pub fn add(&mut self, Compiled { bins, feed: band }: Compiled) -> Bins {
        let first_line = self.lines;
        for (block, lines) in band.runs {
            let (feed, span) = (&mut self.feeds[block], self.lines - first_line..);
            feed.sources.extend(&band.sources[span.clone()][..lines]);
            feed.values.extend(&band.values[span][..lines]);
            feed.runs.push((self.lines, lines));
            self.lines += lines;
        }
        Bins { first_line, ..bins }
    }

    pub fn finish(&mut self) -> Result<()> {
        self.feeds.par_iter_mut().for_each(|feed| {
            if feed.values.iter().all(|values| *values == feed.values[0]) {
                feed.values.truncate(1);
            }
            feed.values.shrink_to_fit();
        });
        self.flows = (self.lines > 0).then(|| HostVector::zeros(LINE * self.lines)).transpose()?;
        Ok(())
    }

    /// # Safety
    /// `x` must cover the states of the chain that the bands were compiled from.
    pub unsafe fn fill(&mut self, x: &[f64]) {
        let Some(flows) = &mut self.flows else { return };
        let flows = flows.padded_mut().as_mut_ptr().expose_provenance();
        self.feeds.par_iter().zip(x.par_chunks(self.block)).for_each(|(feed, x)| {
            let flows = std::ptr::with_exposed_provenance_mut::<[f64; LINE]>(flows);
            let (mut sources, last) = (feed.sources.iter().enumerate(), feed.values.len().saturating_sub(1));
            dispatch!(Level::new(), _ => for &(first, lines) in &feed.runs {
                for (place, (line, sources)) in (first..first + lines).zip(&mut sources) {
                    let values = &feed.values[line.min(last)];
                    // SAFETY: the source is in range, and no other run holds this line.
                    let flow = |lane: usize| values[lane] * unsafe { x.get_unchecked(sources[lane] as usize) };
                    let target = std::slice::from_mut(unsafe { &mut *flows.add(place) });
                    streaming::store(&[std::array::from_fn(flow)], target);
                }
            });
            streaming::finish();
        });
    }

    /// Writes one band, whose own part of x is `own`, and returns its L1 norm.
    pub fn sum(&self, bins: &Bins, own: &[f64], next: &mut [f64]) -> f64 {
        let all = self.flows.as_ref().map_or(&[][..], |flows| flows.padded().as_chunks::<LINE>().0);
        let (mut line, mut sums, mut norm) = (bins.first_line, vec![0.0; self.block + LINE], 0.0);
        for ((rows, next), first) in
            bins.rows.iter().zip(next.chunks_mut(self.block)).zip((0..).step_by(self.block))
        {
            sums.fill(0.0);
            for (rows, flows) in rows.iter().zip(&all[line..]) {
                memory::prefetch(all, line + 32);
                line += 1;
                for (&row, flow) in rows.iter().zip(flows) {
                    // SAFETY: the row lies within a block and its padding.
                    *unsafe { sums.get_unchecked_mut(row as usize) } += flow;
                }
            }
            let stays = bins.stays.get(first..).unwrap_or_default().iter().zip(&own[first..]);
            sums.iter_mut().zip(stays).for_each(|(sum, (stay, x))| *sum += stay * x);
            norm += dispatch!(Level::new(), simd => {
                let mut sink = Sink::new(simd, true);
                for (next, sums) in next.chunks_exact_mut(LINE).zip(sums.as_chunks().0) {
                    sink.store([f64x8::load_array_ref(simd, sums)], next);
                }
                sink.finish()
            });
        }
        norm
    }
}
