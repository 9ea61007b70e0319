//! The algorithms that were measured to be fastest on one device model, and which of them a product gets.

use serde::{Deserialize, Serialize};

use crate::base::element::ElementType;
use crate::base::input::InputType;

/// Sizes beyond this fill any device, and all behave alike.
const SATURATED: u64 = 4096;

/// What the choice of a GEMM algorithm depends on, with the product turned so that D is row-major.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct GemmKey {
    #[serde(with = "by_name")]
    pub a: InputType,
    #[serde(with = "by_name")]
    pub b: InputType,
    pub batch: u64,
    pub m: u64,
    pub n: u64,
    pub k: u64,
    /// Whether neighbours in memory are neighbours along k.
    pub a_along_k: bool,
    pub b_along_k: bool,
}

pub(super) mod by_name {
    use serde::{Deserialize, Deserializer, Serializer};

    use crate::base::input::InputType;

    pub fn serialize<S: Serializer>(ty: &InputType, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(ty)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<InputType, D::Error> {
        String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
    }
}

impl GemmKey {
    /// One product of an A by a transposed B, both of this type.
    pub fn usual(ty: ElementType, [m, n, k]: [u64; 3]) -> Self {
        Self { a: ty.into(), b: ty.into(), batch: 1, m, n, k, a_along_k: true, b_along_k: true }
    }

    /// The type whose variants take it.
    pub fn ty(&self) -> ElementType {
        self.a.with(self.b)
    }

    pub fn has_blocks(&self) -> bool {
        self.a.format().or(self.b.format()).is_some()
    }

    /// The largest factor by which a size differs, if all else is the same.
    fn distance(&self, other: &Self) -> Option<f64> {
        let sizes = |of: &Self| [of.batch, of.m, of.n, of.k].map(|size| size.clamp(1, SATURATED) as f64);
        let factors = sizes(self).into_iter().zip(sizes(other)).map(|(x, y)| (x / y).max(y / x));
        let kind = |of: &Self| (of.a, of.b, of.a_along_k, of.b_along_k);
        (kind(self) == kind(other)).then(|| factors.fold(1.0, f64::max))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Winner<Key = GemmKey> {
    pub product: Key,
    pub variant: String,
    /// The stretches that k is cut into.
    pub parts: u64,
    /// The rest is for people: its time, and what it was measured with.
    pub microseconds: f64,
    pub driver: String,
    pub release: String,
}

#[derive(Debug, Default)]
pub(crate) struct Winners(pub Vec<Winner>);

impl Winners {
    /// The winners on this product, or else on the nearest one whose sizes are within a factor of 1.5: the fastest of
    /// our algorithms, and those with the vendor's library that beat it.
    pub fn nearest(&self, product: &GemmKey) -> Vec<&Winner> {
        let measured = self.0.iter().filter_map(|winner| Some((winner.product.distance(product)?, winner)));
        let rank = |&(distance, winner): &(f64, &Winner)| (winner.product != *product, distance.to_bits());
        let nearest = measured.filter(|&(distance, _)| distance <= 1.5).min_by_key(rank).map(|(_, it)| it.product);
        self.0.iter().filter(|winner| Some(winner.product) == nearest).collect()
    }
}

#[test]
fn a_product_gets_the_nearest_winner_of_its_kind_or_none() {
    let product = |m| GemmKey { b_along_k: false, ..GemmKey::usual(ElementType::F32, [m, 512, 512]) };
    let winner = |m| Winner {
        product: product(m),
        variant: String::new(),
        parts: m,
        microseconds: 0.0,
        driver: String::new(),
        release: String::new(),
    };
    let winners = Winners([100, 160, 4096, 9000].map(winner).into());
    let nearest = |product| winners.nearest(&product).first().map(|winner| winner.parts);
    let found = [120, 140, 300, 9000, 50_000].map(|m| nearest(product(m)));
    assert_eq!(found, [Some(100), Some(160), None, Some(9000), Some(4096)]);
    assert_eq!(nearest(GemmKey { b_along_k: true, ..product(100) }), None);
    for other in [ElementType::Bf16.into(), crate::base::format::BlockFormat::MXFP4.into()] {
        assert_eq!(
            [GemmKey { a: other, ..product(100) }, GemmKey { b: other, ..product(100) }].map(nearest),
            [None; 2]
        );
    }
}
