//! A stable counting sort, for keys such as rows and levels.

use crate::base::error::{Result, zeroed_vec};

/// The two halves of the sort: count the keys, then draw each item's place in the same order.
pub(crate) struct Places(Vec<u32>);

impl Places {
    /// For items with these keys, all below `bound`.
    pub fn count(bound: u64, keys: impl Iterator<Item = u32>) -> Result<Self> {
        // Shifted by one, so that advancing each run's cursor leaves the offsets behind.
        let mut offsets = zeroed_vec::<u32>(bound + 2)?;
        keys.for_each(|key| offsets[key as usize + 2] += 1);
        (2..offsets.len()).for_each(|i| offsets[i] += offsets[i - 1]);
        Ok(Self(offsets))
    }

    #[inline]
    pub fn draw(&mut self, key: u32) -> u32 {
        let cursor = &mut self.0[key as usize + 1];
        *cursor += 1;
        *cursor - 1
    }

    /// Once every place is drawn: the offset of each key's run, then the number of items.
    pub fn into_offsets(mut self) -> Vec<u32> {
        self.0.pop();
        self.0
    }
}

/// Items sorted stably by a key below `keys`: the offset of each key's run, and the items.
pub(crate) fn group_by_key<T: bytemuck::Pod>(
    keys: u64,
    items: impl Iterator<Item = (u32, T)> + Clone,
) -> Result<(Vec<u32>, Vec<T>)> {
    let mut places = Places::count(keys, items.clone().map(|(key, _)| key))?;
    let mut grouped = zeroed_vec(places.0[keys as usize + 1].into())?;
    items.for_each(|(key, item)| grouped[places.draw(key) as usize] = item);
    Ok((places.into_offsets(), grouped))
}
