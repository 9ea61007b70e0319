//! Buffers of a type chosen at run time, and the calls into the typed API that they need.

use std::any::Any;

use super::quantized::Quantized;
use super::sample::{Grid, Sample};
use crate::base::element::sealed::Convert;
use crate::base::element::with_element;
use crate::{
    Algorithm, Batch, BatchMut, Blocked, Buffer, Complex32, Complex64, Device, Element, ElementType, Field, Gemm,
    MatLayout, Queue,
};
use crate::{Result, Scale, VecLayout};

pub(crate) struct Held {
    ty: ElementType,
    grid: Grid,
    /// Stored conjugated, and viewed through `conj`.
    conj: bool,
    /// A shuffled input has two copies, between which its entries alternate.
    copies: Vec<Box<dyn Any>>,
}

/// As `narrow`, but E5M2's infinities, which no conversion gives, are kept.
fn stored<T: Element>(value: Complex64) -> T {
    if T::TYPE == ElementType::E5M2 && value.re.is_infinite() {
        return bytemuck::pod_read_unaligned(&[if value.re > 0.0 { 0x7c } else { 0xfc }]);
    }
    T::narrow(value)
}

impl Held {
    pub fn new(q: &Queue, ty: ElementType, sample: &Sample<impl Element>, conj: bool) -> Result<Self> {
        let upload = |_| -> Result<Box<dyn Any>> {
            let values = sample.data.iter().map(|value| if conj { value.widen().conj() } else { value.widen() });
            with_element!(ty, T => Ok(Box::new(q.upload(&values.map(stored::<T>).collect::<Vec<_>>())?)))
        };
        Ok(Self {
            ty,
            grid: sample.grid,
            conj,
            copies: (0..=u8::from(sample.grid.shuffled)).map(upload).collect::<Result<_>>()?,
        })
    }

    fn buffer<T: Element>(&self, copy: usize) -> &Buffer<T> {
        self.copies[copy].downcast_ref().expect("the type is the buffer's")
    }

    pub fn buffer_mut<T: Element>(&mut self) -> &mut Buffer<T> {
        self.copies[0].downcast_mut().expect("the type is the buffer's")
    }

    pub async fn read(&self, q: &Queue) -> Result<Vec<Complex64>> {
        self.read_as(q).await
    }

    /// In a type that holds every value of its own.
    pub async fn read_as<W: Element>(&self, q: &Queue) -> Result<Vec<W>> {
        with_element!(self.ty, T => Ok(q.read(self.buffer::<T>(0)).await?.into_iter().map(|value| W::narrow(value.widen())).collect()))
    }

    fn input<T: Element>(&self) -> Result<Batch<'_, T, MatLayout>> {
        let view =
            |copy, layout| self.buffer::<T>(copy).view(layout).map(|view| if self.conj { view.conj() } else { view });
        let (entry, offsets) = self.grid.listed();
        if !self.grid.shuffled {
            return view(0, self.grid.matrices()).map(Batch::from);
        }
        Batch::from_views(
            (0..)
                .zip(offsets)
                .map(|(i, offset)| view(i % 2, entry.matrices().offset(offset)))
                .collect::<Result<Vec<_>>>()?,
        )
    }

    fn output<T: Element>(&mut self) -> Result<BatchMut<'_, T, MatLayout>> {
        let (grid, (entry, offsets)) = (self.grid, self.grid.listed());
        let buffer = self.buffer_mut::<T>();
        if grid.shuffled {
            buffer.batch_mut(entry.matrices(), &offsets)
        } else {
            buffer.view_mut(grid.matrices()).map(BatchMut::from)
        }
    }

    /// A sample that repeats along rows, columns or both, as the vectors that it is made of.
    fn vectors(&self) -> VecLayout {
        let ([count, m, n], [batch, row, col]) = (self.grid.sizes, self.grid.strides);
        let len = if row != 0 {
            m
        } else if col != 0 {
            n
        } else {
            1
        };
        VecLayout::strided(len, row + col).offset(self.grid.offset).batched(if batch == 0 { 1 } else { count }, batch)
    }
}

