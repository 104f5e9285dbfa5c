/* The dynamic loader, which hands out the stand-ins. */
#include "internal.hpp"

#include "libraries.cuh"

#include <map>

using Symbols = std::map<std::string, void *>;

#define SYMBOL(function) {#function, reinterpret_cast<void *>(function)},

void *emulator::open_library(const char *name, int)
{
    static std::map<std::string, Symbols> libraries = {
        {"libcublasLt.so." + std::to_string(CUBLAS_VER_MAJOR), {CUBLASLT_FUNCTIONS(SYMBOL)}},
        {"libcuda.so.1", {DRIVER_FUNCTIONS(SYMBOL)}},
        {"libnccl.so.2", {NCCL_FUNCTIONS(SYMBOL)}},
    };
    auto found = libraries.find(name);
    return found == libraries.end() || setting("MISSING", "") == name ? nullptr : &found->second;
}

void *emulator::find_symbol(void *library, const char *name)
{
    const auto &symbols = *static_cast<Symbols *>(library);
    auto found = symbols.find(name);
    return found == symbols.end() || setting("MISSING", "") == name ? nullptr : found->second;
}

const char *emulator::library_error()
{
    return "no such file";
}
