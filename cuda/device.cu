/* Choosing a GPU for each rank, opening it, and waiting for it. */
#include "entries.cuh"
#include "gemm.cuh"
#include "libraries.cuh"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

constexpr int ROW_MULTIPLE = 128; /* a GEMM tile, so the added rows cost nothing */
constexpr int ENOUGH_TOKENS_PER_MULTIPROCESSOR = 512;
constexpr int ENOUGH_TOKENS = 65536;

static void explain_driver(error *err)
{
    int driver = 0;
    if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0)
        error_format(err, STATUS_BAD_INPUT, "this machine has no NVIDIA driver: run on a GPU node");
    else
        error_format(err, STATUS_BAD_INPUT,
                     "the NVIDIA driver is for CUDA %d.%d, and this bertmill needs %d: rebuild with an older "
                     "toolkit, or update the driver",
                     driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000);
}

int cuda_device_count(error *err)
{
    int count = 0;
    cudaError_t status = cudaGetDeviceCount(&count);
    if (status == cudaSuccess && count > 0)
        return count;
    if (status == cudaErrorInsufficientDriver || status == cudaErrorStubLibrary)
        explain_driver(err);
    else if (status == cudaSuccess || status == cudaErrorNoDevice)
        error_format(err, STATUS_BAD_INPUT,
                     "no GPU is visible: ask Slurm for --gpus-per-node, or check CUDA_VISIBLE_DEVICES");
    else
        error_format(err, STATUS_FAILED, "CUDA cannot start: %s: check nvidia-smi", cudaGetErrorString(status));
    return 0;
}

struct Choice {
    int index, visible;
    cudaDeviceProp properties;
    bool has_ampere_code, has_hopper_code;
};

/* Taking the rank modulo the count works whether every rank sees all of the node's GPUs, or each sees only its own. */
static bool choose_gpu(Choice *choice, const world *w, error *err)
{
    choice->visible = cuda_device_count(err);
    if (choice->visible == 0)
        return false;
    choice->index = w->node_rank % choice->visible;
    CUDA_CHECK(cudaGetDeviceProperties(&choice->properties, choice->index));
    return true;
}

/* Collective. Fails if ranks share a GPU. It compares UUIDs, as indices mean nothing when ranks see different GPUs. */
static bool check_unshared(const Choice *choice, const world *w, error *err)
{
    const cudaUUID_t *mine = &choice->properties.uuid;
    auto *all = static_cast<cudaUUID_t *>(memory_alloc(w->node_size, sizeof *mine));
    world_gather_node(w, mine, all, sizeof *mine);
    int sharers = 0;
    for (int i = 0; i < w->node_size; i++)
        sharers += memcmp(&all[i], mine, sizeof *mine) == 0;
    free(all);
    if (sharers > 1)
        return error_set(err,
                         "%d ranks would share one GPU on %s, which has %d ranks and shows this one %d GPU(s): start "
                         "one rank per GPU, with Slurm's --ntasks-per-node equal to --gpus-per-node",
                         sharers, w->host, w->node_size, choice->visible);
    return true;
}

static bool select_gpu(const Choice *choice, error *err)
{
    cudaError_t status = cudaSetDevice(choice->index);
    return status == cudaSuccess ||
           error_fail(err, "cannot use GPU %d: %s: see in nvidia-smi whether another job holds it", choice->index,
                      cudaGetErrorString(status));
}

static __global__ void __launch_bounds__(WARP) empty_kernel()
{
}

/* All kernels are built for the same architectures, so one of them shows which code the driver picks here, if any. */
static bool find_code(Choice *choice, error *err)
{
    const cudaDeviceProp *p = &choice->properties;
    cudaFuncAttributes code = {};
    cudaError_t status = cudaFuncGetAttributes(&code, (const void *)empty_kernel);
    choice->has_ampere_code = code.ptxVersion >= 80;
    choice->has_hopper_code = status == cudaSuccess && hopper_kernels_are_built();
    return status == cudaSuccess ||
           error_set(err,
                     "this bertmill has no code for the %s (%s): run configure --with-cuda-arch=%d%d%s, and rebuild",
                     p->name, cudaGetErrorString(status), p->major, p->minor,
                     10 * p->major + p->minor < 75 ? " with CUDA 12" : "");
}

/* This runs before the allocations whose failure would be fatal, so that a full GPU gets a clear message. */
static bool check_free_memory(const Choice *choice, error *err)
{
    size_t unused = 0, total = 0;
    CUDA_CHECK(cudaMemGetInfo(&unused, &total));
    return unused > 2 * GEMM_WORKSPACE_BYTES ||
           error_fail(err, "GPU %d needs %s to start, and %s of its %s is free: see in nvidia-smi what holds the rest",
                      choice->index, format_bytes(2 * GEMM_WORKSPACE_BYTES).text, format_bytes((int64_t)unused).text,
                      format_bytes((int64_t)total).text);
}

/* Collective. All ranks must round alike, so the oldest GPU decides the precision for all. */
static bool choose_precision(precision *chosen, const Choice *choice, const world *w, error *err)
{
    bool all_have_bf16 = world_min(w, choice->has_ampere_code);
    if (*chosen == PRECISION_AUTO)
        *chosen = all_have_bf16 ? PRECISION_BF16 : PRECISION_FP16;
    return *chosen != PRECISION_BF16 || choice->has_ampere_code ||
           error_set(err, "%s has no bf16 on the %s: use --precision fp16, or auto",
                     choice->properties.major < 8 ? "CUDA" : "this build", choice->properties.name);
}

