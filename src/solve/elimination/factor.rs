//! Eliminating the fronts of a [`Plan`] from the leaves up, and solving with the result.

use ndarray::{Array2, ArrayView2, s};

use super::{
    Number, Plan,
    dense::{invert, multiply_add, product, row_sums, zeros},
    plan::{Node, SHARED, join},
};
use crate::{error::Result, memory, report::Stop};

/// How the states of a plan are killed, as the chain must be in the end from every one.
#[derive(Clone, Copy)]
pub(crate) struct Killed<'a> {
    /// The rate at which each state is killed.
    pub killing: &'a [f64],
    /// A state whose moves are left out, so that it is only ever killed.
    pub frozen: Option<usize>,
}

/// Which side of A the unknown stands on.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    /// xA = b: the time spent in each state, starting from b.
    Left,
    /// Ah = b: what is gained from each start, at the rates b.
    Right,
}

pub(crate) struct Factor<'a, T> {
    plan: &'a Plan<'a>,
    root: Front<T>,
}

struct Front<T> {
    /// N: the time spent in each pivot before the pivots are left.
    times: Array2<T>,
    /// Where they are left for: each boundary state, and last, being killed.
    arrivals: Array2<T>,
    /// The rates from the boundary into the pivots.
    entries: Array2<T>,
    children: Option<Box<[Front<T>; 2]>>,
}

impl<'a, T: Number> Factor<'a, T> {
    /// `None` on being told to stop.
    pub fn new(plan: &'a Plan<'a>, chain: Killed, stop: &Stop) -> Result<Option<Self>> {
        memory::require(plan.bytes(size_of::<T>()), "elimination")?;
        Ok(eliminate(plan, chain, &plan.root, stop).map(|(root, _)| Self { plan, root }))
    }

    pub fn solve(&self, side: Side, known: impl Fn(usize) -> T) -> Vec<T> {
        let Plan { order, positions, root, .. } = self.plan;
        let mut values: Vec<T> = order.iter().map(|&state| known(state as usize)).collect();
        self.root.gather(root, side, &mut values);
        self.root.spread(root, side, &mut values, &[]);
        positions.iter().map(|&position| values[position as usize]).collect()
    }
}

/// Returns the front, and the rates that it adds among its boundary, with killing last.
fn eliminate<T: Number>(
    plan: &Plan,
    chain: Killed,
    node: &Node,
    stop: &Stop,
) -> Option<(Front<T>, Array2<T>)> {
    let mut below = None;
    if let Some([left, right]) = node.children.as_deref() {
        let child = |child| eliminate::<T>(plan, chain, child, stop);
        let (a, b) = join(node.subtree_size(), || child(left), || child(right));
        below = Some([(left, a?), (right, b?)]);
    }
    if node.subtree_size() > SHARED && stop.is_due() {
        return None;
    }
    let (p, b) = (node.pivots.len(), node.boundary.len());
    let mut blocks = Blocks([[zeros(p, p), zeros(p, b + 1)], [zeros(b, p), zeros(b, b + 1)]]);
    blocks.add_chain(plan, chain, node);
    let children = below.map(|below| {
        Box::new(below.map(|(child, (front, rates))| {
            blocks.add_child(node.places_of(child), &rates);
            front
        }))
    });
    let Blocks([[mut times, leaving], [entries, mut rates]]) = blocks;
    invert(times.view_mut(), &mut row_sums(leaving.view()));
    let arrivals = product(times.view(), leaving.view());
    multiply_add(entries.view(), arrivals.view(), rates.view_mut());
    Some((Front { times, arrivals, entries, children }, rates))
}

/// The rates of a front, from and to its pivots and its boundary. The last column is killing.
struct Blocks<T>([[Array2<T>; 2]; 2]);

impl<T: Number> Blocks<T> {
    /// Adds the moves whose earlier end is a pivot of `node`.
    fn add_chain(&mut self, plan: &Plan, chain: Killed, node: &Node) {
        let p = node.pivots.len();
        let mut add = |from: usize, to: usize, rate: f64| {
            let half = |place: usize| if place < p { (0, place) } else { (1, place - p) };
            let ((down, from), (across, to)) = (half(from), half(to));
            self.0[down][across][(from, to)] += rate.into();
        };
        for (place, position) in node.pivots.clone().enumerate() {
            let state = plan.order[position] as usize;
            let later = |(other, rate): (usize, f64)| {
                let at = plan.positions[other];
                (at as usize > position).then(|| (other, node.place(at), rate))
            };
            add(place, p + node.boundary.len(), chain.killing[state]);
            if chain.frozen != Some(state) {
                plan.rows
                    .row(state)
                    .entries()
                    .filter_map(later)
                    .for_each(|(_, to, rate)| add(place, to, rate));
            }
            for (source, from, rate) in plan.inflows.of(state).filter_map(later) {
                if chain.frozen != Some(source) {
                    add(from, place, rate);
                }
            }
        }
    }

