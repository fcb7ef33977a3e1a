//! Bayer and Diaconis's table (1992): the total variation distance after m riffles of n cards.

use ergodic::{Result, mixing, models::Riffle};

fn main() -> Result<()> {
    println!("cards {}", String::from_iter((1..=10).map(|shuffles| format!("{shuffles:>7}"))));
    for cards in [25, 32, 52, 78, 104, 208, 312] {
        let curve = mixing(&Riffle::new(cards)?).steps(10).solve()?;
        let distances = curve.total_variation()[1..].iter().map(|tv| format!("{tv:>7.3}"));
        println!("{cards:>5} {}", String::from_iter(distances));
    }
    Ok(())
}
