//! A shuffle's moves as tables, so that no order is ranked on its own.
//!
//! Split an order into its *head* and its *tail*, the last six cards. In lexicographic order the 720
//! orders with one head form a block, ranked by the relative order of their tails. A move carries at
//! most one card each way between head and tail. So the source of an order lies in one of six
//! blocks, picked by which tail card was in the head; and its place there depends only on the
//! order's own place and on how many tail cards are lower than the card that was in the tail.
//! That takes six rankings for a block, and one small table for the whole deck.

use crate::chain::MatrixFree;

pub const TAIL: usize = MatrixFree::TAIL;
/// The orders in a block.
pub const BLOCK: usize = 720;
/// In place of a place: the card on the other side of the split.
pub const ACROSS: u8 = 15;

/// Entry t is `r·BLOCK + place`: the source of the t-th order is at `place` in the block whose head
/// holds the r-th lowest tail card. r is 0 if no card crosses, and always below [`TAIL`].
pub type Table = [u16; BLOCK];

pub struct DeckLayout {
    pub cards: usize,
    /// Sorted by head.
    pub terms: Vec<Term>,
    pub tables: Vec<Table>,
}

/// One move, read backwards.
pub struct Term {
    /// Where each card of the source's head is now.
    pub head: Vec<u8>,
    /// Where in the head the card from the source's tail is now.
    pub crossed: Option<usize>,
    /// If a card crosses, add the number of tail cards lower than it.
    pub table: usize,
    pub chance: f64,
}

impl DeckLayout {
    /// `moves` have passed [`MatrixFree::deck`].
    pub fn new(moves: &[(Vec<usize>, f64)], pace: f64) -> Self {
        let cards = moves[0].0.len();
        let (split, sorted) = (cards - TAIL, Vec::from_iter(0..cards));
        let stay = moves.iter().find(|(order, _)| *order == sorted).map_or(0.0, |stay| stay.1);
        let moving = moves.iter().filter(|(order, _)| *order != sorted);
        let paced = moving.map(|(order, chance)| (order, pace * chance));
        let paced = paced.chain([(&sorted, 1.0 - pace + pace * stay)]);
        let (mut terms, mut tables, mut known) = (Vec::new(), Vec::new(), Vec::new());
        for (order, chance) in paced.filter(|&(_, chance)| chance > 0.0) {
            let mut now = vec![0; cards];
            order.iter().enumerate().for_each(|(place, &source)| now[source] = place);
            let crossed = now[split..].iter().copied().find(|&place| place < split);
            let head = now[..split].iter().map(|&p| if p < split { p as u8 } else { ACROSS });
            let tail =
                now[split..].iter().map(|p| p.checked_sub(split).map_or(ACROSS, |p| p as u8));
            let tail: Vec<u8> = tail.collect();
            let table = known.iter().position(|other| *other == tail).unwrap_or(known.len());
            if table == known.len() {
                for lower in 0..if crossed.is_some() { TAIL + 1 } else { 1 } {
                    tables.push(tabulate(&tail, lower));
                    known.push(tail.clone());
                }
            }
            terms.push(Term { head: head.collect(), crossed, table, chance });
        }
        terms.sort_by(|a, b| a.head.cmp(&b.head));
        Self { cards, terms, tables }
    }

    pub fn blocks(&self) -> usize {
        (TAIL + 1..=self.cards).product()
    }

    /// The first order of `block`, whose tail is sorted.
    pub fn first_order(&self, block: usize) -> [u8; 2 * TAIL] {
        unrank(block, self.cards - TAIL, self.cards)
    }
}

/// `tail` says where in the tail each card of the source's tail is now.
fn tabulate(tail: &[u8], lower: usize) -> Table {
    let left = (0..TAIL as u8).find(|place| !tail.contains(place));
    std::array::from_fn(|index| {
        let order = unrank(index, TAIL, TAIL);
        // Odd numbers for the tail's cards leave room for the one that crossed.
        let card = |&place: &u8| order.get(place as usize).map_or(2 * lower as u8, |c| 2 * c + 1);
        let source: Vec<u8> = tail.iter().map(card).collect();
        let relative = source.iter().map(|card| source.iter().filter(|&c| c < card).count() as u8);
        let block = left.map_or(0, |place| order[place as usize] as usize);
        (block * BLOCK + rank(relative, TAIL)) as u16
    })
}

/// The number of a list of cards among all lists of its length from a deck of `cards`.
#[inline(always)]
pub fn rank(list: impl Iterator<Item = u8>, cards: usize) -> usize {
    let (mut number, mut used) = (0, 0u16);
    for (place, card) in list.enumerate() {
        let digit = card as usize - (used & ((1 << card) - 1)).count_ones() as usize;
        number = number * (cards - place) + digit;
        used |= 1 << card;
    }
    number
}

/// The list of `length` cards with this number, followed by the other cards in rising order.
fn unrank(mut number: usize, length: usize, cards: usize) -> [u8; 2 * TAIL] {
    let mut order = [0; 2 * TAIL];
    for place in (0..cards).rev() {
        if place < length {
            (number, order[place]) = (number / (cards - place), (number % (cards - place)) as u8);
        }
        let card = order[place];
        order[place + 1..cards].iter_mut().for_each(|later| *later += u8::from(*later >= card));
    }
    order
}
