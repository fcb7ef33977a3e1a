//! The matrix-free CPU step of a shuffle, a block of a [`DeckLayout`] at a time.
//!
//! Blocks whose heads hold the same cards form one task. The moves within the head stay inside that
//! set, so together they read x from memory once.

use std::ops::Range;

use fearless_simd::{Level, dispatch, f64x2, f64x8, prelude::*};
use rayon::prelude::*;

use super::{CACHED_STATES, sink::Sink};
use crate::{
    backend::{
        host::{HostKernel, HostVector},
        layout::deck::{ACROSS, BLOCK, DeckLayout, TAIL, Table, Term, rank},
    },
    memory, precise,
};

/// The orders of the last four cards. Their sums stay in registers.
const TILE: usize = 24;
const TILES: usize = BLOCK / TILE;
/// A move that leaves the last cards alone reads runs of consecutive states. These lengths have
/// a loop of their own.
const RUNS: [usize; 3] = [TILE, 2, 1];

type Order = [u8; 2 * TAIL];
/// The six blocks that a crossing move reads, side by side, so that a [`Table`] indexes them.
type Stage = [[f64; BLOCK]; TAIL];

pub struct DeckKernel {
    layout: DeckLayout,
    families: Vec<Family>,
    /// For each table, the first of [`RUNS`] that it has.
    runs: Vec<usize>,
    /// Each block and its first order, sorted by the cards of the tail.
    schedule: Vec<(u32, Order)>,
}

/// The terms with one head, which read the same blocks.
struct Family {
    terms: Range<usize>,
    /// The part of each block that they read, by the number of tail cards below the one that crossed.
    parts: Vec<Vec<Range<usize>>>,
}

/// A term, made ready for one block. `table` holds only indices into `x`.
struct Reading<'a> {
    x: &'a [f64],
    table: &'a Table,
    chance: f64,
}

impl DeckKernel {
    pub fn new(moves: &[(Vec<usize>, f64)], pace: f64) -> Self {
        let layout = DeckLayout::new(moves, pace);
        let mut first = 0;
        let families = layout.terms.chunk_by(|a, b| a.head == b.head).map(|terms| {
            let cases = if terms[0].crossed.is_some() { TAIL + 1 } else { 1 };
            let parts = (0..cases).map(|lower| parts_read(&layout, terms, lower)).collect();
            first += terms.len();
            Family { terms: first - terms.len()..first, parts }
        });
        let families = families.collect();
        let runs = layout.tables.iter().map(|table| {
            let is_run = |run: &[u16]| run.is_sorted_by(|a, b| a + 1 == *b);
            RUNS.iter().take_while(|&&length| !table.chunks(length).all(is_run)).count()
        });
        let (runs, blocks) = (runs.collect(), (0..layout.blocks()).into_par_iter());
        let mut schedule: Vec<_> = blocks.map(|b| (b as u32, layout.first_order(b))).collect();
        schedule.par_sort_by(|a, b| a.1[layout.cards - TAIL..].cmp(&b.1[layout.cards - TAIL..]));
        Self { layout, families, runs, schedule }
    }

    /// How many tail cards are lower than the one that `term` takes across.
    #[inline(always)]
    fn lower(order: &Order, term: &Term) -> usize {
        let tail = &order[term.head.len()..][..TAIL];
        term.crossed.map_or(0, |place| tail.iter().filter(|&&card| card < order[place]).count())
    }

    /// Lists the parts of x that a block reads, family by family.
    #[inline(always)]
    fn plan(&self, order: &Order, parts: &mut Vec<Range<usize>>) {
        parts.clear();
        for family in &self.families {
            let term = &self.layout.terms[family.terms.start];
            for (r, part) in family.parts[Self::lower(order, term)].iter().enumerate() {
                let place = |p: u8| if p == ACROSS { term.head.len() + r } else { p as usize };
                let first =
                    BLOCK * rank(term.head.iter().map(|&p| order[place(p)]), self.layout.cards);
                parts.push(first + part.start..first + part.end);
            }
        }
    }

