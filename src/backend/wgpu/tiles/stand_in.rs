//! The matrix kernels on lavapipe, mostly under a profile like another GPU's. Its subgroups are really 8 wide.

use std::ops::RangeInclusive;

use crate::backend::wgpu::adapter::Fragment;
use crate::backend::wgpu::{Profile, Wgpu, describe, open};
use crate::tools::suite::{Level, cases};
use crate::tuning::Class;
use crate::{Algorithm, Device, Element, ElementType, Gemm, MatLayout, Result, bf16, f16};

/// It does not list matrices of f32, which bf16 needs, but it multiplies them.
fn lavapipe(change: impl FnOnce(Profile) -> Profile) -> Device {
    let options = wgpu::RequestAdapterOptions { force_fallback_adapter: true, ..Default::default() };
    let lavapipe = pollster::block_on(open::instance().request_adapter(&options)).unwrap();
    let own = Profile::of(&lavapipe);
    assert!(own.subgroups == (8..=8) && !own.fragments.is_empty(), "this lavapipe has no matrices at a width of 8");
    let info = describe::describe(crate::Selector::Wgpu, &lavapipe.get_info(), &own);
    let fragments = [ElementType::F16, ElementType::F32].map(|input| Fragment { input, m: 8, n: 8, k: 8 }).into();
    let profile = change(Profile { fragments, checked: false, ..own });
    let context = pollster::block_on(open::connect(lavapipe, profile.clone())).unwrap();
    Device::new(Box::new(Wgpu::new(context, info, profile).unwrap()))
}

/// Lavapipe, taken for a GPU with these subgroups and only this fragment.
fn posing(subgroups: RangeInclusive<u64>, input: ElementType, [m, n, k]: [u64; 3]) -> Device {
    lavapipe(|mut own| {
        own.hardware.class = Class::Integrated;
        let (features, fragments) =
            (own.features | wgpu::Features::PASSTHROUGH_SHADERS, vec![Fragment { input, m, n, k }]);
        Profile { features, subgroups, fragments, spirv: Some((1, 6)), ..own }
    })
}

/// Checks a product that is ragged every way, by the variant of this name or else by the planner's choice.
fn multiply<T: Element<Compute = f32>>(device: &Device, variant: Option<&str>, from: fn(f32) -> T) -> Result<()> {
    let ([m, n, k], q) = ([67, 72, 136], device.queue());
    let values = |len, period| Vec::from_iter((0..len).map(|i| (i % period) as f32 - 3.0));
    let (a, b) = (values(m * k, 7), values(k * n, 11));
    let [left, right] = [&a, &b].map(|values| q.upload(&Vec::from_iter(values.iter().copied().map(from))));
    let (left, right, mut d) = (left?, right?, q.zeros::<f32>(m * n)?);
    let mut gemm = Gemm::new(left.view(MatLayout::row_major(m, k))?, right.view(MatLayout::row_major(k, n))?);
    if let Some(name) = variant {
        let algorithms = gemm.algorithms(device, d.view_mut(MatLayout::row_major(m, n))?)?;
        gemm = gemm.algorithm(algorithms.iter().find(|it: &&Algorithm| it.name() == name).expect(name));
    }
    gemm.run(q, d.view_mut(MatLayout::row_major(m, n))?)?;
    let sum = |at| (0..k).map(|l| a[(at / n * k + l) as usize] * b[(l * n + at % n) as usize]).sum::<f32>();
    assert_eq!(q.read(&d).wait()?, Vec::from_iter((0..m * n).map(sum)), "{variant:?}");
    Ok(())
}

#[test]
#[ignore = "needs lavapipe, which scripts/test installs"]
fn arrays_of_scalars_are_right_on_subgroups_narrower_than_planned() -> Result<()> {
    multiply(&posing(4..=32, ElementType::F16, [8; 3]), Some("matrix8-8x32"), f16::from_f32)?;
    multiply(&posing(4..=32, ElementType::F32, [8; 3]), Some("matrix8-64x64"), bf16::from_f32)
}

