//! Turns the commands of one submission into wgpu's.

use super::commands::{Command, Grid, SLOT_ALIGNMENT, Transfer};
use super::stamp::Stamps;

/// The commands with their stamps, and the contents of the parameter buffer that they expect. The last of them
/// is the copy into `receipt`.
pub(super) fn encode(
    device: &wgpu::Device,
    commands: &[Command],
    stamps: &mut Stamps,
    receipt: Option<&wgpu::Buffer>,
) -> (wgpu::CommandBuffer, Vec<u8>) {
    let mut encoder = device.create_command_encoder(&wgpu::CommandEncoderDescriptor::default());
    let (mut parameters, mut rest) = (Vec::<u8>::with_capacity((commands.len() + 1) * 2 * SLOT_ALIGNMENT), commands);
    // Each round is a pass and then a run of copies. Even an empty batch has a stamp, so no two receipts are equal.
    loop {
        let dispatches = rest.iter().map_while(Command::as_dispatch);
        rest = &rest[dispatches.clone().count()..];
        let transfers = rest.iter().map_while(Command::as_transfer);
        rest = &rest[transfers.clone().count()..];
        let stamp = (stamps.loses_parts || rest.is_empty()).then(|| stamps.stamp());
        let (mut pass, mut pipeline) = (None, None);
        for Grid { dispatch, first, grid } in dispatches.chain(&stamp) {
            let pass = pass.get_or_insert_with(|| encoder.begin_compute_pass(&Default::default()).forget_lifetime());
            let slot = parameters.len();
            parameters.extend_from_slice(bytemuck::bytes_of(first));
            parameters.extend_from_slice(bytemuck::cast_slice(&dispatch.parameters[1..]));
            parameters.resize(parameters.len().next_multiple_of(SLOT_ALIGNMENT), 0);
            if pipeline.replace(&dispatch.pipeline) != Some(&dispatch.pipeline) {
                pass.set_pipeline(&dispatch.pipeline);
            }
            pass.set_bind_group(0, &dispatch.bindings, &[slot as u32]);
            pass.dispatch_workgroups(grid[0], grid[1], 1);
        }
        drop(pass);
        // A receipt vouches for the copies into its own buffer.
        let mut needs_mark = false;
        for Transfer { src, bytes, dst, offset } in transfers {
            encoder.copy_buffer_to_buffer(src, bytes.start, dst, *offset, bytes.end - bytes.start);
            needs_mark |= Some(dst) != receipt;
        }
        if needs_mark && stamp.is_some() {
            stamps.mark(&mut encoder);
        }
        if rest.is_empty() {
            receipt.inspect(|receipt| stamps.sign(&mut encoder, receipt));
            return (encoder.finish(), parameters);
        }
    }
}
