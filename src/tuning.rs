//! What is assumed about a GPU that its driver does not report. It affects speed, never results' validity.

use crate::backend::Waiting;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Vendor {
    Amd,
    Intel,
    Nvidia,
    Other,
}

impl Vendor {
    pub fn from_pci(id: u32) -> Self {
        match id {
            0x1002 => Self::Amd,
            0x8086 => Self::Intel,
            0x10de => Self::Nvidia,
            _ => Self::Other,
        }
    }
}

/// In order of preference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Class {
    Discrete,
    Integrated,
    Software,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Hardware {
    pub vendor: Vendor,
    pub class: Class,
}

impl Hardware {
    /// The discrete figure is an H100's, the one card measured. A smaller card only gets more workgroups than it needs.
    pub fn units(self) -> u64 {
        match self.class {
            Class::Discrete => 132,
            Class::Integrated => 16,
            Class::Software => 2,
        }
    }

    /// Started workgroups keep advancing on the three desktop vendors' GPUs, and not on Apple's or ARM's.
    pub fn waiting(self) -> Waiting {
        if self.vendor == Vendor::Other || self.class == Class::Software {
            Waiting::Offered
        } else {
            Waiting::Preferred
        }
    }
}
