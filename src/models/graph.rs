//! The walk on an undirected graph.
//!
//! An edge carries the same flow each way when π is proportional to degree.

use super::{Size, is_weight};
use crate::{
    chain::{Chain, Entries, Matrix},
    error::{Result, refuse},
    precise,
};

/// The walk that leaves a vertex along one of its edges, chosen in proportion to weight.
///
/// An edge goes both ways, repeats add, and a loop counts once. The period is 2 if the graph is
/// bipartite. For a directed graph, see [`Chain::from_weights`].
///
/// ```
/// let path = ergodic::models::GraphWalk::new(3, [(0, 1), (1, 2)])?;
/// assert_eq!(path.exact_pi()?, [0.25, 0.5, 0.25]);
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct GraphWalk {
    edges: Matrix,
    degrees: Vec<f64>,
}

impl GraphWalk {
    /// A graph whose edges all weigh 1.
    pub fn new(vertices: usize, edges: impl IntoIterator<Item = (usize, usize)>) -> Result<Self> {
        Self::weighted(vertices, edges.into_iter().map(|(a, b)| (a, b, 1.0)))
    }

    /// A graph from (end, end, weight).
    pub fn weighted(
        vertices: usize,
        edges: impl IntoIterator<Item = (usize, usize, f64)>,
    ) -> Result<Self> {
        let mut fault = None;
        let edges = edges.into_iter().map(|(a, b, weight)| {
            fault = fault.or((!is_weight(weight)).then_some((a, b, weight)));
            (a.min(b), a.max(b), weight)
        });
        let one_way = Matrix::from_triplets(vertices, edges)?;
        if let Some((a, b, weight)) = fault {
            refuse!("the edge ({a}, {b}) weighs {weight}; give a finite weight, 0 or above");
        }
        let edges = one_way.undirected()?;
        let degrees: Vec<_> =
            edges.rows().iter().map(|row| precise::sum(row.values.iter().copied())).collect();
        if let Some(vertex) = degrees.iter().position(|&degree| degree == 0.0) {
            refuse!("vertex {vertex} has no edges; give it a loop, or declare fewer vertices");
        }
        if let Some(vertex) = degrees.iter().position(|degree| !degree.is_finite()) {
            refuse!("the weights at vertex {vertex} overflow when added; scale all weights down");
        }
        Ok(Self { edges, degrees })
    }

    /// The size of the chain.
    pub fn size(&self) -> Size {
        Size { states: self.degrees.len() as f64, transitions: self.edges.csr().nnz() as f64 }
    }

    /// Builds the chain.
    pub fn chain(&self) -> Result<Chain> {
        self.size().require()?;
        Chain::new(self.edges.clone(), Entries::Weights)
    }

    /// π ∝ the total weight at each vertex. It is the only π if the graph is connected.
    pub fn exact_pi(&self) -> Result<Vec<f64>> {
        let largest = self.degrees.iter().copied().fold(0.0, f64::max);
        self.size().distribution(|vertex| self.degrees[vertex] / largest)
    }
}