    fn add_child(&mut self, mut places: Vec<usize>, rates: &Array2<T>) {
        let (p, b) = (self.0[0][0].nrows(), self.0[1][0].nrows());
        let pivots = places.partition_point(|&place| place < p);
        places[pivots..].iter_mut().for_each(|place| *place -= p);
        places.push(b);
        let rates = rates.as_slice().unwrap_or_default().chunks(places.len());
        for (index, rates) in rates.enumerate() {
            let spans = [0..pivots, pivots..places.len()];
            for (block, span) in self.0[usize::from(index >= pivots)].iter_mut().zip(spans) {
                let row = block.row_mut(places[index]).into_slice().unwrap_or_default();
                for (&place, &rate) in places[span.clone()].iter().zip(&rates[span]) {
                    row[place] += rate;
                }
            }
        }
    }
}

impl<T: Number> Front<T> {
    /// Passes the right-hand side of the subtree up, and returns what reaches the boundary.
    fn gather(&self, node: &Node, side: Side, values: &mut [T]) -> Vec<T> {
        let (below, own) = values.split_at_mut(node.pivots.start - node.first);
        let mut boundary = vec![T::ZERO; node.boundary.len()];
        let passed = self.in_children(node, below, |front, child, values| {
            node.places_of(child).into_iter().zip(front.gather(child, side, values))
        });
        for (place, value) in passed.into_iter().flatten().flatten() {
            match place.checked_sub(own.len()) {
                None => own[place] += value,
                Some(place) => boundary[place] += value,
            }
        }
        match side {
            Side::Left => apply(self.onward(), side, own, &mut boundary),
            Side::Right => {
                self.apply_times(side, own);
                apply(self.entries.view(), side, own, &mut boundary);
            }
        }
        boundary
    }

    /// Finds the values of the subtree from those of its boundary.
    fn spread(&self, node: &Node, side: Side, values: &mut [T], boundary: &[T]) {
        let (below, own) = values.split_at_mut(node.pivots.start - node.first);
        match side {
            Side::Left => {
                apply(self.entries.view(), side, boundary, own);
                self.apply_times(side, own);
            }
            Side::Right => apply(self.onward(), side, boundary, own),
        }
        let value =
            |place: usize| own.get(place).copied().unwrap_or_else(|| boundary[place - own.len()]);
        self.in_children(node, below, |front, child, values| {
            let boundary: Vec<T> = node.places_of(child).into_iter().map(value).collect();
            front.spread(child, side, values, &boundary);
        });
    }

    fn in_children<R: Send>(
        &self,
        node: &Node,
        values: &mut [T],
        visit: impl Fn(&Self, &Node, &mut [T]) -> R + Sync,
    ) -> Option<[R; 2]> {
        let ([a, b], [left, right]) = (self.children.as_deref()?, node.children.as_deref()?);
        let (first, second) = values.split_at_mut(left.subtree_size());
        Some(join(node.subtree_size(), || visit(a, left, first), || visit(b, right, second)).into())
    }

    fn onward(&self) -> ArrayView2<'_, T> {
        self.arrivals.slice(s![.., ..-1])
    }

    fn apply_times(&self, side: Side, own: &mut [T]) {
        let known = own.to_vec();
        own.fill(T::ZERO);
        apply(self.times.view(), side, &known, own);
    }
}

/// sums += x·block or block·x.
fn apply<T: Number>(block: ArrayView2<T>, side: Side, x: &[T], sums: &mut [T]) {
    let rows = block.rows().into_iter().map(|row| row.to_slice().unwrap_or_default());
    match side {
        Side::Left => {
            for (row, &x) in rows.zip(x).filter(|&(_, &x)| x != T::ZERO) {
                sums.iter_mut().zip(row).for_each(|(sum, &entry)| *sum += x * entry);
            }
        }
        Side::Right => {
            for (row, sum) in rows.zip(sums) {
                *sum += row.iter().zip(x).fold(T::ZERO, |sum, (&entry, &x)| sum + entry * x);
            }
        }
    }
}
