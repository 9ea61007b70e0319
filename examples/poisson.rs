//! Solves Poisson's equation in a cube by conjugate gradients with multigrid, and checks the discretisation error.
//!
//! `cargo run --release --example poisson -- [POINTS ALONG A SIDE]`

use std::f64::consts::PI;

use approx::assert_abs_diff_eq;
use wavelin::{Amg, Device, HostCsr, IndexBase, Krylov, Selector};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let side: u64 = std::env::args().nth(1).map_or(Ok(24), |text| text.parse())?;
    let (n, h) = (side.pow(3), 1.0 / (side + 1) as f64);
    let coordinates = |point: u64| [1, side, side * side].map(|stride| (stride, point / stride % side));

    // The seven-point stencil, with zero on the boundary.
    let (mut rows, mut cols, mut values) = (Vec::new(), Vec::new(), Vec::new());
    for point in 0..n {
        let before = coordinates(point).into_iter().filter(|&(_, i)| i > 0).map(|(stride, _)| point - stride);
        let after = coordinates(point).into_iter().filter(|&(_, i)| i + 1 < side).map(|(stride, _)| point + stride);
        for col in before.chain([point]).chain(after) {
            rows.push(point);
            cols.push(col);
            values.push(if col == point { 6.0 } else { -1.0 } / (h * h));
        }
    }
    // -Δu = 3π² u for u = sin(πx) sin(πy) sin(πz).
    let u = |point| coordinates(point).iter().map(|&(_, i)| (PI * (i + 1) as f64 * h).sin()).product::<f64>();
    let f: Vec<_> = (0..n).map(|point| 3.0 * PI * PI * u(point)).collect();

    let mut device = Device::open().wait()?;
    if !device.supports::<f64>() {
        device = Device::open_with(Selector::Cpu).wait()?;
    }
    let q = device.queue();
    let a = HostCsr::from_triplets((n, n), &rows, &cols, &values, IndexBase::Zero)?.upload(q)?;
    let amg = Amg::new(q, &a).wait()?;
    let (b, mut x) = (q.upload(&f)?, q.zeros(n)?);
    let report = Krylov::cg(&a).preconditioner(&amg).rtol(1e-9).solve(q, &b, &mut x).wait()?;

    let (x, exact) = (q.read(&x).wait()?, Vec::from_iter((0..n).map(u)));
    let error = x.iter().zip(&exact).map(|(x, exact)| (x - exact).abs()).fold(0.0, f64::max);
    println!("{n} unknowns on {}: {} iterations, largest error {error:.2e}", device.info(), report.iterations);
    // The stencil's own error is about (πh)² / 12.
    assert_abs_diff_eq!(x[..], exact[..], epsilon = (PI * h).powi(2) / 10.0);
    Ok(())
}
