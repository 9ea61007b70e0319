# Installs what the test layers need, saying so first. Sourced by scripts/test and .ci/run.
# shellcheck shell=bash

tools="${WAVELIN_TEST_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/wavelin-test}"
export CHROMIUM="${CHROMIUM:-chromium}"

have() {
    command -v "$1" >/dev/null
}

# system_install APT_PACKAGES DNF_PACKAGES PACMAN_PACKAGES
# shellcheck disable=SC2086
system_install() {
    local sudo=""
    [ "$(id -u)" = 0 ] || sudo=sudo
    if have apt-get; then
        echo "Installing with apt-get: $1"
        $sudo apt-get update -qq && $sudo apt-get install -y -qq --no-install-recommends $1 >/dev/null
    elif have dnf; then
        echo "Installing with dnf: $2"
        $sudo dnf install -y -q $2
    elif have pacman; then
        echo "Installing with pacman: $3"
        $sudo pacman -S --needed --noconfirm $3
    else
        echo "No known package manager; install the equivalent of: $1"
        return 1
    fi
}

# conda_install FOLDER PACKAGE...
conda_install() {
    local prefix="$tools/$1"
    shift
    [ "$(cat "$prefix/.installed" 2>/dev/null)" = "$*" ] && return
    have micromamba || return 1
    echo "Installing from conda-forge into $prefix: $*"
    rm -rf "$prefix"
    local log
    if ! log="$(micromamba create -y -p "$prefix" --override-channels -c conda-forge "$@" 2>&1)"; then
        echo "$log"
        return 1
    fi
    echo "$*" >"$prefix/.installed"
}

# pip_install FOLDER PACKAGE...
pip_install() {
    local prefix="$tools/$1"
    shift
    [ "$(cat "$prefix/.installed" 2>/dev/null)" = "$*" ] && return
    python3 -c 'import ensurepip' 2>/dev/null || system_install python3-venv python3 python || return
    echo "Installing from PyPI into $prefix: $*"
    python3 -m venv --clear "$prefix" && "$prefix/bin/pip" install --quiet --disable-pip-version-check "$@" || return
    echo "$*" >"$prefix/.installed"
}

# The address from which this Debian system gets its own release.
debian_mirror() {
    local release
    release="$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)"
    # shellcheck disable=SC2016
    apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' |
        awk -v release="$release" '$1 == release && !found++ { print $2 } END { exit !found }'
}

# debian_unpack FOLDER RELEASE PACKAGE...
# Unpacks another release's packages and all that they need, down to the C library. The system's own are not touched.
debian_unpack() {
    local prefix="$tools/$1" keys=/usr/share/keyrings/debian-archive-keyring.gpg mirror log package
    shift
    [ "$(cat "$prefix/.installed" 2>/dev/null)" = "$*" ] && return
    have apt-get && grep -qx ID=debian /etc/os-release && mirror="$(debian_mirror)" || return 1
    echo "Unpacking from Debian $1 into $prefix: ${*:2}"
    local state="$prefix/apt"
    rm -rf "$prefix"
    mkdir -p "$state"/{lists/partial,archives/partial,parts}
    touch "$state/status"
    echo "deb [signed-by=$keys target=Packages] $mirror $1 main" >"$state/sources.list"
    local apt=(apt-get -qq -o Acquire::Retries=3 -o "Dir::State=$state" -o "Dir::State::status=$state/status"
        -o "Dir::Cache=$state" -o "Dir::Etc::sourcelist=$state/sources.list" -o "Dir::Etc::sourceparts=$state/parts"
        -o Debug::NoLocking=true)
    if ! log="$({ "${apt[@]}" update && "${apt[@]}" install -y --download-only --no-install-recommends "${@:2}"; } 2>&1)"; then
        echo "$log"
        return 1
    fi
    for package in "$state"/archives/*.deb; do
        dpkg-deb --extract "$package" "$prefix" || return
    done
    rm -rf "$state"
    echo "$*" >"$prefix/.installed"
}

is_installed() {
    [ -f "$tools/$1/.installed" ]
}

# Makes Mesa's software Vulkan driver the only one. Only conda-forge's build has cooperative matrices.
use_lavapipe() {
    PATH="$PATH:/sbin" ldconfig -p | grep libvulkan.so.1 >/dev/null ||
        system_install libvulkan1 vulkan-loader vulkan-icd-loader || return
    local share="$tools/mesa/share"
    if ! conda_install mesa 'mesa-lavapipe>=26.2'; then
        share=/usr/share
        compgen -G "$share/vulkan/icd.d/lvp_icd*.json" >/dev/null ||
            system_install mesa-vulkan-drivers mesa-vulkan-drivers vulkan-swrast || return
    fi
    VK_DRIVER_FILES="$(compgen -G "$share/vulkan/icd.d/lvp_icd*.json" | paste -sd:)"
    # Loaders before 1.3.207 know only the second name.
    export VK_DRIVER_FILES VK_ICD_FILENAMES="$VK_DRIVER_FILES"
}

# Mesa's drivers for real GPUs, and the shims that stand in for those GPUs' kernel drivers. Debian 14 is the first
# release whose Mesa knows RDNA 4 and Apple's M1.
use_mesa_shims() {
    debian_unpack mesa-shims forky mesa-drm-shim mesa-vulkan-drivers
}

has_gxx() {
    have g++ && [ "$(g++ -dumpversion | cut -d. -f1)" -ge 12 ]
}

use_gxx() {
    have g++ || system_install g++ gcc-c++ gcc
}

has_rocm() {
    is_installed rocm && have clang-22 && have ld.lld-22 && have llvm-objdump-22
}

# ROCm's runtime and hipRTC, and an LLVM that knows the newest targets and can read their code.
use_rocm() {
    conda_install rocm hip-runtime-amd=6.3.3 rocm-device-libs || return
    has_rocm || { have apt-get && system_install "clang-22 lld-22 llvm-22" "" ""; }
}

# NVIDIA's run-time compiler and its disassembler, neither of which needs a driver.
use_nvrtc() {
    conda_install nvrtc cuda-nvrtc=13.0 cuda-nvdisasm
}

# The mpi crate generates its bindings with libclang.
has_libclang() {
    [ -n "${LIBCLANG_PATH:-}" ] || compgen -G "/usr/lib/llvm-*/lib/libclang*.so*" >/dev/null || ! have apt-get
}

has_mpi() {
    have mpicc && have mpirun && has_libclang
}

use_mpi() {
    { have mpicc && have mpirun; } || system_install "libopenmpi-dev openmpi-bin" openmpi-devel openmpi || return
    has_libclang || system_install libclang-dev "" ""
}

# The checks of the CPU benchmark's script, and the libraries whose types they read.
use_python_checks() {
    pip_install python 'ruff~=0.17.0' 'mypy~=2.5.0' scipy scipy-stubs
}

# Puts a toolchain that can build for wasm32 first on the PATH, unless the user's own can or rustup can make it.
use_wasm() {
    [ -d "$(rustc --print target-libdir --target wasm32-unknown-unknown)" ] && return
    if conda_install rust-wasm rust=1.96 rust-std-wasm32-unknown-unknown=1.96; then
        PATH="$tools/rust-wasm/bin:$PATH"
    else
        have rustup && echo "Installing with rustup: wasm32-unknown-unknown" && rustup target add wasm32-unknown-unknown
    fi
}

# The browser, what drives it, and what builds the page. The other layers keep their compiler.
use_browser() {
    have "$CHROMIUM" || system_install chromium chromium chromium || return
    pip_install playwright 'playwright~=1.66' 'pytest~=9.2' && (use_wasm)
}
