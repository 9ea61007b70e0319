//! The built-in table, `builtin.json`, so that the first call never has to measure.
//!
//! Its entries go from the most particular to the most general: devices, architectures, vendors, classes,
//! and a default that has everything. Each figure comes from the first entry that fits the device and has it.

use std::sync::LazyLock;

use serde::Deserialize;

use super::hardware::{Class, Hardware, Vendor};
use crate::base::element::ElementType;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    /// The hardware that its figures were measured on, or the reasoning behind them.
    basis: String,
    backend: Option<String>,
    /// Parts of devices' names, and the start of an architecture's.
    devices: Option<Vec<String>>,
    architecture: Option<String>,
    vendor: Option<Vendor>,
    class: Option<Class>,
    units: Option<u64>,
    chunk_time: Option<f64>,
    hop_time: Option<f64>,
    dot_groups: Option<u64>,
    pass_time: Option<f64>,
    split_time: Option<f64>,
    submission_mib: Option<u64>,
    #[serde(default)]
    gemm: Vec<Row>,
}

/// A variant, the sizes in bytes of the inputs that this is for (none means all), and its figures.
#[derive(Debug, Deserialize)]
struct Row(String, Vec<u64>, Rate);

/// How fast a GEMM variant is, for `gemm::plan`'s model.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rate {
    /// Throughput on whole tiles, where 1 is that of a good register tile in f32.
    pub speed: f64,
    /// Workgroups that one compute unit needs to reach it.
    pub occupancy: f64,
    /// Starting and storing a tile, as steps of k at speed 1.
    pub overhead: f64,
}

static TABLE: LazyLock<Vec<Entry>> =
    LazyLock::new(|| serde_json::from_str(include_str!("builtin.json")).expect("a unit test reads the table"));

/// The entries that fit one device.
#[derive(Clone, Debug)]
pub(crate) struct SpeedModel(Vec<&'static Entry>);

impl SpeedModel {
    pub fn of(hardware: &Hardware) -> Self {
        let fits = |entry: &&Entry| {
            entry.backend.as_ref().is_none_or(|backend| *backend == hardware.backend.to_string())
                && entry.devices.as_ref().is_none_or(|parts| parts.iter().any(|part| hardware.name.contains(part)))
                && entry.architecture.as_ref().is_none_or(|start| hardware.architecture.starts_with(start))
                && entry.vendor.is_none_or(|vendor| vendor == hardware.vendor)
                && entry.class.is_none_or(|class| class == hardware.class)
        };
        Self(TABLE.iter().filter(fits).collect())
    }

    fn first<T>(&self, figure: impl Fn(&'static Entry) -> Option<T>) -> T {
        self.0.iter().copied().find_map(figure).expect("the default entry has every figure")
    }

    pub fn basis(&self) -> &'static str {
        self.first(|entry| Some(&entry.basis))
    }

    /// Compute units, for a driver that does not count them.
    pub fn units(&self) -> u64 {
        self.first(|entry| entry.units)
    }

    /// Microseconds that one workgroup of a triangular solve spends on each chunk of slots.
    pub fn chunk_time(&self) -> f64 {
        self.first(|entry| entry.chunk_time)
    }

    /// Microseconds for a level of a waiting solve, whose values pass through device memory.
    pub fn hop_time(&self) -> f64 {
        self.first(|entry| entry.hop_time)
    }

    /// Workgroups of a dot, for each compute unit, that keep memory busy.
    pub fn dot_groups(&self) -> u64 {
        self.first(|entry| entry.dot_groups)
    }

    /// Microseconds that the second pass of a split product adds, however little it has to do.
    pub fn split_time(&self) -> f64 {
        self.first(|entry| entry.split_time)
    }

    /// Microseconds that a launch of a triangular solve adds when it must wait for the one before.
    pub fn pass_time(&self) -> f64 {
        self.first(|entry| entry.pass_time)
    }

    /// The most work in one submission, as the bytes that each compute unit could move in its time.
    pub fn max_cost(&self) -> u64 {
        self.first(|entry| entry.submission_mib) << 20
    }

    pub fn rate(&self, variant: &str, input: ElementType) -> Rate {
        let fits = |Row(name, sizes, _): &&Row| name == variant && (sizes.is_empty() || sizes.contains(&input.size()));
        self.first(|entry| entry.gemm.iter().find(fits).map(|row| row.2))
    }
}

#[test]
fn figures_fall_back_from_device_to_architecture_to_vendor_to_the_default() {
    use crate::base::info::BackendKind::{Hip, Wgpu};
    let of = |backend, vendor, architecture: &str, name: &str| {
        SpeedModel::of(&Hardware {
            backend,
            vendor,
            class: Class::Discrete,
            architecture: architecture.into(),
            name: name.into(),
        })
    };
    let (h100, mi300) = (of(Wgpu, Vendor::Nvidia, "", "NVIDIA H100 PCIe"), of(Hip, Vendor::Amd, "gfx942", "MI300X"));
    let (radeon, unknown) = (of(Hip, Vendor::Amd, "gfx1201", "Radeon"), of(Wgpu, Vendor::Other, "", "?"));
    assert!(h100.basis().starts_with("measured") && h100.units() != unknown.units());
    assert!([&mi300, &radeon, &unknown].iter().all(|model| model.basis().starts_with("unmeasured")));
    let speed = |model: &SpeedModel, variant| model.rate(variant, ElementType::F16).speed;
    assert!(speed(&mi300, "matrix-128x128") != speed(&radeon, "matrix-128x128"));
    assert_eq!(speed(&mi300, "direct"), speed(&radeon, "direct"));
    for entry in TABLE.iter().filter(|entry| entry.basis.starts_with("measured")) {
        assert!(entry.devices.is_some() || entry.architecture.is_some(), "{entry:?} claims more than was measured");
    }
}
