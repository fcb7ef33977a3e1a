//! The undirected graph of a chain, or of a part of it, numbered from 0.

use crate::{chain::Rows, memory, solve::Links};

pub const UNREACHED: u32 = u32::MAX;

pub struct Graph {
    starts: Vec<usize>,
    neighbours: Vec<u32>,
    /// The state of each vertex.
    pub states: Vec<u32>,
}

/// A breadth-first search.
pub struct Search {
    pub depths: Vec<u32>,
    /// The vertices reached, nearest first.
    pub order: Vec<u32>,
}

impl Graph {
    pub fn new(rows: Rows, inflows: &Links) -> Self {
        let mut graph = Self::with_capacity(rows.states(), 2 * rows.targets.len());
        for out in rows.iter() {
            let into = inflows.others[inflows.span(out.state)].iter();
            graph.neighbours.extend(out.targets.iter().filter(|&&to| to as usize != out.state));
            graph.neighbours.extend(into.filter(|from| out.targets.binary_search(from).is_err()));
            graph.starts.push(graph.neighbours.len());
            graph.states.push(out.state as u32);
        }
        graph
    }

    fn with_capacity(vertices: usize, edges: usize) -> Self {
        let mut starts = memory::with_capacity(vertices + 1);
        starts.push(0);
        let neighbours = memory::with_capacity(edges + 1);
        Self { starts, neighbours, states: memory::with_capacity(vertices) }
    }

    pub fn len(&self) -> usize {
        self.states.len()
    }

    pub fn mean_degree(&self) -> usize {
        self.neighbours.len() / self.len()
    }

    #[inline(always)]
    pub fn neighbours(&self, vertex: u32) -> &[u32] {
        &self.neighbours[self.starts[vertex as usize]..self.starts[vertex as usize + 1]]
    }

    pub fn search_from(&self, root: u32) -> Search {
        let mut search =
            Search { depths: vec![UNREACHED; self.len()], order: Vec::with_capacity(self.len()) };
        self.extend_search(&mut search, root);
        search
    }

    /// Adds the component of `root`, which has not been reached.
    pub fn extend_search(&self, search: &mut Search, root: u32) {
        let Search { depths, order } = search;
        let mut next = order.len();
        depths[root as usize] = 0;
        order.push(root);
        while let Some(&vertex) = order.get(next) {
            next += 1;
            let depth = depths[vertex as usize] + 1;
            for &other in self.neighbours(vertex) {
                if depths[other as usize] == UNREACHED {
                    depths[other as usize] = depth;
                    order.push(other);
                }
            }
        }
    }

    /// The graph on `vertices`, numbered in that order.
    pub fn part(&self, vertices: &[u32]) -> Self {
        let mut number = vec![UNREACHED; self.len()];
        vertices.iter().zip(0..).for_each(|(&vertex, new)| number[vertex as usize] = new);
        let mut part =
            Self::with_capacity(vertices.len(), (self.mean_degree() + 1) * vertices.len());
        for &vertex in vertices {
            let others = self.neighbours(vertex).iter().map(|&other| number[other as usize]);
            part.neighbours.extend(others.filter(|&other| other != UNREACHED));
            part.starts.push(part.neighbours.len());
            part.states.push(self.states[vertex as usize]);
        }
        part
    }
}
