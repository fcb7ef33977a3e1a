//! The orders of a deck, numbered lexicographically, and the numbers that moves lead to.
//!
//! An order's number is Σ digit(i) · (n−1−i)!, where digit(i) counts the smaller cards that lie
//! below place i. A move changes only the digits from the first to the last place that it touches.
//! With a bit mask of the places that hold smaller cards, each new digit is one count of bits.

use std::ops::Range;

use super::grid::{Grid, read, spell};
use crate::chain::StateNames;

/// 13! orders would be past the limit on states.
pub(super) const MOST_STORED: usize = 12;

/// The bits set in each mask of places. Baseline x86-64 has no instruction for this.
static ONES: [u8; 1 << MOST_STORED] = {
    let (mut ones, mut mask) = ([0; 1 << MOST_STORED], 0);
    while mask < ones.len() {
        ones[mask] = mask.count_ones() as u8;
        mask += 1;
    }
    ones
};

/// The digits of an order, as a grid with sides n, n−1, …, 1.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Deck(Grid);

impl Deck {
    pub fn new(cards: usize) -> Self {
        Self(Grid((1..=cards).rev().collect()))
    }

    pub fn cards(&self) -> usize {
        self.0.0.len()
    }

    pub fn orders(&self) -> f64 {
        self.0.states()
    }

    pub fn order(&self, state: usize) -> Option<Vec<usize>> {
        let mut left: Vec<_> = (0..self.cards()).collect();
        Some(self.0.coordinates(state)?.into_iter().map(|digit| left.remove(digit)).collect())
    }

    pub fn number(&self, order: &[usize]) -> Option<usize> {
        let digit = |place| order[place..].iter().filter(|&&card| card < order[place]).count();
        let digits = self.is_order(order).then(|| (0..order.len()).map(digit))?;
        self.0.number(&digits.collect::<Vec<_>>())
    }

    pub fn is_order(&self, order: &[usize]) -> bool {
        let mut sorted = order.to_vec();
        sorted.sort_unstable();
        sorted.into_iter().eq(0..self.cards())
    }
}

impl StateNames for Deck {
    fn name(&self, state: usize) -> String {
        spell(&self.order(state).unwrap_or_default())
    }

    fn state(&self, name: &str) -> Option<usize> {
        self.number(&read(name)?)
    }
}

/// The moves of a shuffle, laid out for ranking. Only for a deck whose chain can be stored.
pub(super) struct Dealer<'a> {
    deck: &'a Deck,
    unmoved: Vec<Digit>,
    moves: Vec<Move>,
}

struct Move {
    chance: f64,
    /// The places outside this keep their cards.
    touched: Range<usize>,
    digits: Vec<Digit>,
}

/// One digit of the order after a move, in terms of the places before it.
struct Digit {
    /// Where the card came from.
    source: u8,
    /// Where the cards now below it came from.
    below: u16,
    /// The factorial that the digit multiplies.
    worth: u32,
}

/// For each place, the places that hold smaller cards. Any four bits index it.
type Smaller = [u16; 16];

impl Digit {
    #[inline(always)]
    fn term(&self, smaller: &Smaller) -> u32 {
        // The remainders change nothing, and spare the bounds checks.
        let mask = smaller[self.source as usize % smaller.len()] & self.below;
        u32::from(ONES[mask as usize % ONES.len()]) * self.worth
    }
}

impl<'a> Dealer<'a> {
    pub fn new(deck: &'a Deck, moves: &[(Vec<usize>, f64)]) -> Self {
        let (worths, sorted) = (deck.0.strides(), Vec::from_iter(0..deck.cards()));
        let digits = |sources: &[usize], places: Range<usize>| {
            let digit = |place: usize| Digit {
                source: sources[place] as u8,
                below: sources[place + 1..].iter().map(|source| 1 << source).sum(),
                worth: worths[place] as u32,
            };
            places.map(digit).collect()
        };
        let moves = moves.iter().map(|(sources, chance)| {
            let moved = || (0..sources.len()).filter(|&place| sources[place] != place);
            let touched = moved().min().unwrap_or(0)..moved().max().map_or(0, |last| last + 1);
            Move { chance: *chance, digits: digits(sources, touched.clone()), touched }
        });
        Self { deck, unmoved: digits(&sorted, 0..sorted.len()), moves: moves.collect() }
    }

    /// Lists the moves out of a state. It is fastest when each state follows the last.
    pub fn rule(&self) -> impl FnMut(usize, &mut Vec<(u32, f64)>) {
        let (mut order, mut expected) = (Vec::new(), None);
        move |state, row| {
            if expected.replace(state + 1) == Some(state) {
                advance(&mut order);
            } else {
                order = self.deck.order(state).unwrap_or_default();
            }
            let smaller = smaller(&order);
            // What the digits above each place add to the state's number.
            let mut above = [0; MOST_STORED + 1];
            for (place, digit) in self.unmoved.iter().enumerate() {
                above[place + 1] = above[place] + digit.term(&smaller);
            }
            row.extend(self.moves.iter().map(|Move { chance, touched, digits }| {
                let old = above[touched.end] - above[touched.start];
                let new: u32 = digits.iter().map(|digit| digit.term(&smaller)).sum();
                (state as u32 - old + new, *chance)
            }));
        }
    }
}

#[inline]
fn smaller(order: &[usize]) -> Smaller {
    let (mut places, mut smaller, mut seen) = ([0; MOST_STORED], Smaller::default(), 0);
    order.iter().enumerate().for_each(|(place, &card)| places[card] = place);
    for &place in &places[..order.len()] {
        smaller[place] = seen;
        seen |= 1 << place;
    }
    smaller
}

/// Steps to the next order: raise the last card that can be raised, and sort those below it.
#[inline]
fn advance(order: &mut [usize]) {
    if let Some(place) = order.windows(2).rposition(|pair| pair[0] < pair[1]) {
        let successor = order.iter().rposition(|&card| card > order[place]).unwrap_or(place);
        order.swap(place, successor);
        order[place + 1..].reverse();
    }
}
