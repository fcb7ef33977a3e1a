//! The models that can be written as text.

use super::{
    AdjacentTranspositions, BirthDeath, Hypercube, Queue, Riffle, Shuffle, Spec, Tandem,
    TopToRandom, Torus, Transpositions, spec::Values,
};
use crate::error::{Result, refuse};

/// One model of the [`CATALOGUE`].
#[derive(Clone, Copy, Debug)]
pub struct Listing {
    /// What comes before the colon.
    pub name: &'static str,
    /// The parameters, all of which must be given.
    pub parameters: &'static [&'static str],
    /// What the model is, in one line.
    pub description: &'static str,
    /// A whole spec that builds quickly.
    pub example: &'static str,
    pub(super) read: fn(&Values) -> Result<Spec>,
}

/// The spec of any model. Their methods are inherent, so that users need import no trait.
macro_rules! spec {
    ($model:expr) => {{
        let model = $model?;
        Ok(Spec { size: model.size(), model: Box::new(model) })
    }};
}

/// Every model that [`Spec::parse`] knows.
///
/// ```
/// for model in ergodic::models::CATALOGUE {
///     println!("{:<56} {}", model.example, model.description);
/// }
/// ```
pub const CATALOGUE: &[Listing] = &[
    Listing {
        name: "queue",
        parameters: &["n", "up", "down"],
        description: "A queue of 0 to n customers that gains or loses at most one a step",
        example: "queue:n=1e6,up=0.3,down=0.4",
        read: |v| spec!(Queue::new(v.whole("n")?, v.real("up")?, v.real("down")?)),
    },
    Listing {
        name: "mmck",
        parameters: &["arrival", "service", "servers", "capacity"],
        description: "The M/M/c/K queue, in continuous time",
        example: "mmck:arrival=9,service=1,servers=10,capacity=500",
        read: |v| {
            let (servers, capacity) = (v.whole("servers")?, v.whole("capacity")?);
            spec!(BirthDeath::mmck(v.real("arrival")?, v.real("service")?, servers, capacity))
        },
    },
    Listing {
        name: "tandem",
        parameters: &["arrival", "service", "capacity"],
        description: "Queues in series with blocking, one for each service rate, in continuous time",
        example: "tandem:arrival=1,service=1.5:1.2,capacity=100",
        read: |v| {
            let capacity = v.whole("capacity")?;
            let stations = v.reals("service")?.into_iter().map(|service| (service, capacity));
            spec!(Tandem::new(v.real("arrival")?, &stations.collect::<Vec<_>>()))
        },
    },
    Listing {
        name: "top-to-random",
        parameters: &["cards"],
        description: "The top card goes to a random place in the deck",
        example: "top-to-random:cards=8",
        read: |v| spec!(TopToRandom::new(v.whole("cards")?).map(Shuffle::from)),
    },
    Listing {
        name: "transpositions",
        parameters: &["cards"],
        description: "The cards at two independent random places are swapped",
        example: "transpositions:cards=7",
        read: |v| spec!(Transpositions::new(v.whole("cards")?).map(Shuffle::from)),
    },
    Listing {
        name: "adjacent-transpositions",
        parameters: &["cards"],
        description: "A random card is swapped with the one above it, if there is one",
        example: "adjacent-transpositions:cards=7",
        read: |v| spec!(AdjacentTranspositions::new(v.whole("cards")?).map(Shuffle::from)),
    },
    Listing {
        name: "riffle",
        parameters: &["cards"],
        description: "The Gilbert-Shannon-Reeds riffle shuffle",
        example: "riffle:cards=7",
        read: |v| spec!(Riffle::new(v.whole("cards")?).map(Shuffle::from)),
    },
    Listing {
        name: "cycle",
        parameters: &["n"],
        description: "The simple walk on a ring of n states; period 2 if n is even",
        example: "cycle:n=101",
        read: |v| spec!(Torus::cycle(v.whole("n")?)),
    },
    Listing {
        name: "torus",
        parameters: &["side", "dimensions"],
        description: "The simple walk on a grid that wraps round; period 2 if the side is even",
        example: "torus:side=31,dimensions=2",
        read: |v| match v.whole("dimensions")? {
            dimensions @ 1..=1000 => spec!(Torus::new(&vec![v.whole("side")?; dimensions])),
            dimensions => refuse!("dimensions is {dimensions}; give 1 to 1000"),
        },
    },
    Listing {
        name: "hypercube",
        parameters: &["bits"],
        description: "One random bit is flipped; period 2",
        example: "hypercube:bits=16",
        read: |v| spec!(Hypercube::new(v.whole("bits")?)),
    },
];
