//! Which orders of a deck a set of moves can reach, by Schreier and Sims's method as Knuth gives it.

type Order = Vec<usize>;

/// Whether the moves reach every order.
pub(super) fn reaches_all<'a>(cards: usize, moves: impl Iterator<Item = &'a Order>) -> bool {
    let level = |place| {
        let mut carriers = vec![None; cards];
        carriers[place] = Some(Vec::from_iter(0..cards));
        Level { generators: Vec::new(), carriers }
    };
    let mut group = Group((0..cards).map(level).collect());
    moves.for_each(|order| group.add(0, order.clone()));
    let is_full = |(place, level): (usize, &Level)| !level.carriers[place..].contains(&None);
    group.0.iter().enumerate().all(is_full)
}

pub(super) fn is_odd(order: &[usize]) -> bool {
    let inversions = |place: usize| order[place..].iter().filter(|&&c| c < order[place]).count();
    (0..order.len()).map(inversions).sum::<usize>() % 2 == 1
}

pub(super) fn inverse(order: &[usize]) -> Order {
    let mut inverse = vec![0; order.len()];
    order.iter().enumerate().for_each(|(place, &card)| inverse[card] = place);
    inverse
}

fn after(second: &[usize], first: &[usize]) -> Order {
    first.iter().map(|&card| second[card]).collect()
}

/// Level k is the subgroup that fixes the places before k.
struct Group(Vec<Level>);

struct Level {
    generators: Vec<Order>,
    /// For each card, a member that brings it to place k.
    carriers: Vec<Option<Order>>,
}

impl Group {
    fn add(&mut self, place: usize, order: Order) {
        let strip = |order: Order, (k, level): (usize, &Level)| {
            Some(after(&inverse(level.carriers[order[k]].as_ref()?), &order))
        };
        if self.0.iter().enumerate().skip(place).try_fold(order.clone(), strip).is_none() {
            self.0[place].generators.push(order.clone());
            for carrier in self.0[place].carriers.clone().into_iter().flatten() {
                self.visit(place, after(&order, &carrier));
            }
        }
    }

    fn visit(&mut self, place: usize, order: Order) {
        if let Some(carrier) = &self.0[place].carriers[order[place]] {
            return self.add(place + 1, after(&inverse(carrier), &order));
        }
        self.0[place].carriers[order[place]] = Some(order.clone());
        for generator in self.0[place].generators.clone() {
            self.visit(place, after(&generator, &order));
        }
    }
}
