//! The CPU backend's threads: their count changes no bit, and neither a user's rayon tasks nor a lack of threads stops it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;

use rayon::prelude::*;
use wavelin::{
    Activation, BlockFormat, Buffer, Complex32, Device, Element, Gemm, Groups, HostCsr, IndexBase, Jacobi, Krylov,
    MatLayout, Queue, Result, Selector, Storable, bf16,
};

/// Set for a run of this program that only prints digests.
const CHILD: &str = "WAVELIN_TEST_DIGESTS";

/// The entries, rows, columns and depth of a product of each kind that the backend cuts in its own way.
const SIZES: [[u64; 4]; 6] =
    [[1, 270, 300, 90], [1, 20, 30, 3000], [1, 1, 700, 900], [1, 900, 3, 700], [1, 2, 37, 9001], [900, 4, 6, 5]];

fn cpu() -> Device {
    Device::open_with(Selector::Cpu).wait().unwrap()
}

fn random<T: Storable>(q: &Queue, len: u64, of: impl Fn(f32, f32) -> T) -> Result<Buffer<T>> {
    let mut rng = fastrand::Rng::with_seed(len);
    q.upload(&Vec::from_iter((0..len).map(|_| of(rng.f32() - 0.5, rng.f32() - 0.5))))
}

fn show<T: Storable>(q: &Queue, name: &str, result: &Buffer<T>) -> Result<()> {
    let mut hasher = DefaultHasher::new();
    bytemuck::cast_slice::<T, u8>(&q.read(result).wait()?).hash(&mut hasher);
    println!("digest of {name}: {:016x}", hasher.finish());
    Ok(())
}

fn products<T: Element>(q: &Queue, of: impl Fn(f32, f32) -> T) -> Result<()> {
    for [count, m, n, k] in SIZES {
        let (a, b) = (random(q, count * m * k, &of)?, random(q, count * k * n + 1, &of)?);
        let (a, mut d) = (a.view(MatLayout::row_major(m, k).packed(count))?, q.zeros::<T::Compute>(count * m * n)?);
        for layout in [MatLayout::row_major(k, n), MatLayout::col_major(k, n)] {
            Gemm::new(a, b.view(layout.packed(count))?)
                .run(q, d.view_mut(MatLayout::row_major(m, n).packed(count))?)?;
            show(q, &format!("{count} of {m}x{n}x{k} in {}", T::TYPE), &d)?;
        }
    }
    Ok(())
}

fn layer(q: &Queue) -> Result<()> {
    let (square, all) = (MatLayout::row_major(256, 256), 256 * 256);
    let (x, bias, mut y) = (random(q, all, |x, _| x)?, random(q, 256, |x, _| x)?, q.zeros::<f32>(all)?);
    let (weights, mut amax) = (q.quantize_blocks(x.view(square)?, BlockFormat::NVFP4)?, q.zeros::<f32>(1)?);
    let gemm = Gemm::new(x.view(square)?, weights.view().t()).bias_per_col(&bias).activation(Activation::Gelu);
    gemm.amax(&mut amax).run(q, y.view_mut(square)?)?;
    show(q, "a fused product", &y)?;
    show(q, "its amax", &amax)?;
    // The first and the last group both have rows 10 to 250.
    let (ends, experts) = (q.upload(&[250, 10, 256])?, random(q, 3 * all, |x, _| x)?);
    let gemm = Gemm::new(x.view(square)?, experts.view(square.packed(3))?).grouped(Groups::by_row_ends(&ends));
    gemm.run(q, y.view_mut(square)?)?;
    show(q, "groups that overlap", &y)?;
    q.softmax_rows(x.view(square)?, y.view_mut(square)?)?;
    show(q, "softmax", &y)
}

fn vectors(q: &Queue) -> Result<()> {
    const N: u64 = 200_001;
    // Values with all their digits, so that a sum in another order differs.
    let (x, mut y) = (random(q, N, |x, _| f64::from(x) / 3.0)?, random(q, N, |_, y| f64::from(y) / 7.0)?);
    let mut result = q.zeros::<f64>(1)?;
    q.axpby(0.3, &x, 0.7, &mut y)?;
    show(q, "axpby", &y)?;
    q.dot(&x, &y, &mut result)?;
    show(q, "dot", &result)?;
    q.nrm2(&x, &mut result)?;
    show(q, "nrm2", &result)?;

    let entries = |i: u64| [(i, i, 9.0 + (i % 5) as f64), (i, (i + 1) % N, -1.0), ((i + 1) % N, i, -1.0)];
    let (rows, cols, values): (Vec<_>, Vec<_>, Vec<_>) = (0..N).flat_map(entries).collect();
    let a = HostCsr::from_triplets((N, N), &rows, &cols, &values, IndexBase::Zero)?.upload(q)?;
    Krylov::cg(&a).preconditioner(&Jacobi::new(q, &a).wait()?).rtol(1e-3).solve(q, &x, &mut y).wait()?;
    show(q, "cg", &y)
}

