//! One step, x ← xP, on five kinds of matrix. `step_peers.py` runs this beside other libraries.
//!
//! With `STEP_MATRICES` set to a folder, NAME.npz is read from it, or built and saved there, so that
//! every library steps the same matrix.

#[allow(dead_code)]
#[path = "../tests/common/families.rs"]
mod families;

use std::{
    cell::LazyCell,
    path::Path,
    time::{Duration, Instant},
};

use criterion::{Criterion, SamplingMode, criterion_group, criterion_main};
use ergodic::{Chain, Device, Result, Start, Stepper, io, models::TopToRandom};

/// Each name, with its states or cards.
const MATRICES: [(&str, usize); 6] = [
    ("queue", 10_000_000),
    ("ring3", 4_000_000),
    ("graph", 2_000_000),
    ("expander", 3_000_000),
    ("shuffle10", 10),
    ("shuffle11", 11),
];

fn matrix(name: &str, size: usize) -> Result<Chain> {
    let folder = std::env::var_os("STEP_MATRICES");
    let saved = folder.map(|folder| Path::new(&folder).join(format!("{name}.npz")));
    if let Some(path) = saved.as_ref().filter(|path| path.exists()) {
        return Chain::from_matrix(io::read_matrix(path)?);
    }
    let chain = match name.starts_with("shuffle") {
        true => TopToRandom::new(size)?.chain()?,
        false => families::family(name, size, 1).0,
    };
    saved.iter().try_for_each(|path| io::write_chain(path, &chain))?;
    Ok(chain)
}

fn step(criterion: &mut Criterion) {
    let gpu = Device::gpu().ok().filter(|gpu| !gpu.is_software());
    let devices = [("sprs", Some(Device::sprs())), ("cpu", Some(Device::cpu())), ("gpu", gpu)];
    for (name, size) in MATRICES {
        // Lazy, so that a filtered run builds only what it times.
        let chain = LazyCell::new(|| matrix(name, size).unwrap());
        let mut group = criterion.benchmark_group(name);
        group.sample_size(10).sampling_mode(SamplingMode::Flat);
        group.warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(1));
        for (label, device) in &devices {
            let Some(device) = device.as_ref().filter(|_| size != 11 || *label == "gpu") else {
                continue;
            };
            let mut stepper = None;
            group.bench_function(*label, |bencher| {
                let stepper = stepper
                    .get_or_insert_with(|| Stepper::new(&chain, device, Start::Uniform).unwrap());
                bencher.iter_custom(|steps| {
                    let began = Instant::now();
                    stepper.advance(steps).unwrap();
                    began.elapsed()
                });
            });
        }
    }
}

criterion_group!(benches, step);
criterion_main!(benches);