    /// Stages the parts of a plan that need it, and sorts the terms by their [`RUNS`].
    #[inline(always)]
    fn readings<'a>(
        &'a self,
        order: &Order,
        mut parts: &[Range<usize>],
        x: &'a [f64],
        stages: &'a mut [Stage],
    ) -> [Vec<Reading<'a>>; 3] {
        let mut readings = RUNS.map(|_| Vec::with_capacity(self.layout.terms.len()));
        let mut stages = stages.iter_mut();
        for family in &self.families {
            let terms = &self.layout.terms[family.terms.clone()];
            let lower = Self::lower(order, &terms[0]);
            let own =
                parts.split_off(..family.parts[lower].len()).expect("a plan for every family");
            let x = match terms[0].crossed.and_then(|_| stages.next()) {
                None => &x[own[0].start..][..BLOCK],
                Some(stage) => {
                    for ((block, places), part) in
                        stage.iter_mut().zip(&family.parts[lower]).zip(own)
                    {
                        block[places.clone()].copy_from_slice(&x[part.clone()]);
                    }
                    stage.as_flattened()
                }
            };
            for &Term { table, chance, .. } in terms {
                let reading = Reading { x, table: &self.layout.tables[table + lower], chance };
                readings[self.runs[table + lower]].push(reading);
            }
        }
        readings
    }

    /// Writes some blocks and returns their L1 norm.
    #[inline(always)]
    fn write<S: Simd>(&self, simd: S, x: &[f64], blocks: &mut [(&Order, &mut [f64])]) -> f64 {
        let crossing = self.families.iter().filter(|family| family.parts.len() > 1).count();
        let mut stages: Vec<Stage> = bytemuck::zeroed_vec(crossing);
        let (mut parts, mut sink) = (Vec::new(), Sink::new(simd, x.len() > CACHED_STATES));
        self.plan(blocks[0].0, &mut parts);
        for index in 0..blocks.len() {
            let readings = self.readings(blocks[index].0, &parts, x, &mut stages);
            self.plan(blocks[(index + 1) % blocks.len()].0, &mut parts);
            for (tile, next) in blocks[index].1.chunks_exact_mut(TILE).enumerate() {
                // The next block's parts are too short for the processor to see coming.
                for part in &parts {
                    let first = part.start + tile * part.len() / TILES;
                    memory::prefetch(x, first);
                    if part.len() > 8 * TILES {
                        memory::prefetch(x, first + 8);
                        memory::prefetch(x, first + 16);
                    }
                }
                sink.store(sum_tile(simd, &readings, tile), next);
            }
        }
        sink.finish()
    }
}

impl HostKernel for DeckKernel {
    fn apply(&mut self, x: &HostVector, next: &mut HostVector) -> f64 {
        let mut unclaimed: Vec<_> = next.padded_mut().chunks_exact_mut(BLOCK).collect();
        let mut claim = |block: u32| std::mem::take(&mut unclaimed[block as usize]);
        let mut blocks: Vec<_> =
            self.schedule.iter().map(|(b, order)| (order, claim(*b))).collect();
        let heads = (1..=self.layout.cards - TAIL).product::<usize>();
        let tasks = blocks.par_chunks_mut(heads.max(24));
        let write = |blocks| dispatch!(Level::new(), simd => self.write(simd, x.values(), blocks));
        precise::sum(tasks.map(write).collect::<Vec<_>>())
    }
}

/// The places that `terms` read in each of their blocks.
fn parts_read(layout: &DeckLayout, terms: &[Term], lower: usize) -> Vec<Range<usize>> {
    let part = |r: usize| {
        let entries = terms.iter().flat_map(|term| layout.tables[term.table + lower]);
        let places = entries.filter(|&e| e as usize / BLOCK == r).map(|e| e as usize % BLOCK);
        Some(places.clone().min()?..places.max()? + 1)
    };
    (0..TAIL).map_while(part).collect()
}

#[inline(always)]
fn sum_tile<S: Simd>(simd: S, readings: &[Vec<Reading>; 3], tile: usize) -> [f64x8<S>; TILE / 8] {
    let mut sums = [f64x8::splat(simd, 0.0); TILE / 8];
    for reading in &readings[0] {
        let run = reading.run::<TILE>(tile, 0).as_chunks::<8>().0;
        for (part, sum) in sums.iter_mut().enumerate() {
            *sum = f64x8::load_array_ref(simd, &run[part]).mul_add(reading.chance, *sum);
        }
    }
    for reading in &readings[1] {
        for (part, sum) in sums.iter_mut().enumerate() {
            let pair = |k: usize| f64x2::load_array_ref(simd, reading.run(tile, 8 * part + 2 * k));
            let gathered = pair(0).combine(pair(1)).combine(pair(2).combine(pair(3)));
            *sum = gathered.mul_add(reading.chance, *sum);
        }
    }
    for reading in &readings[2] {
        for (part, sum) in sums.iter_mut().enumerate() {
            let gathered = f64x8::from_fn(simd, |k| reading.run::<1>(tile, 8 * part + k)[0]);
            *sum = gathered.mul_add(reading.chance, *sum);
        }
    }
    sums
}

impl Reading<'_> {
    /// The sources of a run of `N` states, which the table must have at this lane.
    #[inline(always)]
    fn run<const N: usize>(&self, tile: usize, lane: usize) -> &[f64; N] {
        let first = self.table.as_chunks::<TILE>().0[tile][lane] as usize;
        // SAFETY: the table holds these N indices, and only indices into x.
        unsafe { &*self.x.as_ptr().add(first).cast() }
    }
}
