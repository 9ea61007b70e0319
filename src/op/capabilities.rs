//! What a device offers, from which routines choose kernels and launch sizes.

use std::sync::Arc;

use super::cost::Slicing;
use super::tiling::Engine;
use super::variant::GemmVariant;
use crate::base::element::ElementType;
use crate::tuning::SpeedModel;

/// Whether a device runs the waiting pass of a triangular solve.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Waiting {
    Absent,
    /// It does, but its workgroups are not known to advance together.
    Offered,
    Preferred,
}

#[derive(Clone, Debug)]
pub(crate) struct Capabilities {
    /// The GEMM kernels that fit this device. Each type that it supports has a [`Engine::Baseline`].
    pub gemm: Vec<Arc<GemmVariant>>,
    /// Whether the wide form of a dot is a kernel of its own.
    pub wide_dot: bool,
    pub waiting: Waiting,
    /// Whether an f64 can be polled for as one value.
    pub wide_atomics: bool,
    /// The most tiles of a sparse matrix that one workgroup can take. Only the WGSL kernels take more than one.
    pub longest_run: u64,
    /// About how many compute units there are to keep busy.
    pub units: u64,
    /// The most [`Cost`](super::Cost) that one submission may put on a unit.
    pub max_cost: u64,
    /// Whether even a polling loop must stay within [`MAX_TRIPS`](super::MAX_TRIPS).
    pub short_loops: bool,
    /// Whether a sparse row that takes more than [`MAX_TRIPS`](super::MAX_TRIPS) is refused. No launch can be cut within a row.
    pub short_rows: bool,
    /// Whether the matrix instruction is or may be RDNA 3's, whose sums of small integers are not exact.
    pub matrix_sums_drift: bool,
    pub model: SpeedModel,
}

impl Capabilities {
    pub fn variant(&self, name: &str, input: ElementType) -> Option<&Arc<GemmVariant>> {
        self.gemm.iter().find(|variant| variant.input == input && variant.name == name)
    }

    /// The variant that takes any dense product of this type.
    pub fn baseline(&self, input: ElementType) -> Option<&Arc<GemmVariant>> {
        self.gemm.iter().find(|it| it.input == input && it.engine == Engine::Baseline && it.pairs().is_none())
    }

    pub fn slicing(&self) -> Slicing {
        Slicing { units: self.units, max_cost: self.max_cost }
    }

    pub fn waiting_for(&self, ty: ElementType) -> Waiting {
        if ty.real() == ElementType::F64 && !self.wide_atomics { Waiting::Absent } else { self.waiting }
    }

    pub fn types(&self) -> Vec<ElementType> {
        ElementType::ALL.iter().copied().filter(|&ty| self.gemm.iter().any(|variant| variant.input == ty)).collect()
    }

    /// The compute types, and the narrow ones among `undecoded` that run on matrix cores.
    pub fn native_types(&self, undecoded: impl Fn(ElementType) -> bool) -> Vec<ElementType> {
        let on_matrix_cores =
            |ty| self.gemm.iter().any(|variant| variant.engine == Engine::MatrixCores && variant.input == ty);
        self.types().into_iter().filter(|&ty| ty == ty.compute() || (undecoded(ty) && on_matrix_cores(ty))).collect()
    }

    pub fn fast_paths(&self) -> Vec<String> {
        let gemm = self.gemm.iter().filter(|variant| variant.engine != Engine::Baseline);
        let mut seen = std::collections::HashSet::new();
        let mut paths = Vec::from_iter(gemm.filter(|it| seen.insert(it.name)).map(|it| format!("gemm/{}", it.name)));
        paths.extend(self.wide_dot.then(|| "dot/wide".to_owned()));
        paths.extend((self.waiting == Waiting::Preferred).then(|| "trsm/waiting".to_owned()));
        paths
    }
}