/// A or B of a product.
pub(crate) enum HeldInput {
    Dense(Held),
    /// As A is, or as B's transpose.
    Blocked(Box<Blocked>),
}

impl HeldInput {
    /// `sample` as a `ty`, unless it was decoded from `quantized`.
    pub fn new(
        q: &Queue,
        ty: ElementType,
        sample: &Sample<impl Element>,
        conj: bool,
        quantized: Option<&Quantized>,
    ) -> Result<Self> {
        match quantized {
            Some(quantized) => quantized.upload(q).map(Box::new).map(Self::Blocked),
            None => Held::new(q, ty, sample, conj).map(Self::Dense),
        }
    }
}

/// A scale on the host or the device.
pub(crate) enum HeldScale {
    Host(f64),
    Device(Held),
}

/// The terms that only real types have.
#[derive(Default)]
pub(crate) struct Extras {
    pub scales: [Option<HeldScale>; 4],
    pub bias: Option<Held>,
    pub activation: Option<crate::Activation>,
    pub amax: Option<Held>,
    pub bounds: Option<[f64; 2]>,
    /// Where the pre-activation is saved, or where the activation's slope is taken if this `is_backward`.
    pub saved: Option<Held>,
    pub is_backward: bool,
    /// Where sums go, and what of.
    pub sums: Option<(Summed, Held)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only a replay asks for them"))]
pub(crate) enum Summed {
    RowsOfY,
    RowsOfA,
    ColsOfB,
}

/// A compute type, with the element types that belong to it.
pub(crate) trait ComputeType: Field {
    fn gemm<'a>(a: &'a Held, b: &'a Held, c: Option<&'a Held>) -> Result<Gemm<'a, Self>>;
    fn algorithms(gemm: &Gemm<Self>, device: &Device, d: &mut Held) -> Result<Vec<Algorithm>>;
    fn run(gemm: &Gemm<Self>, q: &Queue, d: &mut Held) -> Result<()>;

    /// As `gemm`. Only f32 has block formats.
    fn product<'a>(a: &'a HeldInput, b: &'a HeldInput, c: Option<&'a Held>) -> Result<Gemm<'a, Self>> {
        match (a, b) {
            (HeldInput::Dense(a), HeldInput::Dense(b)) => Self::gemm(a, b, c),
            _ => Self::of_blocks(a, b, c),
        }
    }

    fn of_blocks<'a>(_: &'a HeldInput, _: &'a HeldInput, _: Option<&'a Held>) -> Result<Gemm<'a, Self>> {
        unreachable!("block formats compute in f32")
    }

    fn fuse<'a>(gemm: Gemm<'a, Self>, _: &'a mut Extras) -> Result<Gemm<'a, Self>> {
        Ok(gemm)
    }
}

macro_rules! typed {
    (f32, $held:expr, $T:ident => $body:expr) => { with_element!($held.ty, $T in f32 => $body) };
    ($S:ident, $held:expr, $T:ident => $body:expr) => {{
        type $T = $S;
        $body
    }};
}