/// Its matrices run at no other width, so this changes the width that the kernels are sized for.
#[test]
#[ignore = "needs lavapipe, which scripts/test installs"]
fn the_suite_passes_on_kernels_sized_for_subgroups_of_16() {
    let device = lavapipe(|own| Profile { subgroups: 8..=16, ..own });
    for name in ["gemm/f16/variants", "gemm/bf16/variants"] {
        let case = cases(Level::Full).into_iter().find(|case| case.id() == name).expect(name);
        pollster::block_on(case.run(&device, 0)).unwrap_or_else(|fault| panic!("{name}: {fault}"));
    }
    let passed = device.queue().self_tests.passed();
    for kernel in ["gemm/matrix8-8x32 for f16", "gemm/matrix8-64x64 for f16", "gemm/matrix8-64x64 for bf16"] {
        assert!(passed.iter().any(|it| it == kernel), "{kernel} is not among {passed:?}");
    }
}

/// Lavapipe lists only 8 by 8 by 8, and cuts larger matrices into those.
#[test]
#[ignore = "needs lavapipe, which scripts/test installs"]
fn fragments_that_are_not_cubes_are_right() -> Result<()> {
    multiply(&posing(8..=32, ElementType::F16, [8, 8, 16]), Some("matrix8x8x16-64x64"), f16::from_f32)?;
    multiply(&posing(8..=32, ElementType::F16, [8, 16, 16]), Some("matrix8x16x16-8x32"), f16::from_f32)
}

#[test]
#[ignore = "needs lavapipe, which scripts/test installs"]
fn subgroups_wider_than_planned_fail_the_self_test() -> Result<()> {
    let device = posing(4..=4, ElementType::F16, [8; 3]);
    let refusal = multiply(&device, Some("matrix8-64x64"), f16::from_f32).unwrap_err();
    assert!(refusal.to_string().contains("known-answer"), "{refusal}");
    multiply(&device, None, f16::from_f32)
}

/// An outer product of `factors`, which is exact in f32, with rows of D that are and are not aligned.
fn rounds_as_the_host_does<T: Element<Compute = f32> + Into<f32>>(factors: &[f32], from: fn(f32) -> T) -> Result<()> {
    let device = lavapipe(|own| own);
    let (q, values) = (device.queue(), Vec::from_iter(factors.iter().copied().map(from)));
    let (x, m) = (q.upload(&values)?, values.len() as u64);
    for n in [m, m - 1] {
        let (mut d, layout) = (q.zeros::<T>(m * n)?, MatLayout::row_major(m, n));
        let gemm = Gemm::new(x.view(MatLayout::row_major(m, 1))?, x.view(MatLayout::row_major(n, 1))?.t());
        let algorithms = gemm.algorithms(&device, d.view_mut(layout)?)?;
        gemm.algorithm(algorithms.iter().find(|it| it.name() == "matrix8-8x32").unwrap())
            .run(q, d.view_mut(layout)?)?;
        for (at, got) in q.read(&d).wait()?.into_iter().map(T::into).enumerate() {
            let [a, b]: [f32; 2] = [at / n as usize, at % n as usize].map(|i| values[i].into());
            let wanted: f32 = from(a * b).into();
            assert!(got == wanted || (got.is_nan() && wanted.is_nan()), "{a} times {b} gave {got}, not {wanted}");
        }
    }
    Ok(())
}

/// The products include ties, f16's subnormals and overflow, and a NaN that sends its tiles through the whole epilogue.
#[test]
#[ignore = "needs lavapipe, which scripts/test installs"]
fn the_short_way_to_store_16_bits_rounds_to_nearest_even() -> Result<()> {
    let factor =
        |i: i32| [1.0, -1.5, 1.0 + 0.5f32.powi(7), 1.0 + 0.5f32.powi(10), 2.0 - 0.5f32.powi(10)][i as usize % 5];
    let factors = Vec::from_iter((0..119).map(|i| factor(i) * 2f32.powi(i / 5 - 14)).chain([f32::NAN]));
    rounds_as_the_host_does(&factors, f16::from_f32)?;
    rounds_as_the_host_does(&factors, bf16::from_f32)
}
