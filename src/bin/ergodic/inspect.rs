//! `ergodic inspect`.

use std::path::PathBuf;

use clap::Args;
use ergodic::{Cancel, Result, stationary, structure};
use serde_json::json;

use crate::{
    input::ChainArgs,
    reply::{Reply, digits},
    states,
};

#[derive(Args)]
pub struct Inspect {
    /// Also give the long-run flow between the states listed in FILE and the rest, both ways
    #[arg(long, value_name = "FILE")]
    cut: Option<PathBuf>,
    #[command(flatten)]
    chain: ChainArgs,
}

impl Inspect {
    pub fn run(self, cancel: &Cancel) -> Result<Reply> {
        let (chain, mut reply) = self.chain.load()?;
        let found = reply.timed(|| structure(&chain))?;
        let facts = [
            ("classes", json!(found.classes())),
            ("closed_classes", json!(found.closed_classes().len())),
            ("irreducible", json!(found.is_irreducible())),
            ("period", json!(found.period())),
            ("reversible", json!(found.is_reversible())),
            ("doubly_stochastic", json!(found.is_doubly_stochastic())),
        ];
        let mut rows = Vec::new();
        for (key, value) in facts {
            let answer = value.as_bool().map(|yes| if yes { "yes" } else { "no" }.into());
            if !value.is_null() {
                rows.push(vec![key.replace('_', " "), answer.unwrap_or(value.to_string())]);
            }
            reply.set(key, value);
        }
        reply.table(&rows);
        let obstacle = found.obstacle().map(|obstacle| obstacle.to_string());
        reply.say(match &obstacle {
            None => "The fundamental theorem applies: there is one π, and every start reaches it."
                .into(),
            Some(obstacle) => format!("The fundamental theorem does not apply: {obstacle}."),
        });
        reply.set("fundamental_theorem", json!(obstacle.is_none()));
        reply.set("obstacle", json!(obstacle));
        if let Some(path) = &self.cut {
            let set = states::listed(path, &chain)?;
            // A cut is often the narrowest pass, where π is far below the tolerance.
            let query = stationary(&chain).entrywise().cancel_on(cancel);
            let flow = reply.timed(|| query.solve()?.flow_across(&chain, &set))?;
            let (outward, inward) = (digits(flow.outward), digits(flow.inward));
            reply.say(format!(
                "The flow across the cut is {outward} out of the set and {inward} into it."
            ));
            reply.set("cut", json!({"outward": flow.outward, "inward": flow.inward}));
        }
        Ok(reply)
    }
}
