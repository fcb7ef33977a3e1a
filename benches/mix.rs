//! What a step of `mixing` costs beside a bare one, and a matrix-free step beside a stored one.
//!
//! Arguments pick cases by a part of their name, and `gpu` runs them on the GPU. The largest case
//! needs 8 GB.

use std::time::Instant;

use ergodic::{Device, Progress, Result, Source, evolve, mixing, models::Spec};

/// Each model, and whether its transitions are stored.
const CASES: [(&str, bool); 9] = [
    ("queue:n=1e7,up=0.4,down=0.4", true),
    ("torus:side=501,dimensions=2", true),
    ("top-to-random:cards=10", true),
    ("top-to-random:cards=10", false),
    ("top-to-random:cards=12", false),
    ("transpositions:cards=10", true),
    ("transpositions:cards=10", false),
    ("hypercube:bits=23", true),
    ("hypercube:bits=23", false),
];

/// The median seconds of a step between reports of progress, which leaves out the set-up.
fn seconds_per_step(run: impl FnOnce(&mut dyn FnMut(Progress)) -> Result<()>) -> Result<f64> {
    let mut seen = Vec::new();
    run(&mut |progress| seen.push((Instant::now(), progress.iterations)))?;
    let rate = |pair: &[(Instant, u64)]| {
        (pair[1].0 - pair[0].0).as_secs_f64() / (pair[1].1 - pair[0].1) as f64
    };
    let mut rates: Vec<_> = seen.windows(2).map(rate).collect();
    rates.sort_by(f64::total_cmp);
    Ok(rates.get(rates.len() / 2).copied().unwrap_or(f64::NAN))
}

fn main() -> Result<()> {
    let mut filters: Vec<_> =
        std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let on_gpu = filters.extract_if(.., |word| word == "gpu").count() > 0;
    let (device, work) = if on_gpu { (Device::gpu()?, 5e10) } else { (Device::cpu(), 3e9) };
    println!(
        "{device:?}\n{:<38} {:>9} {:>9} {:>6} {:>9}",
        "", "bare, ms", "mix, ms", "ratio", "ns/state"
    );
    for (model, stored) in CASES {
        let name = format!("{model} {}", if stored { "stored" } else { "free" });
        if !filters.is_empty() && !filters.iter().any(|filter| name.contains(filter)) {
            continue;
        }
        let spec = Spec::parse(model)?;
        let source = if stored { Source::from(&spec).stored() } else { Source::from(&spec) };
        let steps = ((work / spec.size().transitions) as u64).clamp(8, 19_000);
        let bare = seconds_per_step(|tell| {
            evolve(source).on(&device).steps(steps).on_progress(tell).solve().map(drop)
        })?;
        let mix = seconds_per_step(|tell| {
            mixing(source).no_lump().on(&device).steps(steps).on_progress(tell).solve().map(drop)
        })?;
        let (ratio, each) = (mix / bare, 1e9 * mix / spec.size().states);
        println!("{name:<38} {:>9.3} {:>9.3} {ratio:>6.2} {each:>9.3}", 1e3 * bare, 1e3 * mix);
    }
    Ok(())
}
