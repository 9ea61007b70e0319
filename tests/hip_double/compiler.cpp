// hipRTC and comgr, on g++.
//
// To test the tests, HIP_DOUBLE_PLANT=OLD=>NEW replaces the first OLD in each kernel's text.

#include <cstring>
#include <dlfcn.h>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include "double.h"

namespace {

constexpr int SUCCESS = 0, OUT_OF_MEMORY = 1, COMPILATION = 6;
constexpr const char *KNOWN[] = {"amdgcn-amd-amdhsa--gfx942", "amdgcn-amd-amdhsa--gfx950", "amdgcn-amd-amdhsa--gfx1030",
                                 "amdgcn-amd-amdhsa--gfx1100", "amdgcn-amd-amdhsa--gfx1201"};

// Every access through a pointer becomes a call into fibers.cpp.
constexpr const char *FLAGS =
    " -O1 -shared -fPIC -w -fno-strict-aliasing -fno-gnu-unique -Wl,-Bsymbolic -fsanitize=kernel-address"
    " --param asan-instrumentation-with-call-threshold=0 --param asan-stack=0 --param asan-globals=0 -fno-math-errno";

constexpr const char *ENTRY = R"(
extern "C" const char double_target[] = DOUBLE_TARGET;
extern "C" const unsigned long double_parameter_bytes = sizeof(Params);
extern "C" __attribute__((no_sanitize_address)) void double_entry(const void *from) {
    Params p;
    __builtin_memcpy(&p, from, sizeof p);
    run(p);
}
)";

struct Program {
    std::string text, log, code;
};

std::string contents(const std::string &path) {
    std::ostringstream text;
    text << std::ifstream(path, std::ios::binary).rdbuf();
    return text.str();
}

std::string plant(std::string text) {
    const std::string change = getenv("HIP_DOUBLE_PLANT") ? getenv("HIP_DOUBLE_PLANT") : "";
    const size_t arrow = change.find("=>"), at = text.find(change.substr(0, arrow));
    return arrow == change.npos || at == text.npos ? text : text.replace(at, arrow, change.substr(arrow + 2));
}

} // namespace

EXPORT int amd_comgr_get_isa_count(size_t *count) { return *count = std::size(KNOWN), SUCCESS; }
EXPORT int amd_comgr_get_isa_name(size_t index, const char **name) { return *name = KNOWN[index], SUCCESS; }

EXPORT int hiprtcVersion(int *major, int *minor) { return *major = 9, *minor = 0, SUCCESS; }
EXPORT int hiprtcCreateProgram(Program **program, const char *text, const char *, int, const char **, const char **) {
    if (fault_in(__func__)) return OUT_OF_MEMORY;
    return note_made(*program = new Program{plant(text), "", ""}, 0), SUCCESS;
}
EXPORT int hiprtcDestroyProgram(Program **program) { return note_freed(*program), delete *program, SUCCESS; }
EXPORT int hiprtcGetProgramLogSize(Program *program, size_t *bytes) { return *bytes = program->log.size(), SUCCESS; }
EXPORT int hiprtcGetProgramLog(Program *program, char *to) {
    return program->log.copy(to, program->log.size()), SUCCESS;
}
EXPORT int hiprtcGetCodeSize(Program *program, size_t *bytes) { return *bytes = program->code.size(), SUCCESS; }
EXPORT int hiprtcGetCode(Program *program, char *to) { return program->code.copy(to, program->code.size()), SUCCESS; }

EXPORT int hiprtcCompileProgram(Program *program, int count, const char **options) {
    if (const Fault fault = fault_in(__func__)) return fault == EXHAUSTED ? OUT_OF_MEMORY : COMPILATION;
    Dl_info self;
    dladdr(reinterpret_cast<void *>(hiprtcVersion), &self);
    const std::string library = std::filesystem::canonical(self.dli_fname),
                      home = std::filesystem::path(library).parent_path();
    std::string command = "g++ -include '" + home + "/device.h'" + FLAGS;
    for (int i = 0; i < count; i++) {
        const std::string option = options[i], flag = "--offload-arch=";
        if (option.rfind(flag, 0) == 0) {
            const std::string target = option.substr(flag.size()), architecture = target.substr(0, target.find(':'));
            bool is_known = false;
            for (const std::string triple : KNOWN) is_known |= triple == "amdgcn-amd-amdhsa--" + architecture;
            if (!is_known) abort(); // The real one crashes too.
            command += " -DDOUBLE_" + architecture + " '-DDOUBLE_TARGET=\"" + target + "\"'";
        } else if (option != "-O3") {
            command += " '" + option + "'";
        }
    }
    // The fault tests turn the backend's cache off, and open hundreds of devices on one thread.
    thread_local std::map<std::string, std::string> compiled;
    std::string &known = compiled[command + program->text];
    if (!known.empty()) return program->code = known, SUCCESS;
    // The real one also leaves no log when it has no temporary folder.
    std::string folder = std::string(getenv("TMPDIR") ? getenv("TMPDIR") : P_tmpdir) + "/hip-double-XXXXXX";
    if (!mkdtemp(folder.data())) return COMPILATION;
    const std::string base = folder + "/kernel";
    std::ofstream(base + ".cpp") << program->text << ENTRY;
    const int status =
        system((command + " " + base + ".cpp '" + library + "' -o " + base + ".so 2>" + base + ".log").c_str());
    const std::string code = contents(base + ".so");
    const uint64_t bytes = code.size();
    program->log = contents(base + ".log");
    program->code = std::string(reinterpret_cast<const char *>(&bytes), sizeof bytes) + code;
    std::filesystem::remove_all(folder);
    if (!status) known = program->code;
    return status ? COMPILATION : SUCCESS;
}
