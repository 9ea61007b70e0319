//! What a line is read as. A replay gives the same reading to the device and to the oracle, so it cannot show a wrong one.

use super::Log;
use super::call::{LoggedGemm, Routine, Scaling, Stored};
use crate::ElementType::{Bf16, C32, E4M3, E5M2, F16, F32};
use crate::tools::suite::oracle::Transform;
use crate::{Activation, Complex64};

fn routine(line: &str) -> Routine {
    Log::read(line.as_bytes()).unwrap().calls.remove(0).call.unwrap().routine
}

fn gemm(line: &str) -> LoggedGemm {
    let Routine::Gemm(gemm) = routine(line) else { panic!("{line} is no product") };
    *gemm
}

#[test]
fn alpha_and_beta_are_those_of_the_line() {
    for (line, alpha, beta) in [
        ("rocblas-bench -f gemm", (1.0, 0.0), (0.0, 0.0)),
        ("rocblas-bench -f gemm --alpha -1.5 --beta 2", (-1.5, 0.0), (2.0, 0.0)),
        ("rocblas-bench -f gemm_ex -r f64_c --alpha 3 --alphai -2 --beta 0.5 --betai 4", (3.0, -2.0), (0.5, 4.0)),
        ("hipblaslt-bench --alpha 0.250000 --beta -7.000000", (0.25, 0.0), (-7.0, 0.0)),
    ] {
        let read = gemm(line);
        assert_eq!([read.alpha, read.beta], [alpha, beta].map(|(re, im)| Complex64::new(re, im)), "{line}");
    }
}

#[test]
fn the_bias_is_that_of_the_line() {
    for (flags, bias, stride) in [
        ("--bias_type f32_r --bias_stride 7", None, 0),
        ("--bias_vector --bias_type f32_r --bias_stride 7", Some(F32), 7),
        ("--bias_vector --d_type bf16_r", Some(Bf16), 0),
        ("--bias_vector --d_type f8_r", Some(F16), 0),
    ] {
        let read = gemm(&format!("hipblaslt-bench {flags}"));
        assert_eq!((read.bias, read.bias_stride), (bias, stride), "{flags}");
    }
}

#[test]
fn the_scales_the_activation_and_amax_are_those_of_the_line() {
    use Scaling::{None as No, Scalar, Vector};
    for (flags, scales, activation, amax) in [
        ("--scaleA 0 --activation_type none", [No; 4], None, false),
        ("--scaleA 2 --scaleC 1 --activation_type swish", [Vector, No, Scalar, No], Some(Activation::Silu), false),
        ("--scaleB s --scaleD --activation_type gelu --amaxD", [No, Scalar, No, Scalar], Some(Activation::Gelu), true),
        ("--scaleA 1 --scaleB v --activation_type relu", [Scalar, Vector, No, No], Some(Activation::Relu), false),
    ] {
        let read = gemm(&format!("hipblaslt-bench {flags}"));
        assert_eq!((read.scales, read.activation, read.amax), (scales, activation, amax), "{flags}");
    }
}

#[test]
fn groups_bounds_and_gradients_are_those_of_the_line() {
    use crate::tools::suite::held::Summed;
    let read = gemm(
        "hipblaslt-bench -m 2 -n 3 -m 2 -n 0 -m 2 -n 5 --activation_type clamp --activation_arg1 -1 --activation_arg2 6",
    );
    assert_eq!((read.sizes, read.ends, read.bounds), ([1, 2, 8, 128], Some(vec![3, 3, 8]), Some([-1.0, 6.0])));
    let read = gemm(
        "hipblaslt-bench -m 2 -n 3 --gradient --use_e --lde 5 --aux_type bf16_r --activation_type relu --bias_vector",
    );
    assert_eq!(read.saved, Some(Stored { ty: Bf16, op: Transform::Plain, pitch: 5, stride: 15 }));
    assert_eq!((read.is_backward, read.bias, read.sums), (true, None, Some((Summed::RowsOfY, F16))));
    let read = gemm("hipblaslt-bench --gradient --bias_vector --bias_source b --lde 0 --scaleB 3 --b_type f4_r");
    assert_eq!((read.saved, read.sums), (None, Some((Summed::ColsOfB, F16))));
    assert_eq!(read.formats, [None, Some(crate::BlockFormat::MXFP4)]);
}

#[test]
fn each_operand_is_stored_as_the_line_says() {
    let stored = |ty, op, pitch, stride| Stored { ty, op, pitch, stride };
    let read = gemm(
        "hipblaslt-bench -m 2 -n 3 -k 4 --batch_count 5 --transA T --a_type f8_r --lda 6 --stride_a 60 \
         --b_type bf8_r --ldb 7 --stride_b 70 --c_type f32_r --ldc 8 --stride_c 80 --d_type f16_r --ldd 9 --stride_d 90",
    );
    assert_eq!(read.sizes, [5, 2, 3, 4]);
    assert_eq!([read.a, read.b], [stored(E4M3, Transform::Transpose, 6, 60), stored(E5M2, Transform::Plain, 7, 70)]);
    assert_eq!((read.c, read.d), (Some(stored(F32, Transform::Plain, 8, 80)), stored(F16, Transform::Plain, 9, 90)));

    let line = "rocblas-bench -f dotc_strided_batched -r f32_c -n 4 --incx -2 --stride_x 9 --incy 3 --stride_y 20";
    let Routine::Dot(read) = routine(line) else { panic!("{line} is no dot") };
    assert_eq!((read.x, read.y), (stored(C32, Transform::Adjoint, -2, 9), Some(stored(C32, Transform::Plain, 3, 20))));
}
