//! Implicit steps of the heat equation on several threads, which share a device, a matrix and a preconditioner.

use std::sync::Arc;
use std::thread;

use approx::assert_abs_diff_eq;
use wavelin::{Csr, Device, HostCsr, Ic0, IndexBase, Jacobi, Krylov, Operator, Result};

const N: u64 = 64;

struct Stepper {
    device: Device,
    matrix: Arc<Csr<f32>>,
    preconditioner: Box<dyn Operator<f32> + Send>,
}

impl Stepper {
    /// The identity plus the Laplacian of a ring, which loses no heat.
    fn new(device: Device, preconditioner: &str) -> Result<Self> {
        let entries = (0..N).flat_map(|i| [(i, i, 3.0), (i, (i + 1) % N, -1.0), ((i + 1) % N, i, -1.0)]);
        let (rows, cols, values): (Vec<_>, Vec<_>, Vec<_>) = entries.collect();
        let q = device.queue();
        let matrix = HostCsr::from_triplets((N, N), &rows, &cols, &values, IndexBase::Zero)?.upload(q)?;
        let preconditioner: Box<dyn Operator<f32> + Send> = match preconditioner {
            "jacobi" => Box::new(Jacobi::new(q, &matrix).wait()?),
            _ => Box::new(Ic0::factor(q, &matrix).wait()?),
        };
        Ok(Self { device, matrix: Arc::new(matrix), preconditioner })
    }

    /// The temperatures some steps after one point was heated.
    fn run(&self, point: u64) -> Result<Vec<f32>> {
        let q = self.device.queue();
        let (mut now, mut before) = (q.zeros(N)?, q.zeros(N)?);
        q.fill(now.slice_mut(point..=point)?, 100.0)?;
        for _ in 0..3 {
            q.copy(&now, &mut before)?;
            Krylov::cg(&self.matrix)
                .preconditioner(&self.preconditioner)
                .rtol(1e-5)
                .solve(q, &before, &mut now)
                .wait()?;
        }
        q.read(&now).wait()
    }
}

fn main() -> Result<()> {
    let stepper = Arc::new(Stepper::new(Device::open().wait()?, "ic0")?);
    let workers = [5, 20, 40].map(|point| {
        let stepper = Arc::clone(&stepper);
        (point as usize, thread::spawn(move || stepper.run(point)))
    });
    for (point, worker) in workers {
        let heat = worker.join().expect("a worker panicked")?;
        println!("Point {point} has cooled to {:.2}", heat[point]);
        assert_abs_diff_eq!(heat.iter().sum::<f32>(), 100.0, epsilon = 0.01);
        assert_abs_diff_eq!(heat[point - 1], heat[point + 1], epsilon = 0.01);
    }
    Ok(())
}
