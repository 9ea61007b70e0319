//! A stable counting sort on the host, for keys such as rows.

use crate::base::error::{Result, zeroed_vec};

/// Items sorted stably by a key below `keys`: the offset of each key's run and then their number, and the items.
pub(super) fn group_by_key<T: bytemuck::Pod>(
    keys: u64,
    items: impl Iterator<Item = (u32, T)> + Clone,
) -> Result<(Vec<u32>, Vec<T>)> {
    // Shifted by one, so that advancing each run's cursor leaves the offsets behind.
    let mut offsets = zeroed_vec::<u32>(keys + 2)?;
    items.clone().for_each(|(key, _)| offsets[key as usize + 2] += 1);
    (2..offsets.len()).for_each(|i| offsets[i] += offsets[i - 1]);
    let mut grouped = zeroed_vec(offsets.pop().unwrap_or(0).into())?;
    for (key, item) in items {
        let cursor = &mut offsets[key as usize + 1];
        grouped[*cursor as usize] = item;
        *cursor += 1;
    }
    Ok((offsets, grouped))
}
