//! What a device is, as far as its speed goes.

use serde::Deserialize;

use crate::base::info::BackendKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Vendor {
    Amd,
    Apple,
    Intel,
    Nvidia,
    Other,
}

/// In order of preference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Class {
    Discrete,
    Integrated,
    Software,
}

#[derive(Clone, Debug)]
pub(crate) struct Hardware {
    pub backend: BackendKind,
    pub vendor: Vendor,
    pub class: Class,
    /// Such as `gfx942` or `sm_90`. wgpu does not say.
    pub architecture: String,
    pub name: String,
}
