//! The kernel families. Each file has one op's checked problem, its kernel's parameters and its cost.

mod activate;
mod aggregate;
mod arithmetic;
mod bit_copy;
mod combine;
mod compare;
mod contract;
mod cut;
mod damp;
mod dequantize;
mod distribute;
mod dot;
mod eliminate;
mod expand;
mod extremes;
mod fill;
mod gather;
mod inspect;
mod invert;
mod link;
mod measure;
mod multiply;
mod orthogonalise;
mod pick;
mod pivots;
mod pointwise;
mod product;
mod quantize;
mod rebase;
mod renumber;
mod rescale;
mod residual;
mod route;
mod rowwise;
mod scales;
mod scan;
mod search;
mod select;
mod solve;
mod splice;
mod split;
mod spmm;
mod survey;
mod sweep;
mod unite;
mod update;
mod weigh;
mod words;

use std::fmt::Debug;
use std::hash::Hash;

#[cfg(test)]
use super::audit::{Audit, ReadWords, Work};
use super::capabilities::Capabilities;
use super::cost::Grid;
use super::description::Description;
use super::parameters::{Parameter, Parameters};
use crate::base::element::ElementType;

/// Hands the list of families to a macro: each one's module and op, and how an [`Op`] holds it.
macro_rules! families {
    ($then:ident) => {
        $then! {
            activate::Activate(Box<Activate>),
            aggregate::Aggregate(Aggregate),
            arithmetic::Arithmetic(Arithmetic),
            bit_copy::BitCopy(BitCopy),
            combine::Combine(Box<Combine>),
            compare::Compare(Compare),
            contract::Contract(Contract),
            cut::Cut(Cut),
            damp::Damp(Damp),
            dequantize::Dequantize(Box<Dequantize>),
            distribute::Distribute(Distribute),
            dot::Dot(Dot),
            eliminate::Eliminate(Eliminate),
            expand::Expand(Expand),
            extremes::Extremes(Extremes),
            fill::Fill(Fill),
            gather::Gather(Gather),
            inspect::Inspect(Inspect),
            invert::Invert(Invert),
            link::Link(Link),
            measure::Measure(Measure),
            multiply::Multiply(Multiply),
            orthogonalise::Orthogonalise(Orthogonalise),
            pick::Pick(Pick),
            pivots::Pivots(Pivots),
            pointwise::Pointwise(Box<Pointwise>),
            product::Product(Box<Product>),
            quantize::Quantize(Box<Quantize>),
            rebase::Rebase(Rebase),
            renumber::Renumber(Renumber),
            rescale::Rescale(Rescale),
            residual::Residual(Box<Residual>),
            route::Route(Route),
            rowwise::Rowwise(Box<Rowwise>),
            scales::Scales(Scales),
            scan::Scan(Scan),
            search::Search(Search),
            select::Select(Select),
            solve::Solve(Solve),
            splice::Splice(Splice),
            split::Split(Split),
            spmm::Spmm(Box<Spmm>),
            survey::Survey(Survey),
            sweep::Sweep(Sweep),
            unite::Unite(Unite),
            update::Update(Box<Update>),
            weigh::Weigh(Weigh),
        }
    };
}
pub(crate) use families;

/// What an op says of its kernel. Both GPU backends work from this alone.
pub(crate) trait Family: Sized {
    /// Everything that the kernel is compiled for.
    type Form: Clone + Debug + Eq + Hash;

    /// The forms for inputs of this type that a device may need, or a sample of them, with the most usual first.
    fn forms(input: ElementType, device: &Capabilities) -> Vec<Self::Form>;

    fn describe(form: &Self::Form) -> Description;

    /// In the order of the fields of the kernel's `Params`, after its grid.
    fn parameters(form: &Self::Form, p: &mut Parameters<Self>);

    fn form(&self) -> Self::Form;

    fn grid(&self) -> Grid;
}

/// The forms of a kernel that is compiled for a compute type and nothing else.
fn if_compute_type(ty: ElementType) -> Vec<ElementType> {
    Vec::from_iter((ty == ty.compute()).then_some(ty))
}

/// An op as a backend launches it.
pub(crate) struct Launch<'a> {
    pub kernel: Kernel,
    pub grid: Grid,
    pub parameters: Vec<Parameter<'a>>,
}

fn list<'a, F: Family>(form: &F::Form, op: Option<&'a F>) -> Vec<Parameter<'a>> {
    let mut list = Vec::with_capacity(24);
    F::parameters(form, &mut Parameters { op, list: &mut list });
    list
}

macro_rules! define {
    ($($module:ident::$op:ident($held:ty),)+) => {
        $(pub(crate) use $module::*;)+

        /// One launch of one kernel. Each sees the results of those before it.
        #[derive(Clone, Debug)]
        pub(crate) enum Op {
            $($op($held),)+
        }

        /// A kernel with everything that it is compiled for.
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        pub(crate) enum Kernel {
            $($op(<$op as Family>::Form),)+
        }

        impl<'a> Launch<'a> {
            pub fn new(op: &'a Op) -> Self {
                match op {
                    $(Op::$op(op) => {
                        let form = op.form();
                        Self { grid: op.grid(), parameters: list::<$op>(&form, Some(op)), kernel: Kernel::$op(form) }
                    })+
                }
            }
        }

        impl Kernel {
            /// Those of every family, as [`Family::forms`] gives them.
            pub fn all(input: ElementType, device: &Capabilities) -> Vec<Self> {
                let mut all = Vec::new();
                $(all.extend($op::forms(input, device).into_iter().map(Self::$op));)+
                all
            }

            pub fn describe(&self) -> Description {
                match self {
                    $(Self::$op(form) => $op::describe(form),)+
                }
            }

            /// With empty values, to be declared.
            pub fn parameters(&self) -> Vec<Parameter<'static>> {
                match self {
                    $(Self::$op(form) => list::<$op>(form, None),)+
                }
            }
        }

        #[cfg(test)]
        impl Op {
            pub const LOOPS: &[&[(&str, usize)]] = &[$($op::LOOPS),+];

            pub fn trips(&self, words: ReadWords) -> u64 {
                match self {
                    $(Self::$op(op) => op.trips(words),)+
                }
            }

            pub fn work(&self) -> Work {
                match self {
                    $(Self::$op(op) => op.work(),)+
                }
            }
        }
    };
}

families!(define);