/* Collective. NCCL refuses mixed versions too, but its message says only "invalid usage". */
static bool load_nccl(const world *w, error *err)
{
    if (!world_agree(w, libraries_load_nccl(err), err))
        return false;
    int64_t newest = world_max(w, nvidia.nccl_version);
    return world_agree(w,
                       nvidia.nccl_version == newest ||
                           error_set(err,
                                     "NCCL's version code is %d here and %lld on another rank: load the same NCCL on "
                                     "every node",
                                     nvidia.nccl_version, (long long)newest),
                       err);
}

static device describe(const Choice *choice, precision precision, bool uses_nccl)
{
    const cudaDeviceProp *p = &choice->properties;
    device d = {
        .backend = cuda_backend(),
        .precision = precision,
        .row_multiple = ROW_MULTIPLE,
        .max_useful_tokens = min64(ENOUGH_TOKENS, (int64_t)ENOUGH_TOKENS_PER_MULTIPROCESSOR * p->multiProcessorCount),
        .max_mask_length = choice->has_ampere_code && precision != PRECISION_FP32 ? GPU_MAX_MASK_LENGTH : 0,
    };
    char nccl[32] = "";
    if (uses_nccl)
        snprintf(nccl, sizeof nccl, ", NCCL %d.%d", nvidia.nccl_version / 10000, nvidia.nccl_version % 10000 / 100);
    snprintf(d.description, sizeof d.description, "%.128s (sm_%d%d, %.0f GB), CUDA %d.%d%s", p->name, p->major,
             p->minor, (double)p->totalGlobalMem / 1e9, CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10, nccl);
    snprintf(d.place, sizeof d.place, "GPU %d at %04x:%02x:%02x", choice->index, p->pciDomainID, p->pciBusID,
             p->pciDeviceID);
    int driver = 0;
    CUDA_CHECK(cudaDriverGetVersion(&driver));
    snprintf(d.libraries, sizeof d.libraries, "driver for CUDA %d.%d, cuBLASLt %s%s", driver / 1000, driver % 1000 / 10,
             libraries_cublaslt_version().text, nccl);
    return d;
}

device *gpu_open(const device_request *request, error *err)
{
    const world *w = request->world;
    Choice choice = {};
    precision precision = request->precision;
    /* One rank needs no all-reduce, and a communicator needs a network interface and takes half a second to destroy. */
    bool uses_nccl = w->size > 1;
    if (!world_agree(w, choose_gpu(&choice, w, err), err) || !world_agree(w, check_unshared(&choice, w, err), err) ||
        !world_agree(w, select_gpu(&choice, err) && find_code(&choice, err) && check_free_memory(&choice, err), err) ||
        !world_agree(w, choose_precision(&precision, &choice, w, err) && libraries_load_cublaslt(err), err) ||
        !world_agree(w, !choice.has_hopper_code || libraries_load_driver(err), err) ||
        (uses_nccl && !load_nccl(w, err)))
        return nullptr;

    auto *gpu = static_cast<Gpu *>(memory_alloc(1, sizeof(Gpu)));
    gpu->base = describe(&choice, precision, uses_nccl);
    gpu->base.world = w;
    snprintf(gpu->name, sizeof gpu->name, "%.127s", choice.properties.name);
    gpu->capability = 10 * choice.properties.major + choice.properties.minor;
    gpu->multiprocessors = choice.properties.multiProcessorCount;
    gpu->max_shared_bytes = choice.properties.sharedMemPerBlockOptin;
    gpu->has_ampere_code = choice.has_ampere_code;
    gpu->has_hopper_code = choice.has_hopper_code;
    CUDA_CHECK(cudaStreamCreateWithFlags(&gpu->stream, cudaStreamNonBlocking));
    launch(gpu, empty_kernel, {1, WARP}); /* so that a GPU which cannot run kernels is not blamed on a library */
    CUDA_CHECK(cudaMalloc(&gpu->tickets, sizeof *gpu->tickets));
    gpu_zero(&gpu->base, gpu->tickets, sizeof *gpu->tickets);
    staging_open(gpu);
    gemms_open(gpu);
    if (uses_nccl)
        gpu_collectives_open(gpu);
    return &gpu->base;
}

void gpu_close(device *d)
{
    Gpu *gpu = gpu_of(d);
    gpu_collectives_await(d, ALL_COLLECTIVES);
    gpu_wait(d);
    gpu_collectives_close(gpu);
    gemms_close(gpu);
    staging_close(gpu);
    CUDA_CHECK(cudaFree(gpu->tickets));
    CUDA_CHECK(cudaStreamDestroy(gpu->stream));
    free(gpu->chosen);
    free(gpu);
}

/*
 * This polls instead of blocking: after a network error an all-reduce never completes, and only polling finds out why.
 */
void gpu_wait(device *d)
{
    Gpu *gpu = gpu_of(d);
    cudaError_t stream_status = cudaSuccess;
    while ((stream_status = cudaStreamQuery(gpu->stream)) == cudaErrorNotReady) {
        gpu_collectives_poll(d);
        sched_yield();
    }
    CUDA_CHECK(stream_status);
    staging_deliver(gpu);
    gpu_collectives_note_waits(gpu);
}
