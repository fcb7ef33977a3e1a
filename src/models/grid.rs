//! States that are lists of small numbers, numbered in dictionary order.

use crate::chain::{Chain, StateNames};

/// The number of values that each coordinate takes. None is 0.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Grid(pub Vec<usize>);

impl Grid {
    pub fn states(&self) -> f64 {
        self.0.iter().map(|&side| side as f64).product()
    }

    /// How much one step along each axis adds to a state's number, in a grid that can be stored.
    pub fn strides(&self) -> Vec<usize> {
        (1..=self.0.len()).map(|axis| self.0[axis..].iter().product()).collect()
    }

    /// Writes the coordinates of `state`, and says whether the grid has such a state.
    #[inline]
    pub fn locate(&self, mut state: usize, coordinates: &mut [usize]) -> bool {
        for (coordinate, side) in coordinates.iter_mut().zip(&self.0).rev() {
            (state, *coordinate) = (state / side, state % side);
        }
        state == 0
    }

    pub fn coordinates(&self, state: usize) -> Option<Vec<usize>> {
        let mut coordinates = vec![0; self.0.len()];
        self.locate(state, &mut coordinates).then_some(coordinates)
    }

    pub fn number(&self, coordinates: &[usize]) -> Option<usize> {
        let mut axes =
            (coordinates.len() == self.0.len()).then(|| coordinates.iter().zip(&self.0))?;
        axes.try_fold(0usize, |state, (&coordinate, &side)| {
            state.checked_mul(side)?.checked_add(coordinate).filter(|_| coordinate < side)
        })
    }

    /// Names the states by their coordinates, if that says more than their numbers.
    pub fn label(&self, chain: Chain) -> Chain {
        if self.0.len() > 1 { chain.named(self.clone()) } else { chain }
    }
}

impl StateNames for Grid {
    fn name(&self, state: usize) -> String {
        spell(&self.coordinates(state).unwrap_or_default())
    }

    fn state(&self, name: &str) -> Option<usize> {
        self.number(&read(name)?)
    }
}

/// "2:0:1". With no comma or space, a name can stand in a list, a CSV file or a shell.
pub(super) fn spell(numbers: &[usize]) -> String {
    numbers.iter().map(usize::to_string).collect::<Vec<_>>().join(":")
}

pub(super) fn read(name: &str) -> Option<Vec<usize>> {
    name.split(':').map(|number| number.parse().ok()).collect()
}
