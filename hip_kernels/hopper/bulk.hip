// Hopper's copy engine, and the barriers in shared memory that count its bytes.

// What the driver made of an input's address, sizes and strides. See src/backend/hip/tensor_map.rs.
struct alignas(64) TensorMap {
    u64 opaque[16];
};

// It opens when its count of threads has arrived and the bytes that they announced have landed, and then starts its
// next round. Only waves of the same workgroup open it, and those all run at once, so a wait always ends.
struct Gate {
    u32 address;

    // A barrier must follow.
    DEVICE void set_up(int count) const {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(count) : "memory");
        asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    }

    DEVICE void arrive() const { asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address) : "memory"); }

    DEVICE void announce(int bytes) const {
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(bytes) : "memory");
    }

    // Until the round of this parity is over. Before the first round, an odd one counts as over.
    DEVICE void await(u32 parity) const {
        u32 is_open;
        do {
            asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                         : "=r"(is_open)
                         : "r"(address), "r"(parity)
                         : "memory");
        } while (!is_open);
    }
};

// Starts the copy of the map's box at this row and step of k. What lies outside the input is not read, and lands as
// zeros.
template <bool ALONG_K> DEVICE void begin_box(u8 *to, const TensorMap &map, int entry, int row, int k, Gate landed) {
    asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%2, %3, %4}], [%5];" ::"r"(shared_address(to)),
                 "l"(&map), "r"(ALONG_K ? k : row), "r"(ALONG_K ? row : k), "r"(entry), "r"(landed.address)
                 : "memory");
}
