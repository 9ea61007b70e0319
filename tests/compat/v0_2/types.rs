//! The traits of the new types, the variants of the new enums, and the names that types and formats parse from.

use std::fmt::Debug;
use std::hash::Hash;

use wavelin::*;

// These are older, and no other frozen program names them.
#[cfg(feature = "wgpu")]
use wavelin::interop::wgpu31::wanted_features;
use wavelin::{Index, Layout, MatView, MatViewMut, Pending, Quantizable, Real, Storable, View, ViewMut};

fn is_shared<T: Send + Sync + Unpin + Debug>() {}

fn is_copied<T: Copy + Send + Sync + Debug>() {}

fn is_cloned<T: Clone + Send + Sync + Debug>() {}

fn is_value<T: Copy + Eq + Send + Sync + Debug>() {}

fn are_distinct<T: Copy + Eq + Hash + Send + Sync + Debug>(values: &[T]) {
    assert_eq!(std::collections::HashSet::<&T>::from_iter(values).len(), values.len(), "{values:?}");
}

fn precisions<S: Field>() -> [ElementType; 2] {
    [S::Single::TYPE, S::Double::TYPE]
}

pub fn main() -> Result<()> {
    is_shared::<(Amg<f64>, Ilut<f32>, InnerSolve<f32>, MixedPrecision<f32, Ic0<f32>>, Refinement<f64>)>();
    is_shared::<(Blocked, DynBuffer, Recording, CsrPartsMut<f32>)>();
    is_copied::<(AmgOptions<f32>, CsrParts<f32>, Transposed<f32>, OperatorFn<fn()>)>();
    is_cloned::<(Checkpoint, Tensor, Groups, FactorOptions<Ilu0<f32>>, IlutOptions<f32>)>();
    is_value::<AmgLevel>();
    #[cfg(any(feature = "hip", feature = "wgpu"))]
    is_value::<interop::RawView<usize>>();

    are_distinct(&[Stop::Singular, Stop::Diverged, Stop::Cancelled, Stop::Completed]);
    are_distinct(&[Norm::PlainAndRowScaled, Norm::Plain, Norm::RowScaled, Norm::Preconditioned]);
    are_distinct(&[Baseline::RightHandSide, Baseline::FirstResidual]);
    are_distinct(&[RowOrder::Given, RowOrder::Multicolour]);
    are_distinct(&[Smoother::Chebyshev, Smoother::Jacobi]);
    are_distinct(&[Summation::Full, Summation::Short]);
    are_distinct(&[SwiGlu::Halves, SwiGlu::GptOss]);
    are_distinct(&[PivotFault::Missing, PivotFault::Unmatched]);
    let defaults = (Norm::PlainAndRowScaled, Baseline::RightHandSide, RowOrder::Given, Summation::Full);
    assert_eq!(defaults, Default::default());

    use ElementType::*;
    assert_eq!([precisions::<f64>(), precisions::<Complex32>()], [[F32, F64], [C32, C64]]);
    let names = ["I32", "u32", "I64", "u64", "I8", "u8", "BF16", "F8_E4M3", "F8_E5M2", "F8_E8M0", "F4"];
    for (name, ty) in names.into_iter().zip([I32, U32, I64, U64, I8, U8, Bf16, E4M3, E5M2, U8, U8]) {
        assert_eq!(name.parse::<ElementType>()?, ty);
    }

    let formats = [
        ("mxfp8", BlockFormat::MXFP8, (256, 8)),
        ("mxfp8-e5m2", BlockFormat::MXFP8_E5M2, (256, 8)),
        ("mxfp8-up", BlockFormat::MXFP8.rounding_up()?, (256, 8)),
        ("mxfp4", BlockFormat::MXFP4, (256, 8)),
        ("nvfp4", BlockFormat::NVFP4, (256, 16)),
        ("e4m3-blocks", BlockFormat::E4M3_BLOCKS, (2, 2)),
        ("e4m3-groups", BlockFormat::E4M3_GROUPS, (256, 2)),
        ("int8", BlockFormat::INT8, (256, 1)),
        ("int4", BlockFormat::INT4, (256, 2)),
        ("int4-g32", BlockFormat::INT4.groups_of(32)?, (256, 8)),
        ("q4_0", BlockFormat::Q4_0, (256, 8)),
        ("q8_0", BlockFormat::Q8_0, (256, 8)),
    ];
    are_distinct(&formats.map(|(_, format, _)| format));
    for (name, format, scales) in formats {
        assert_eq!((name.parse()?, &*format.to_string(), format.scale_shape(256, 256)?), (format, name, scales));
    }
    Ok(())
}
