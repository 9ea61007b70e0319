//! Puts a product between two calls of another library, on its stream and memory, with no copy and no wait.
//!
//! On NVIDIA the other library is cuBLAS. Elsewhere a second wavelin device stands in for it; rocBLAS and PyTorch
//! hand over a stream and a pointer in the same way.

use std::ffi::c_void;

use cudarc::cublas::{self, CudaBlas};
use cudarc::driver::{CudaContext, DevicePtr};
use wavelin::interop::hip::{adopt_ptr, adopt_stream, raw_ptr, raw_stream};
use wavelin::{Device, Gemm, MatLayout, Selector};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

const N: u64 = 64;
const LEN: usize = (N * N) as usize;

/// Runs `triple` on the N by N ones at `values`, then `values = ones * ones + values`, then `triple` again.
///
/// # Safety
/// `stream` and `values` are on the first HIP device, and outlive the call.
unsafe fn between(stream: *mut c_void, values: *mut f32, mut triple: impl FnMut() -> Outcome) -> Outcome {
    // SAFETY: the caller's promise, and everything here is dropped before it returns.
    let device = unsafe { adopt_stream(0, stream) }?;
    let (q, square) = (device.queue(), MatLayout::row_major(N, N));
    // SAFETY: as above; the read below waits for all the work.
    let mut shared = unsafe { adopt_ptr(q, values, N * N) }?;
    let ones = q.full(N * N, 1.0f32)?;
    triple()?;
    Gemm::new(ones.view(square)?, ones.view(square)?).beta(1.0).run(q, shared.view_mut(square)?)?;
    triple()?;
    assert_eq!(q.read(&shared).wait()?, [(3.0 + N as f32) * 3.0; LEN]);
    assert_eq!((raw_stream(q)?, raw_ptr(q, &shared)?), (stream, values));
    println!("Shared a stream and a pointer on {}", device.info());
    Ok(())
}

fn with_cublas() -> Outcome {
    let stream = CudaContext::new(0)?.new_stream()?;
    let (blas, values) = (CudaBlas::new(stream.clone())?, stream.clone_htod(&[1.0f32; LEN])?);
    let pointer = values.device_ptr(&stream).0 as *mut f32;
    // SAFETY: `values` has that many elements.
    let triple = || Ok(unsafe { cublas::sys::cublasSscal_v2(*blas.handle(), LEN as i32, &3.0, pointer, 1) }.result()?);
    // SAFETY: both are this function's, on the first device.
    unsafe { between(stream.cu_stream().cast(), pointer, triple) }?;
    // cuBLAS's side is intact after wavelin's device has gone.
    assert_eq!(stream.clone_dtoh(&values)?[0], (3.0 + N as f32) * 3.0);
    Ok(())
}

pub fn main() -> Outcome {
    let owner = Device::open_with(Selector::HipAt(0)).wait()?;
    // SAFETY: it only tries to load the library by name.
    if owner.info().driver.contains("NVRTC") && unsafe { cublas::sys::is_culib_present() } {
        println!("With cuBLAS:");
        with_cublas()?;
    }
    let q = owner.queue();
    let (mut values, unused) = (q.full(N * N, 1.0f32)?, q.zeros::<f32>(N * N)?);
    let (stream, pointer) = (raw_stream(q)?, raw_ptr(q, &values)?);
    // SAFETY: both are `owner`'s, which outlives the call.
    unsafe { between(stream, pointer, || Ok(q.axpby(0.0, &unused, 3.0, &mut values)?)) }?;
    assert_eq!(q.read(&values).wait()?[0], (3.0 + N as f32) * 3.0);
    Ok(())
}
