/* The rest of the CUDA runtime: the GPUs on offer, errors and launches. */
#include "internal.hpp"

#include <map>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

namespace emulator
{

constexpr int MULTIPROCESSORS = 2; /* by default; few, so that small tests make kernels loop */
constexpr size_t SHARED_BYTES_BY_DEFAULT = 48 << 10;

static thread_local cudaError_t last_error;
static thread_local int current_index; /* a new thread starts on the first GPU, whatever the others chose */
static bool runs_ampere_code = true, runs_hopper_code; /* as of the last launch */
static std::map<const void *, size_t> opted_in_bytes;

cudaError_t failure(cudaError_t status)
{
    return last_error = status;
}

/* A digit for each GPU that this process can see. */
static std::string visible_gpus()
{
    return setting("GPUS", "01234567");
}

int current_gpu()
{
    return visible_gpus().at((size_t)current_index);
}

int64_t gpu_bytes()
{
    return number_setting("MEMORY_MB", 4096) << 20;
}

int gpu_capability()
{
    return (int)number_setting("SM", 90);
}

/* The architecture that the kernels were compiled for, or 0 if none suits this GPU. */
static int code_version()
{
    int code = (int)number_setting("CODE", gpu_capability());
    return code <= gpu_capability() ? code : 0;
}

static bool has_hopper_code()
{
    return code_version() == 90 && gpu_capability() == 90;
}

/* Any other GPU from sm_80 on gets sm_86's and sm_89's, which have the least. */
static int shared_bytes_by_opt_in()
{
    int capability = gpu_capability();
    return (capability == 90 ? 227 : capability == 75 ? 64 : capability < 80 ? 96 : 99) << 10;
}

void require_hopper(const char *instruction)
{
    if (!runs_hopper_code)
        refuse("%s traps in code for any GPU but sm_90", instruction);
}

void require_ampere(const char *instruction)
{
    if (!runs_ampere_code)
        refuse("%s traps in code for a GPU before sm_80", instruction);
}

/* A struct does not say which of its words are pointers, so any that leads into the host's memory is taken for one. */
void check_argument(const void *argument, size_t bytes)
{
    for (size_t offset = 0; offset + sizeof(void *) <= bytes; offset += sizeof(void *)) {
        char *word = nullptr;
        memcpy(&word, static_cast<const char *>(argument) + offset, sizeof word);
        /* Smaller numbers are sizes, or pairs of them, even where they lead into a sanitizer's shadow memory. */
        if ((uintptr_t)word >> 46 == 0 || is_device_memory(word, 0))
            continue;
        unsigned char resident = 0;
        if (mincore(word - (uintptr_t)word % (uintptr_t)getpagesize(), 1, &resident) == 0)
            refuse("a kernel's argument holds the host pointer %p, at offset %zu", (void *)word, offset);
    }
}

static void __launch_bounds__(LANES) kernel_of_one_warp()
{
}

/* See __launch_bounds__ in emulator.hpp. */
static unsigned thread_bound(const void *kernel)
{
    void (*volatile reference)() = kernel_of_one_warp; /* or the compiler takes the address to be aligned */
    uintptr_t bytes_per_warp = (uintptr_t)reference % EMULATOR_KERNEL_ALIGNMENT;
    require(bytes_per_warp > 0);
    return (unsigned)((uintptr_t)kernel % EMULATOR_KERNEL_ALIGNMENT / bytes_per_warp * LANES);
}

cudaError_t launch(const cudaLaunchConfig_t *config, const void *kernel, std::function<void()> thread)
{
    dim3 grid = config->gridDim, block = config->blockDim;
    if (grid.x == 0 || grid.x > INT32_MAX || grid.y == 0 || grid.y > UINT16_MAX || block.x == 0 || block.x > 1024)
        return failure(cudaErrorInvalidConfiguration);
    if (code_version() == 0)
        return failure(cudaErrorNoKernelImageForDevice);
    if (block.x > thread_bound(kernel))
        refuse("a block of %u threads exceeds the kernel's __launch_bounds__ of %u", block.x, thread_bound(kernel));
    auto opt_in = opted_in_bytes.find(kernel);
    if (config->dynamicSmemBytes > (opt_in == opted_in_bytes.end() ? SHARED_BYTES_BY_DEFAULT : opt_in->second))
        refuse("a kernel asks for %zu bytes of shared memory without opting in", config->dynamicSmemBytes);
    runs_ampere_code = code_version() >= 80;
    runs_hopper_code = has_hopper_code();
    double nominal_s = THREAD_S * grid.x * grid.y * block.x;
    enqueue(
        config->stream, [config = *config, thread = std::move(thread)] { run_grid(config, thread); }, nominal_s);
    return cudaSuccess;
}

} // namespace emulator

using namespace emulator;

cudaError_t cudaFuncSetAttribute(const void *kernel, cudaFuncAttribute attribute, int value)
{
    if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize || value < 0 || value > shared_bytes_by_opt_in())
        return failure(cudaErrorInvalidValue);
    opted_in_bytes[kernel] = (size_t)value;
    return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes, const void *)
{
    if (code_version() == 0)
        return failure(cudaErrorNoKernelImageForDevice);
    *attributes = {};
    attributes->ptxVersion = code_version();
    attributes->numRegs = has_hopper_code() ? 168 : 32; /* of Hopper's kernels, or of those that stand in for them */
    return cudaSuccess;
}

/* As many as any kernel could reach, which asks the most of the scratch area. */
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *, int threads, size_t,
                                                                   unsigned)
{
    *blocks = (int)min64(32, 2048 / threads);
    return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *version)
{
    *version = (int)number_setting("DRIVER", CUDART_VERSION);
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count)
{
    int driver = 0;
    cudaDriverGetVersion(&driver);
    if (driver / 1000 < CUDART_VERSION / 1000)
        return failure(cudaErrorInsufficientDriver);
    *count = (int)visible_gpus().size();
    return *count > 0 ? cudaSuccess : failure(cudaErrorNoDevice);
}

cudaError_t cudaSetDevice(int index)
{
    if ((size_t)index >= visible_gpus().size())
        return failure(cudaErrorInvalidDevice);
    current_index = index;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int index)
{
    if ((size_t)index >= visible_gpus().size())
        return failure(cudaErrorInvalidDevice);
    *properties = {};
    properties->uuid.bytes[0] = visible_gpus()[(size_t)index];
    snprintf(properties->name, sizeof properties->name, "emulated GPU");
    properties->pciBusID = properties->uuid.bytes[0] & 0xf;
    properties->major = gpu_capability() / 10;
    properties->minor = gpu_capability() % 10;
    properties->multiProcessorCount = (int)number_setting("MULTIPROCESSORS", MULTIPROCESSORS);
    properties->sharedMemPerBlockOptin = (size_t)shared_bytes_by_opt_in();
    properties->totalGlobalMem = (size_t)gpu_bytes();
    return cudaSuccess;
}

cudaError_t cudaGetLastError()
{
    cudaError_t status = last_error;
    last_error = cudaSuccess;
    return status;
}

const char *cudaGetErrorString(cudaError_t status)
{
    switch (status) {
    case cudaErrorInvalidValue:
        return "invalid argument";
    case cudaErrorInvalidConfiguration:
        return "invalid configuration argument";
    case cudaErrorNoKernelImageForDevice:
        return "no kernel image is available for execution on the device";
    case cudaErrorMemoryAllocation:
        return "out of memory";
    default:
        static char text[32];
        snprintf(text, sizeof text, "error %d", (int)status);
        return text;
    }
}
