#include "libraries.cuh"

#include <dlfcn.h>
#include <stdio.h>

/* Earlier versions install their own handler for SIGUSR1, with which Slurm announces the time limit. */
constexpr int OLDEST_NCCL = NCCL_VERSION(2, 14, 0);

Libraries nvidia;

/* The library stays loaded: its threads and exit handlers outlive any one device. */
static bool open_library(void **library, const char *stem, int major, error *err)
{
    char name[64];
    snprintf(name, sizeof name, "%s.so.%d", stem, major);
    *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    return *library || error_set(err, "cannot load %s (%s): load its module, or add its folder to LD_LIBRARY_PATH",
                                 name, dlerror());
}

template <typename Function> static bool find(Function *function, void *library, const char *name, error *err)
{
    *function = reinterpret_cast<Function>(dlsym(library, name));
    return *function || error_set(err, "NVIDIA's libraries lack %s: use CUDA 12 and NCCL 2.14, or later ones", name);
}

/* Each loader below expands to a chain of these. */
#define AND_FIND(function) &&find(&nvidia.function, library, #function, err)

bool libraries_load_cublaslt(error *err)
{
    void *library = nullptr;
    return open_library(&library, "libcublasLt", CUBLAS_VER_MAJOR, err) CUBLASLT_FUNCTIONS(AND_FIND);
}

bool libraries_load_driver(error *err)
{
    void *library = nullptr;
    return open_library(&library, "libcuda", 1, err) DRIVER_FUNCTIONS(AND_FIND);
}

VersionText libraries_cublaslt_version()
{
    int code = (int)nvidia.cublasLtGetVersion();
    VersionText version;
    snprintf(version.text, sizeof version.text, "%d.%d.%d", code / 10000, code % 10000 / 100, code % 100);
    return version;
}

bool libraries_load_nccl(error *err)
{
    void *library = nullptr;
    bool is_loaded = open_library(&library, "libnccl", NCCL_MAJOR, err) NCCL_FUNCTIONS(AND_FIND);
    if (!is_loaded)
        return false;
    if (nvidia.ncclGetVersion(&nvidia.nccl_version) != ncclSuccess || nvidia.nccl_version < OLDEST_NCCL)
        return error_set(err, "NCCL's version code is %d: put NCCL 2.14 or later first in LD_LIBRARY_PATH",
                         nvidia.nccl_version);
    return true;
}
