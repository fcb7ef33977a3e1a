//! A store that keeps one copy of each repeated group of lanes.

use bytemuck::Pod;

use super::LANES;

pub struct Pool<T> {
    pub items: Vec<[T; LANES]>,
    /// The latest item with each hash. A collision costs a second copy and nothing else.
    latest: Vec<u32>,
}

impl<T: Pod> Pool<T> {
    /// A pool whose item 0 is `first`, remembering about 2^`hash_bits` items.
    pub fn new(first: [T; LANES], hash_bits: u32) -> Self {
        Self { items: vec![first], latest: vec![0; 1 << hash_bits] }
    }

    /// The number of an item equal to `item`, which is added if it is new.
    #[inline]
    pub fn intern(&mut self, item: &[T; LANES]) -> u32 {
        let bytes = bytemuck::bytes_of::<[T; LANES]>;
        if bytes(item) == bytes(&self.items[0]) {
            return 0;
        }
        let hash = hash(bytes(item)) >> (64 - self.latest.len().ilog2());
        let latest = &mut self.latest[hash as usize];
        if bytes(item) != bytes(&self.items[*latest as usize]) {
            *latest = self.items.len() as u32;
            self.items.push(*item);
        }
        *latest
    }

    /// Frees what only [`intern`](Self::intern) needs.
    pub fn seal(&mut self) {
        self.latest = Vec::new();
        self.items.shrink_to_fit();
    }
}

/// The words are mixed independently, so that they pipeline.
#[inline]
fn hash(bytes: &[u8]) -> u64 {
    const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
    let words = bytes.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word));
    let mix = |(word, place): (u64, u32)| {
        let mixed = (word ^ word >> 32).wrapping_mul(GOLDEN.rotate_left(place) | 1);
        mixed ^ mixed >> 29
    };
    words.zip(0..).map(mix).fold(0, u64::wrapping_add).wrapping_mul(GOLDEN)
}