macro_rules! compute_type {
    ($S:ident $(, $fuse:ident $(, $more:item)?)?) => {
        impl ComputeType for $S {
            $($($more)?)?

            fn gemm<'a>(a: &'a Held, b: &'a Held, c: Option<&'a Held>) -> Result<Gemm<'a, Self>> {
                let gemm = typed!($S, a, A => typed!($S, b, B => Gemm::new(a.input::<A>()?, b.input::<B>()?)));
                let Some(c) = c else { return Ok(gemm) };
                Ok(typed!($S, c, C => gemm.c(c.input::<C>()?)))
            }

            fn algorithms(gemm: &Gemm<Self>, device: &Device, d: &mut Held) -> Result<Vec<Algorithm>> {
                typed!($S, d, D => gemm.algorithms(device, d.output::<D>()?))
            }

            fn run(gemm: &Gemm<Self>, q: &Queue, d: &mut Held) -> Result<()> {
                typed!($S, d, D => gemm.run(q, d.output::<D>()?))
            }

            $(fn $fuse<'a>(mut gemm: Gemm<'a, Self>, extras: &'a mut Extras) -> Result<Gemm<'a, Self>> {
                let setters: [fn(_, Scale<'a, Self>) -> _; 4] = [Gemm::scale_a, Gemm::scale_b, Gemm::scale_c, Gemm::scale_d];
                for (scale, set) in extras.scales.iter().zip(setters) {
                    gemm = match scale {
                        None => gemm,
                        Some(HeldScale::Host(value)) => set(gemm, (*value as Self).into()),
                        Some(HeldScale::Device(held)) => {
                            let view = held.buffer(0).view(held.vectors())?;
                            let [_, row, col] = held.grid.strides;
                            set(gemm, if row != 0 { Scale::per_row(view) } else if col != 0 { Scale::per_col(view) } else { view.into() })
                        }
                    };
                }
                if let Some(bias) = &extras.bias {
                    gemm = typed!($S, bias, T => {
                        let view = bias.buffer::<T>(0).view(bias.vectors())?;
                        if bias.grid.strides[1] != 0 { gemm.bias_per_row(view) } else { gemm.bias_per_col(view) }
                    });
                }
                gemm = extras.activation.into_iter().filter(|_| !extras.is_backward).fold(gemm, Gemm::activation);
                gemm = extras.bounds.into_iter().fold(gemm, |gemm, [low, high]| gemm.clamp(low as Self, high as Self));
                if let Some(saved) = &mut extras.saved {
                    let (layout, backward) = (saved.grid.matrices(), extras.activation.filter(|_| extras.is_backward));
                    gemm = typed!($S, saved, T => match backward {
                        Some(activation) => gemm.activation_gradient(activation, saved.buffer::<T>(0).view(layout)?),
                        None => gemm.save_preactivation(saved.buffer_mut::<T>().view_mut(layout)?),
                    });
                }
                if let Some((summed, sums)) = &mut extras.sums {
                    let layout = sums.grid.vectors();
                    gemm = typed!($S, sums, T => {
                        let out = sums.buffer_mut::<T>().view_mut(layout)?;
                        match summed {
                            Summed::RowsOfY => gemm.bias_gradient_per_row(out),
                            Summed::RowsOfA => gemm.row_sums_of_a(out),
                            Summed::ColsOfB => gemm.col_sums_of_b(out),
                        }
                    });
                }
                let Some(amax) = &mut extras.amax else { return Ok(gemm) };
                let layout = amax.grid.vectors();
                Ok(gemm.amax(amax.buffer_mut().view_mut(layout)?))
            })?
        }
    };
}

compute_type!(
    f32,
    fuse,
    fn of_blocks<'a>(a: &'a HeldInput, b: &'a HeldInput, c: Option<&'a Held>) -> Result<Gemm<'a, Self>> {
        let gemm = match (a, b) {
            (HeldInput::Blocked(a), HeldInput::Blocked(b)) => Gemm::new(a.view(), b.view().t()),
            (HeldInput::Blocked(a), HeldInput::Dense(b)) => typed!(f32, b, B => Gemm::new(a.view(), b.input::<B>()?)),
            (HeldInput::Dense(a), HeldInput::Blocked(b)) => {
                typed!(f32, a, A => Gemm::new(a.input::<A>()?, b.view().t()))
            }
            (HeldInput::Dense(a), HeldInput::Dense(b)) => Self::gemm(a, b, None)?,
        };
        let Some(c) = c else { return Ok(gemm) };
        Ok(typed!(f32, c, C => gemm.c(c.input::<C>()?)))
    }
);
compute_type!(f64, fuse);
compute_type!(Complex32);
compute_type!(Complex64);
