// Where a lane's sums lie, for both of NVIDIA's instructions.

DEVICE int sum_row(int lane, int r) { return lane / 4 + (r & 2) * 4; }
DEVICE int sum_col(int lane, int r) { return lane % 4 * 2 + (r & 1) + (r & 4) * 2; }
