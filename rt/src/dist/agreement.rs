//! What ranks on unequal machines settle before the program starts.

use super::network::Network;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::hint::black_box;
use std::time::{Duration, Instant};

const SPEEDS: &str = "FARRO_RANK_SPEEDS";
/// Long enough to span several of the scheduler's slices.
const MEASURED_FOR: Duration = Duration::from_millis(40);

/// Whether the C library gives the same bits everywhere. If not, ranks could take different branches.
pub fn computes_alike(network: &Network) -> bool {
    let mut hasher = DefaultHasher::new();
    for x in (1..500).map(|at| black_box(f64::from(at) / 37.0)) {
        [x.exp(), x.ln(), x.sin(), x.cos(), x.tan(), x.tanh(), x.atan(), x.powf(0.3)]
            .map(f64::to_bits)
            .hash(&mut hasher);
    }
    let all = network.gather(&[hasher.finish()]);
    all.iter().all(|hash| *hash == all[0])
}

fn measured_speed(threads: i64) -> f64 {
    let (start, mut rounds) = (Instant::now(), 0.0);
    while start.elapsed() < MEASURED_FOR {
        black_box((0..2000).fold(1.0, |x: f64, _| black_box(x * 0.999 + 0.001)));
        rounds += 1.0;
    }
    rounds * threads as f64
}

/// By rank, with a mean of one. They are equal unless the leader's environment says otherwise, since blocks that follow
/// a measurement would group sums differently on each run.
pub fn speeds(network: &Network, threads: i64) -> Result<Vec<f64>, String> {
    let setting = std::env::var(SPEEDS).unwrap_or_default();
    let is_measured = network.gather(&[u8::from(setting == "measure")])[0] != 0;
    let speeds = if is_measured {
        network.gather(&[measured_speed(threads)])
    } else {
        let listed: Vec<f64> = setting.split(',').map(|speed| speed.trim().parse().unwrap_or(0.0)).collect();
        let is_listed = listed.len() == network.ranks && !setting.is_empty();
        let own = if is_listed { listed } else { vec![f64::from(setting.is_empty()); network.ranks] };
        let mut bytes: Vec<u8> = own.into_iter().flat_map(f64::to_ne_bytes).collect();
        network.broadcast(0, &mut bytes);
        bytes.as_chunks().0.iter().copied().map(f64::from_ne_bytes).collect()
    };
    let mean = speeds.iter().sum::<f64>() / network.ranks as f64;
    match speeds.iter().all(|speed| speed.is_normal() && *speed > 0.0) {
        true => Ok(speeds.into_iter().map(|speed| speed / mean).collect()),
        false => Err(format!("{SPEEDS} must be `measure`, or {} positive numbers with commas between", network.ranks)),
    }
}
