//! Costs that are held to a budget, which then takes the place of the vendor's time.

use std::process::Command;
use std::time::Instant;

use approx::{abs_diff_eq, relative_eq};
use wavelin::__private::timing::{self, CsrArrays, DotInput, GemmInput, GemmShape, Measured, SetupInput, SolveInput};
use wavelin::{Activation, Device, Element, F8E4M3, Gemm, MatLayout, Scale, Triangle, Triangular, f16};

use crate::Outcome;
use crate::cases::{Bench, Timing, Timings, worst};

fn against(bench: &Bench, label: &str, mut measure: impl FnMut(&Device) -> Outcome<(f64, f64)>) -> Outcome<Timings> {
    let timing = |device: &Device| {
        let (ours, budget) = measure(device)?;
        eprintln!("  {label} on {}: {:.4} ms of {:.4}", device.info().backend, ours * 1e3, budget * 1e3);
        Ok(Timing { ours, peer: Some(budget) })
    };
    bench.devices.iter().map(timing).collect()
}

/// The host's time in each of many calls, with its share of submitting them and none of the waiting.
fn enqueueing(device: &Device, mut call: impl FnMut() -> wavelin::Result<()>) -> Outcome<(f64, f64)> {
    const CALLS: u32 = 500;
    let mut burst = || -> Outcome<f64> {
        let start = Instant::now();
        (0..CALLS).try_for_each(|_| call())?;
        device.queue().flush()?;
        let seconds = start.elapsed().as_secs_f64() / f64::from(CALLS);
        Ok(device.queue().finish().wait().map(|()| seconds)?)
    };
    let mut times = (0..21).map(|_| burst()).collect::<Outcome<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    Ok((times[times.len() / 2], 15e-6))
}

pub fn host_time(bench: &Bench) -> Outcome<Timings> {
    let square = MatLayout::row_major(32, 32);
    let gemm = against(bench, "gemm", |device| {
        let q = device.queue();
        let (a, mut d) = (q.full(1024, 1.0f32)?, q.zeros::<f32>(1024)?);
        enqueueing(device, || Gemm::new(a.view(square)?, a.view(square)?).run(q, d.view_mut(square)?))
    });
    let dot = against(bench, "dot", |device| {
        let q = device.queue();
        let (x, y, mut out) = (q.full(1024, 1.0f32)?, q.full(1024, 2.0f32)?, q.zeros(1)?);
        enqueueing(device, || q.dot(&x, &y, &mut out))
    });
    let solve = against(bench, "trsv", |device| {
        let q = device.queue();
        let plan = Triangular::new(&timing::laplacian(&[4, 4])?.upload(q)?, Triangle::Lower).analyze(q).wait()?;
        let (b, mut x) = (q.full(16, 1.0f32)?, q.zeros(16)?);
        enqueueing(device, || plan.solve(q, 1.0, &b, &mut x))
    });
    worst([gemm, dot, solve])
}

/// Prints the seconds from a device's first product being called to its being done.
pub fn first_call(device: &Device, in_halves: bool) -> Outcome {
    fn timed<T: Element>(device: &Device, one: T) -> Outcome<f64> {
        let (q, square) = (device.queue(), MatLayout::row_major(2048, 2048));
        let (a, mut d) = (q.upload(&[one].repeat(1 << 22))?, q.zeros::<T>(1 << 22)?);
        q.finish().wait()?;
        let start = Instant::now();
        Gemm::new(a.view(square)?, a.view(square)?.t()).run(q, d.view_mut(square)?)?;
        Ok(q.finish().wait().map(|()| start.elapsed().as_secs_f64())?)
    }
    println!("{}", if in_halves { timed(device, f16::ONE) } else { timed(device, 1.0f32) }?);
    Ok(())
}

/// Each in a process of its own, with the drivers' own caches off.
pub fn first_calls(bench: &Bench, cached: bool) -> Outcome<Timings> {
    worst(["f32", "f16"].map(|ty| {
        against(bench, ty, |device| {
            let (cache, mut child) = (tempfile::tempdir()?, Command::new(std::env::current_exe()?));
            child.args(["--first-call", ty, "--device", &device.info().selector.to_string()]);
            child
                .env("WAVELIN_CACHE_DIR", cache.path())
                .env("CUDA_CACHE_DISABLE", "1")
                .env("__GL_SHADER_DISK_CACHE", "0");
            let mut run = || -> Outcome<f64> { Ok(String::from_utf8(child.output()?.stdout)?.trim().parse()?) };
            let cold = run()?;
            Ok(if cached { (run()?, 0.2) } else { (cold, 1.5) })
        })
    }))
}

pub fn fused_epilogue(bench: &Bench) -> Outcome<Timings> {
    worst([fused::<f32>(bench), fused::<f16>(bench), fused::<F8E4M3>(bench)])
}

