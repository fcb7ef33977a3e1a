//! How long a queue of at most n customers takes to empty again. The mean return time stays bounded
//! if service is faster than arrival, is n + 1 if they are equal, and otherwise grows exponentially.

use ergodic::{Result, models::Queue, stationary};

fn main() -> Result<()> {
    println!("{:>6} {:>14} {:>14} {:>14}", "n", "up < down", "up = down", "up > down");
    for n in [10, 100, 1000] {
        print!("{n:>6}");
        for up in [0.3, 0.4, 0.5] {
            let pi = stationary(&Queue::new(n, up, 0.4)?).entrywise().solve()?;
            print!(" {:>14.6e}", pi.return_time(0));
        }
        println!();
    }
    Ok(())
}
