// Where the pipeline keeps a tile in CDNA's shared memory: a line of 128 bytes along k for each row, with no padding.
// A line's eight pieces are exchanged by its number, so that lanes that are served together meet no bank twice.

// The first term spreads the rows of a fragment. The second spreads the writes of an input that is transposed, whose
// neighbouring lanes are eight rows apart.
constexpr int swizzle(u32 line) { return line % 8 ^ line / 8 % 4 * 2; }

constexpr int place(int line, int byte) { return line * 128 + (byte ^ swizzle(line) * 16); }

// The place that is `lines` and `bytes` on from another, where neither sum carries in the bits that are swizzled.
// Most of it then goes into an instruction's constant offset.
constexpr int moved(int from, int lines, int bytes) { return (from ^ place(lines, bytes) % 128) + lines * 128; }
