//! The algorithms that were measured to be fastest on one device model, and which of them a product gets.

use serde::{Deserialize, Serialize};

/// Sizes beyond this fill any device, and all behave alike.
const SATURATED: u64 = 4096;

/// What the choice of a GEMM algorithm depends on, with the product turned so that D is row-major.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct GemmKey {
    /// A's.
    #[serde(rename = "type", with = "by_name")]
    pub ty: crate::base::element::ElementType,
    pub batch: u64,
    pub m: u64,
    pub n: u64,
    pub k: u64,
    /// Whether neighbours in memory are neighbours along k.
    pub a_along_k: bool,
    pub b_along_k: bool,
}

mod by_name {
    use serde::{Deserialize, Deserializer, Serializer};

    use crate::base::element::ElementType;

    pub fn serialize<S: Serializer>(ty: &ElementType, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(ty.name())
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<ElementType, D::Error> {
        String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
    }
}

impl GemmKey {
    /// The largest factor by which a size differs, if all else is the same.
    fn distance(&self, other: &Self) -> Option<f64> {
        let sizes = |of: &Self| [of.batch, of.m, of.n, of.k].map(|size| size.clamp(1, SATURATED) as f64);
        let factors = sizes(self).into_iter().zip(sizes(other)).map(|(x, y)| (x / y).max(y / x));
        let kind = |of: &Self| (of.ty, of.a_along_k, of.b_along_k);
        (kind(self) == kind(other)).then(|| factors.fold(1.0, f64::max))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Winner {
    pub product: GemmKey,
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
    let ty = crate::base::element::ElementType::F32;
    let product = |m| GemmKey { ty, batch: 1, m, n: 512, k: 512, a_along_k: true, b_along_k: false };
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
}
