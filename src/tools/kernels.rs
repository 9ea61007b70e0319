//! The list of kernels, and the whole source of each, for `wavelin kernel`.

use std::collections::BTreeMap;

use crate::backend::{self, Offline};
use crate::base::element::ElementType;
use crate::base::error::{Result, error};
use crate::gemm;
use crate::op::{GemmProblem, Kernel};
use crate::tuning::GemmKey;

/// Stands for the variant that a large product gets.
const CHOSEN: &str = "gemm";

/// The types that routines compute with.
pub const TYPES: &[ElementType] = ElementType::ALL;

/// The kernels of one target.
pub struct Catalogue {
    target: String,
    offline: Offline,
    /// The most usual form of each kernel, for each input type that it has.
    forms: BTreeMap<String, Vec<(ElementType, Kernel)>>,
}

/// One form of one kernel.
pub struct Listing {
    /// Its own name, which for `gemm` is the variant's.
    pub name: String,
    /// The type of its inputs.
    pub ty: ElementType,
    /// All that the compiler is given.
    pub source: String,
}

impl Catalogue {
    /// For `wgsl`, or a HIP target such as `gfx942`, in either letter case.
    pub fn new(target: &str) -> Result<Self> {
        let target = target.to_lowercase();
        let (offline, mut forms) = (backend::offline(&target)?, BTreeMap::<_, Vec<(ElementType, Kernel)>>::new());
        for &ty in TYPES {
            for kernel in Kernel::all(ty, &offline.capabilities) {
                let description = kernel.describe();
                let name = description.variant.map_or(description.file.into(), |variant| format!("{CHOSEN}/{variant}"));
                let known = forms.entry(name).or_default();
                known.extend(known.iter().all(|form| form.0 != ty).then_some((ty, kernel)));
            }
        }
        Ok(Self { target, offline, forms })
    }

    /// Each kernel's name and input types.
    pub fn list(&self) -> impl Iterator<Item = (&str, Vec<ElementType>)> {
        self.forms.iter().map(|(name, forms)| (name.as_str(), forms.iter().map(|form| form.0).collect()))
    }

    /// The variant that is chosen for a large A times transposed B.
    fn chosen(&self, ty: ElementType) -> String {
        let (device, side) = (&self.offline.capabilities, 8192);
        let key = GemmKey::usual(ty, [side; 3]);
        let (_, (fastest, _)) = gemm::estimates(device, &GemmProblem::usual(key))[0];
        format!("{CHOSEN}/{}", device.gemm[fastest].name)
    }

    /// A kernel's most usual form for inputs of this type, or else of the first type that it has.
    pub fn listing(&self, name: &str, ty: Option<ElementType>) -> Result<Listing> {
        let (target, name) = (&self.target, name.to_lowercase());
        let name = if name == CHOSEN { self.chosen(ty.unwrap_or(ElementType::F32)) } else { name };
        let forms = self.forms.get(&name).ok_or_else(|| {
            let known = Vec::from_iter(self.forms.keys().map(String::as_str)).join(", ");
            error!(InvalidArgument, "{target} has no kernel `{name}`; it has {CHOSEN}, {known}")
        })?;
        let wanted = ty.unwrap_or(forms[0].0);
        let (ty, kernel) = forms.iter().find(|form| form.0 == wanted).ok_or_else(|| {
            let known = Vec::from_iter(forms.iter().map(|form| form.0.name())).join(", ");
            error!(Unsupported, "{name} has no form for {wanted} on {target}; it has {known}")
        })?;
        let source = format!("// {name} for {ty} on {target}.\n{}", (self.offline.source)(kernel)?);
        Ok(Listing { name, ty: *ty, source })
    }
}