/// The count of the backend's threads, where the system lists them.
fn own_threads() -> Option<usize> {
    let is_own = |task: &std::fs::DirEntry| {
        std::fs::read_to_string(task.path().join("comm")).is_ok_and(|name| name.starts_with("wavelin-cpu"))
    };
    Some(std::fs::read_dir("/proc/self/task").ok()?.flatten().filter(is_own).count())
}

/// The digests of a run of this program that has the variable set, and which must start this many threads.
fn digests(variable: &str, value: &str, threads: usize) -> Vec<String> {
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", "any_count_of_threads_gives_the_same_bits", "--nocapture", "--test-threads=1"]);
    let output = child.env(CHILD, threads.to_string()).env(variable, value).output().unwrap();
    assert!(output.status.success(), "with {variable}={value}: {}", String::from_utf8_lossy(&output.stderr));
    let lines = String::from_utf8(output.stdout).unwrap();
    lines.lines().filter_map(|line| Some(line.split_once("digest of ")?.1.to_owned())).collect()
}

#[test]
fn any_count_of_threads_gives_the_same_bits() -> Result<()> {
    if let Ok(threads) = std::env::var(CHILD) {
        let device = cpu();
        products(device.queue(), |x, _| x)?;
        products(device.queue(), |x, _| bf16::from_f32(x))?;
        products(device.queue(), Complex32::new)?;
        layer(device.queue())?;
        vectors(device.queue())?;
        own_threads().inspect(|found| assert_eq!(found.to_string(), threads));
        return Ok(());
    }
    let wanted = digests("RAYON_NUM_THREADS", "1", 1);
    assert_eq!(wanted.len(), 44);
    assert_eq!(digests("RAYON_NUM_THREADS", "2", 2), wanted);
    assert_eq!(digests("RAYON_NUM_THREADS", "5", 5), wanted);
    // No thread can have such a stack.
    assert_eq!(digests("RUST_MIN_STACK", &(usize::MAX / 4 + 1).to_string(), 0), wanted);
    Ok(())
}

#[test]
fn the_tasks_of_a_product_add_every_term_once() -> Result<()> {
    let device = cpu();
    let (q, small) = (device.queue(), |x: f32, _| (8.0 * x).round());
    for ([count, m, n, k], layouts) in SIZES.into_iter().flat_map(|sizes| (0..4).map(move |layouts| (sizes, layouts))) {
        let (a, b) = (random(q, count * m * k, small)?, random(q, count * k * n + 1, small)?);
        let layout = |bit: u8, rows, cols| match layouts & bit {
            0 => (MatLayout::row_major(rows, cols).packed(count), [rows * cols, cols, 1]),
            _ => (MatLayout::col_major(rows, cols).packed(count), [rows * cols, 1, rows]),
        };
        let ((of_a, a_strides), (of_b, b_strides)) = (layout(1, m, k), layout(2, k, n));
        let mut d = q.full(count * m * n, f32::NAN)?;
        Gemm::new(a.view(of_a)?, b.view(of_b)?).run(q, d.view_mut(layout(0, m, n).0)?)?;

        let (a, b) = (q.read(&a).wait()?, q.read(&b).wait()?);
        let at =
            |[batch, down, across]: [u64; 3], entry, row, col| (entry * batch + row * down + col * across) as usize;
        for (i, found) in (0..).zip(q.read(&d).wait()?) {
            let (entry, row, col) = (i / (m * n), i / n % m, i % n);
            let terms = (0..k).map(|step| a[at(a_strides, entry, row, step)] * b[at(b_strides, entry, step, col)]);
            assert_eq!(found, terms.sum::<f32>(), "element {i} of {count} of {m}x{n}x{k}, in layouts {layouts}");
        }
    }
    Ok(())
}

/// A task that waited for the backend in rayon's way would take up the next task, which needs the same device.
#[test]
fn rayon_tasks_may_share_a_device() {
    const N: u64 = 1 << 18;
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let device = cpu();
        let (q, ones) = (device.queue(), device.queue().full(N, 1.0f32).unwrap());
        let task = |number: u16| -> Result<bool> {
            let mut y = q.zeros::<f32>(N)?;
            q.axpby(f32::from(number), &ones, 0.0, &mut y)?;
            Ok(q.dot_host(&ones, &y).wait()? == [f32::from(number) * N as f32])
        };
        let all = || (0..100).into_par_iter().with_max_len(1).all(|number| task(number).unwrap());
        let own_pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
        sender.send(all() && own_pool.install(all))
    });
    assert_eq!(receiver.recv_timeout(Duration::from_secs(120)), Ok(true));
}
