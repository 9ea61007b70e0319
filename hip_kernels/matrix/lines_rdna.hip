// Where the pipeline keeps a tile in RDNA's shared memory: a line of 128 bytes along k for each row. A lane reads up
// to all eight pieces of its line, and a swizzle would take an address register for each, so the lines are padded.

// The first padding spreads the rows of a fragment over the banks. The second spreads the writes of an input that is
// transposed, whose neighbouring lanes are eight rows apart.
constexpr int place(int line, int byte) { return line * (128 + 16) + line / 8 * 32 + byte; }

// The place that is `lines` and `bytes` on from another, where the lines' sum does not carry into its fourth bit.
constexpr int moved(int from, int lines, int bytes) { return from + place(lines, bytes); }
