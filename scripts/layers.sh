# The test layers, in the order that scripts/test runs them.
#
#   layer NAME NEED SUMMARY     NEED is a function below, which installs and sets up, or says why it cannot.
#   step [VARIABLE=VALUE]... lib|doc|TEST_TARGET [HARNESS_ARGUMENT]...
#   step [VARIABLE=VALUE]... example NAME
#   step call FUNCTION
#   beside_the_others           In a full run, the layer takes the cores that the others leave idle.
#
# A layer's steps run at the same time, and each must pass at least one test.
# shellcheck shell=bash disable=SC2154

layer unit nothing "The library's unit tests, and every WGSL kernel through naga"
step lib

layer layout nothing "Which module may import which"
step layout

layer cli nothing "The command line, and the files and logs that it reads"
for target in cli files kernel matrix_market replay shapes; do
    step $target
done

layer limits nothing "Endless input, a full disk, and host memory running out"
step limits
step host_memory

layer compat nothing "Programs, command lines and tuning files of earlier releases"
step compat

layer docs nothing "The code in the manual, and the examples"
step doc
for example in examples/*.rs; do
    # Those two run where their backend has a device.
    [[ $example == *_interop.rs ]] || step example "$(basename "$example" .rs)"
done

layer data public_data "Public matrices, from the folder that WAVELIN_TEST_DATA names"
step public_data

layer cpu nothing "The conformance suite on the CPU backend, and that backend's threads"
step conformance cpu/
step threads

layer wgpu matrix_adapter "The suite through WGSL, with all of the adapter's features"
step conformance wgpu/
step lib --ignored wgpu::tiles::registers

layer wgpu-defaults adapter "The same with WebGPU's defaults only"
step WAVELIN_WGPU_DEFAULTS=1 conformance wgpu/
step files --ignored a_device_without_f64
step lib --ignored wgpu::open sink::on_wgpu

layer wgpu-wide lavapipe "The same with 16-wide subgroups and no bounds checks, as SPIR-V, and with other GPUs' matrices"
step LP_NATIVE_VECTOR_WIDTH=512 WAVELIN_WGPU_CHECKS=0 conformance wgpu/
step LP_NATIVE_VECTOR_WIDTH=128 conformance wgpu/gemm/
step lib --ignored wgpu::spirv wgpu::tiles::stand_in

layer wgpu-interop adapter "Sharing a device with the caller's own wgpu code"
step example wgpu_interop
step compat --ignored wgpu_interop

layer hip gxx "The suite on a host double of ROCm"
step hip_double

layer hip-interop double "Sharing a stream with the caller's own HIP code"
step example hip_interop
step compat --ignored hip_interop
step lib --ignored sink::on_hip

# Faults are a whole process's, so each process runs one test at a time.
layer faults gxx "Each driver call failing in turn, and memory under load"
step faults wgpu/100000
step faults wgpu/ --skip 100000
step faults --skip wgpu/

layer browser chromium "The suite and the test page in Chromium, and every WGSL kernel through its compiler"
step call page_tests
beside_the_others

layer amd rocm "The HIP kernels through AMD's compilers"
step lib --ignored hip::compilation::amd hip::compilation::figures
beside_the_others

layer nvidia nvrtc "The HIP kernels through NVIDIA's compiler"
step lib --ignored hip::compilation::nvidia
beside_the_others

layer radv mesa_shims "The WGSL kernels through Mesa's compilers for AMD's GPUs and Apple's M1"
step lib --ignored wgpu::compilation
beside_the_others

layer mpi mpi "The MPI example, on one rank and on several"
step call ranks_agree

layer llama nothing "The language model example, on a tiny seeded model"
step call llama_tests

# It builds the library again, and its model is too small to repay optimising that.
llama_tests() {
    local said
    said="$(CARGO_PROFILE_DEV_OPT_LEVEL=0 WAVELIN_DEVICE=cpu cargo test --locked --quiet --no-default-features \
        --manifest-path examples/llama/Cargo.toml --target-dir "$target_dir" 2>&1)" &&
        [[ $said == *"test result: ok. "[1-9]* ]] && return
    echo "$said"
    return 1
}

page_tests() {
    export WAVELIN_TEST_WGSL="$scratch/wgsl" WAVELIN_TEST_PAGE="$target_dir/page" PYTHONDONTWRITEBYTECODE=1
    mkdir "$WAVELIN_TEST_WGSL" && cargo_with test --lib a_browsers_kernels && scripts/page --build &&
        "$tools/playwright/bin/pytest" --quiet --capture=tee-sys -p no:cacheprovider web/tests
}

# The ranks use the CPU, which saves building wgpu again.
ranks_agree() {
    local ranks said steps answer plain one wanted
    cargo build --locked --quiet --no-default-features --manifest-path examples/mpi_cg/Cargo.toml \
        --target-dir "$target_dir" || return
    local run=(timeout 300 mpirun --allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo
        --mca btl "self,tcp" --mca btl_tcp_if_include lo)
    said="$("${run[@]}" -n 1 "$target_dir/debug/mpi_cg" local)" || return
    read -r _ plain wanted <<<"$said"
    echo "Plain multigrid: $said"
    for ranks in 1 2 4; do
        said="$("${run[@]}" -n "$ranks" "$target_dir/debug/mpi_cg")" || return
        read -r _ steps answer <<<"$said"
        echo "On $ranks: $said"
        # One rank takes no more steps than plain multigrid, and more ranks at most half as many again.
        [ "$answer" = "$wanted" ] && ((0 < ${one:=$steps} && one <= plain && 2 * steps <= 3 * one)) || return
    done
}

# install_for NEED. It runs while cargo builds, so it cannot use wavelin.
install_for() {
    case "$(uname) $1" in
    "Linux public_data" | Linux*adapter | "Linux lavapipe") use_lavapipe ;;
    "Linux gxx" | "Linux double") use_lavapipe && use_gxx ;;
    "Linux rocm") use_rocm ;;
    "Linux nvrtc") use_nvrtc ;;
    "Linux mesa_shims") use_mesa_shims ;;
    *chromium) use_browser ;;
    *mpi) use_mpi ;;
    esac
}

lacks() {
    echo "$1"
    return 1
}

on_linux() {
    [ "$(uname)" = Linux ] || lacks "it needs Linux"
}

offers() {
    "$target_dir/debug/wavelin" devices --json --device wgpu 2>/dev/null | grep "$1" >/dev/null
}

need_nothing() {
    true
}

need_public_data() {
    [ -n "${WAVELIN_TEST_DATA:-}" ] || lacks "WAVELIN_TEST_DATA names no folder of public matrices"
}

need_adapter() {
    offers '"available":true' || lacks "no adapter was found"
}

need_matrix_adapter() {
    need_adapter || return
    offers gemm/matrix || not_run "wgpu on cooperative matrices: this adapter has none; conda-forge's lavapipe does"
}

need_lavapipe() {
    offers llvmpipe || lacks "it needs lavapipe"
}

need_gxx() {
    on_linux && { has_gxx || lacks "it needs g++ 12 or later"; }
}

# Listing that target's tests builds the double, in a folder named by its sources.
need_double() {
    need_gxx || return
    cargo_with test --test hip_double -- --list >/dev/null || exit
    # shellcheck disable=SC2012
    ROCM_PATH="$(ls -dt "$tools"/hip-double-* | head -1)"
    export ROCM_PATH WAVELIN_CACHE_DIR=""
}

need_rocm() {
    on_linux && { has_rocm || lacks "it needs micromamba and LLVM 22"; } || return
    export ROCM_PATH="$tools/rocm" WAVELIN_CACHE_DIR="$tools/listings"
}

need_nvrtc() {
    on_linux && { is_installed nvrtc || lacks "it needs micromamba"; } || return
    export WAVELIN_CACHE_DIR="$tools/listings"
    # If cargo saw this variable, it would build cudarc and the tests again, here and then for the next layer.
    # shellcheck disable=SC2034
    runner="['env', 'CUDA_PATH=$tools/nvrtc']"
}

need_mesa_shims() {
    on_linux && { is_installed mesa-shims || lacks "it needs Debian, from whose mirror it unpacks a newer Mesa"; } || return
    export WAVELIN_TEST_MESA="$tools/mesa-shims"
}

need_mpi() {
    has_mpi || lacks "it needs Open MPI and libclang"
}

need_chromium() {
    have "$CHROMIUM" || lacks "it needs Chromium, or Chrome in CHROMIUM" || return
    is_installed playwright || lacks "it needs Python and Playwright" || return
    (use_wasm >/dev/null) || lacks "it needs Rust's library for wasm32, from rustup or micromamba"
}
