//! PageRank by power iteration, with every vector on the device and one number read back for each ten steps.

use approx::assert_abs_diff_eq;
use wavelin::{Device, HostCsr, IndexBase};

const DAMPING: f32 = 0.85;

fn main() -> wavelin::Result<()> {
    // Each page links to the next, and to page 0.
    let n = 1000u64;
    let (from, to): (Vec<u64>, Vec<u64>) = (0..n).flat_map(|page| [(page, (page + 1) % n), (page, 0)]).unzip();
    let links = HostCsr::from_triplets((n, n), &to, &from, &vec![0.5f32; from.len()], IndexBase::Zero)?;

    let device = Device::open().wait()?;
    let q = device.queue();
    let links = links.upload(q)?;
    let (mut rank, mut before, mut change) = (q.full(n, 1.0 / n as f32)?, q.zeros(n)?, q.zeros(1)?);
    for round in 1..=20 {
        for _ in 0..10 {
            q.copy(&rank, &mut before)?;
            q.fill(&mut rank, (1.0 - DAMPING) / n as f32)?;
            q.spmv(DAMPING, &links, &before, 1.0, &mut rank)?;
        }
        q.axpby(1.0, &rank, -1.0, &mut before)?;
        q.amax(&before, &mut change)?;
        if q.read(&change).wait()?[0] < 1e-7 {
            println!("Settled within {} steps on {}", 10 * round, q.info());
            break;
        }
    }

    q.scale(100.0, &mut rank)?;
    let percent = q.read(&rank).wait()?;
    println!("Page 0 has {:.2}%", percent[0]);
    assert_abs_diff_eq!(percent.iter().sum::<f32>(), 100.0, epsilon = 0.01);
    assert_abs_diff_eq!(percent[1], 0.015 + DAMPING / 2.0 * percent[0], epsilon = 1e-3);
    Ok(())
}
