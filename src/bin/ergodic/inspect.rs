//! `ergodic inspect`.

use clap::Args;
use ergodic::{Result, structure};
use serde_json::json;

use crate::{input::ChainArgs, reply::Reply};

#[derive(Args)]
pub struct Inspect {
    #[command(flatten)]
    chain: ChainArgs,
}

impl Inspect {
    pub fn run(self) -> Result<Reply> {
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
        Ok(reply)
    }
}