/// Scales for each row and column, a bias, GELU and amax, which are checked against the plain product.
fn fused<T: Element<Compute = f32>>(bench: &Bench) -> Outcome<Timings> {
    const N: u64 = 4096;
    let input = GemmInput::<T, f16>::new(GemmShape { trans_b: true, ..GemmShape::new(N, N, N) }, &bench.devices[0])?;
    let factors: Vec<_> = (0..N).map(|i| 0.125 + (i % 7) as f32 / 32.0).collect();
    against(bench, T::TYPE.name(), |device| {
        let (q, layout) = (device.queue(), input.d.matrices());
        let (mut sets, vector, mut amax) = (input.upload(device)?, q.upload(&factors)?, q.zeros(1)?);
        let (count, (a, b, d)) = (sets.len(), &mut sets[0]);
        input.gemm(a, b)?.run(q, d.view_mut(layout)?)?;
        let sums = q.read(&*d).wait()?;
        let uses_matrix_cores = input.gemm(a, b)?.algorithms(device, d.view_mut(layout)?)?[0].uses_matrix_cores();
        input.judge(sums.clone(), uses_matrix_cores)?;
        let mut call = |i: usize, is_fused: bool| {
            let (a, b, d) = &mut sets[i % count];
            if !is_fused {
                return input.gemm(a, b)?.run(q, d.view_mut(layout)?);
            }
            let scaled =
                input.gemm(a, b)?.scale_a(Scale::per_row(&vector)).scale_b(Scale::per_col(&vector)).scale_d(0.5);
            scaled.bias_per_col(&vector).activation(Activation::Gelu).amax(&mut amax).run(q, d.view_mut(layout)?)
        };
        // A card under this load slows as it warms, so the two take turns, and the median pair counts.
        let mut time = |is_fused| timing::time(bench.duration / 3, |i| call(i, is_fused), || q.finish().wait());
        let mut pairs = (0..5).map(|_| Ok([time(false)?, time(true)?])).collect::<Outcome<Vec<_>>>()?;
        pairs.sort_by(|x, y| (x[1] / x[0]).total_cmp(&(y[1] / y[0])));
        let [plain, ours] = pairs[2];
        let is_right = |(i, (sum, got)): (usize, (&f16, &f16))| {
            let (row, col) = (factors[i / N as usize], factors[i % N as usize]);
            let x = row * col * sum.to_f32() + col;
            let wanted = x / 4.0 * (1.0 + (0.797_884_6 * (x + 0.044715 * x.powi(3))).tanh());
            abs_diff_eq!(got.to_f32(), wanted, epsilon = (x.abs() + 1.0) / 1024.0)
        };
        let d = q.read(&sets[0].2).wait()?;
        if !sums.iter().zip(&d).enumerate().all(is_right) {
            return Err("the fused product is wrong".into());
        }
        // amax is taken before `scale_d` and before the rounding to f16.
        let (got, wanted) = (q.read(&amax).wait()?[0], 2.0 * d.iter().map(|d| d.to_f32().abs()).fold(0.0, f32::max));
        if !relative_eq!(got, wanted, max_relative = 1.0 / 1024.0) {
            return Err(format!("the fused product's amax is {got} but should be {wanted}").into());
        }
        Ok((ours, 1.15 * plain))
    })
}

fn seconds(measured: Measured) -> Outcome<f64> {
    Ok(measured??.seconds)
}

/// Ten times the flops, the length and the rows. "About ten times" the time is taken as eleven.
pub fn tenfold(bench: &Bench) -> Outcome<Timings> {
    let (first, duration) = (&bench.devices[0], bench.duration);
    let scaled = |label, measure: &dyn Fn(&Device, usize) -> Measured| {
        against(bench, label, |device| Ok((seconds(measure(device, 1))?, 11.0 * seconds(measure(device, 0))?)))
    };
    let gemms = [
        GemmInput::<f32>::new(GemmShape::new(2048, 2048, 2048), first)?,
        GemmInput::new(GemmShape::new(4096, 5120, 4096), first)?,
    ];
    let dots = [DotInput::<f32>::new(1 << 23, 1, first)?, DotInput::new(10 << 23, 1, first)?];
    let grid = |depth| SolveInput::new(timing::laplacian::<f32>(&[100, 100, depth])?, 1);
    let grids = [grid(50)?, grid(500)?];
    worst([
        scaled("gemm", &|device, i| gemms[i].measure(device, duration)),
        scaled("dot", &|device, i| dots[i].measure(device, duration)),
        scaled("trsv", &|device, i| grids[i].measure(device, duration)),
    ])
}

/// As `tenfold`, for all that is done to a new sparse matrix.
pub fn tenfold_sparse(bench: &Bench) -> Outcome<Timings> {
    let scaled = |label, matrices: [CsrArrays; 2]| {
        let inputs = matrices.map(SetupInput::new);
        against(bench, label, |device| {
            let [small, large] = inputs.each_ref().map(|it| seconds(it.measure_everything(device, bench.duration / 2)));
            let (small, large) = (small?, large?);
            eprintln!("  {label} on {}: {:.1} times as long", device.info().backend, large / small);
            Ok((large, 11.0 * small))
        })
    };
    worst([
        scaled("grid", [20, 200].map(|depth| CsrArrays::grid(&[100, 100, depth]))),
        scaled("dense row and column", [20_000, 200_000].map(CsrArrays::cross)),
    ])
}
