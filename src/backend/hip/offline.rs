//! The kernels as a card of some target would get them, with no card.

use super::capabilities;
use super::driver::Card;
use super::source::Source;
use super::target::Target;
use crate::base::error::Result;
use crate::op::{Capabilities, Kernel};

pub(in crate::backend) fn targets() -> impl Iterator<Item = String> {
    Target::known().map(|target| target.name)
}

/// The name may end in features, as `gfx942:xnack-` does.
pub(in crate::backend) fn kernels(name: &str) -> Option<(Capabilities, impl Fn(&Kernel) -> Result<String> + use<>)> {
    let known = Target::known().find(|target| name.split(':').next() == Some(&target.name))?;
    let target = Target { name: name.into(), ..known };
    let card = Card::absent(target);
    Some((capabilities(&card), move |kernel: &Kernel| Ok(Source::new(kernel, &card.target).whole())))
}
