/* The emulator ends the program for what a GPU or a manual does not allow. */
#include "bench.cuh"
#include "gemm.cuh"
#include "libraries.cuh"

#include <signal.h>
#include <stdlib.h>
#include <thread>

static __global__ void __launch_bounds__(2 * WARP) harmless_kernel(float *out)
{
    out[threadIdx.x] = 0;
}

static __global__ void __launch_bounds__(2 * WARP) early_return_kernel(float *)
{
    if (threadIdx.x >= WARP)
        return;
    __syncthreads();
}

static __global__ void __launch_bounds__(2 * WARP) two_barriers_kernel(float *)
{
    if (threadIdx.x < WARP) /* NOLINT(bugprone-branch-clone): the mistake */
        __syncthreads();
    else
        __syncthreads();
}

static __global__ void __launch_bounds__(WARP) half_shuffle_kernel(float *out)
{
    if (threadIdx.x < WARP / 2)
        out[0] = lanes_sum<2>(1.0F);
}

template <int OFFSET> static __global__ void __launch_bounds__(WARP) unawaited_copy_kernel(float *out)
{
    copy_async(shared<float[8]>(), out + OFFSET, true);
}

static __global__ void __launch_bounds__(WARP) global_ldmatrix_kernel(float *out)
{
    uint32_t m[4];
    load_matrices(m, out);
}

template <int FROM, int TO> static __global__ void __launch_bounds__(WARP) vector_kernel(float *out)
{
    store(out + TO, load(out + FROM));
}

static __global__ void __launch_bounds__(WARP) struct_kernel(gradient)
{
}

static void run_block(void (*kernel)(float *), int threads, size_t shared_bytes = 0, size_t floats = 64)
{
    run(kernel, {1, threads, shared_bytes}, floats);
}

static void pass_host_pointer_in_struct()
{
    Gpu gpu = bare_gpu();
    launch(&gpu, struct_kernel, {1, WARP}, gradient{&gpu, false});
}

static void skip_opt_in()
{
    cudaLaunchConfig_t config = {dim3(1), dim3(WARP), SHARED_BYTES_WITHOUT_OPT_IN + 1, bare_gpu().stream};
    CUDA_CHECK(cudaLaunchKernelEx(&config, harmless_kernel, device_array<float>(64)));
}

static void launch_from_another_thread()
{
    CUDA_CHECK(cudaSetDevice(1));
    Gpu gpu = bare_gpu();
    std::thread([&] { launch(&gpu, harmless_kernel, {1, WARP}, device_array<float>(64)); }).join();
}

static void take_shared_memory_on_sm_86(size_t kibibytes)
{
    setenv("BERTMILL_EMULATOR_SM", "86", 1);
    run_block(harmless_kernel, WARP, kibibytes << 10);
}

static void launch_on_too_old_a_gpu()
{
    setenv("BERTMILL_EMULATOR_SM", "75", 1);
    setenv("BERTMILL_EMULATOR_CODE", "80", 1);
    run_block(harmless_kernel, WARP);
}

static void launch_too_tall_a_grid()
{
    cudaLaunchConfig_t config = {dim3(1, UINT16_MAX + 1), dim3(WARP), 0, bare_gpu().stream};
    CUDA_CHECK(cudaLaunchKernelEx(&config, harmless_kernel, device_array<float>(64)));
}

/* The event is GPU 0's. */
static void time_an_event(unsigned flags, int device, unsigned wait_flags = cudaEventWaitDefault)
{
    cudaEvent_t event = nullptr;
    CUDA_CHECK(cudaEventCreateWithFlags(&event, flags));
    CUDA_CHECK(cudaSetDevice(device));
    Gpu gpu = bare_gpu();
    CUDA_CHECK(cudaEventRecord(event, gpu.stream));
    CUDA_CHECK(cudaStreamWaitEvent(gpu.stream, event, wait_flags));
    finish(gpu);
    float ms = 0;
    CUDA_CHECK(cudaEventElapsedTime(&ms, event, event));
}

static Gpu gpu_with_gemms()
{
    Gpu gpu = bare_gpu();
    error err;
    require(libraries_load_cublaslt(&err) && libraries_load_nccl(&err));
    gemms_open(&gpu);
    return gpu;
}

static void multiply(int64_t offset, int64_t k)
{
    Gpu gpu = gpu_with_gemms();
    float *matrix = device_array<float>(128);
    gemm(&gpu, {.m = 8, .n = 8, .k = k, .a = matrix + offset, .b = matrix, .c = device_array<float>(64)});
    finish(gpu);
}

static void multiply_onto_an_operand()
{
    Gpu gpu = gpu_with_gemms();
    float *matrix = device_array<float>(128);
    gemm(&gpu, {.m = 8, .n = 8, .k = 16, .a = matrix, .b = device_array<float>(128), .c = matrix + 64});
}

static void ask_on_another_gpu()
{
    Gpu gpu = gpu_with_gemms();
    CUDA_CHECK(cudaSetDevice(1));
    gemm_exists(&gpu, {.m = 8, .n = 8, .k = 8});
}

static void ask_with_the_default_preference()
{
    cublasLtHandle_t handle = nullptr;
    cublasLtMatmulDesc_t operation = nullptr;
    cublasLtMatrixLayout_t m = nullptr;
    cublasLtMatmulPreference_t preference = nullptr;
    cublasLtCreate(&handle);
    cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F);
    cublasLtMatrixLayoutCreate(&m, CUDA_R_16F, 8, 8, 8);
    cublasLtMatmulPreferenceCreate(&preference);
    cublasLtMatmulHeuristicResult_t best = {};
    int found = 0;
    cublasLtMatmulAlgoGetHeuristic(handle, operation, m, m, m, m, preference, 1, &best, &found);
}

/* All-reduces eight values on one rank. The communicators share one id, and are on GPU 0. */
static void allreduce_alone(int offset, int device = 0, int communicators = 1)
{
    ncclUniqueId id = {};
    ncclComm_t comm = nullptr;
    ncclGetUniqueId(&id);
    for (int i = 0; i < communicators; i++)
        ncclCommInitRank(&comm, 1, id, 0);
    CUDA_CHECK(cudaSetDevice(device));
    float *values = device_array<float>(16);
    ncclAllReduce(values, values + offset, 8, ncclFloat, ncclSum, comm, bare_gpu().stream);
}

/* An action with a message must exit with status 1, one with a signal must die of it, and any other must succeed. */
static const struct {
    void (*action)();
    const char *message;
    int signal;
    /* NOLINTNEXTLINE(bugprone-throwing-static-initialization): the lambdas are stored, not called */
} actions[] = {
    {[] { run_block(harmless_kernel, 2 * WARP, 227 << 10); }},
    {[] { take_shared_memory_on_sm_86(99); }},
    {[] { take_shared_memory_on_sm_86(100); }, "cudaFuncSetAttribute"},
    {[] { run_block(harmless_kernel, 3 * WARP); }, "__launch_bounds__ of 64"},
    {[] { run_block(harmless_kernel, WARP, 228 << 10); }, "cudaFuncSetAttribute"},
    {skip_opt_in, "without opting in"},
    {pass_host_pointer_in_struct, "host pointer"},
    {[] { run_block(early_return_kernel, 2 * WARP); }, "divergent barrier"},
    {[] { run_block(two_barriers_kernel, 2 * WARP); }, "divergent barrier"},
    {[] { run_block(half_shuffle_kernel, WARP); }, "divergent barrier"},
    {[] { run_block(unawaited_copy_kernel<0>, WARP, 16); }, "uses 32 bytes of shared memory"},
    {[] { run_block(unawaited_copy_kernel<0>, WARP, 32); }, "without waiting"},
    {[] { run_block(unawaited_copy_kernel<1>, WARP, 32); }, "16 aligned bytes of device memory"},
    {[] { run_block(global_ldmatrix_kernel, WARP); }, "ldmatrix needs 16 aligned bytes of shared memory"},
    {[] { run_block(vector_kernel<56, 56>, WARP); }},
    {[] { run_block(vector_kernel<0, 1>, WARP); }, "st.global.v4 needs 16 aligned bytes"},
    {[] { run_block(vector_kernel<0, 8>, WARP, 0, 12); }, "st.global.v4 needs 16 aligned bytes"},
    {[] { run_block(vector_kernel<64, 0>, WARP); }, nullptr, SIGSEGV},
    {[] { *(volatile float *)device_array<float>(64) = 1; }, nullptr, SIGSEGV},
    {[] { read_back(bare_gpu(), device_array<float>(8), 9); }, "not within one allocation"},
    {[] { read_back(Gpu{}, device_array<float>(8), 8); }, "default stream"},
    {[] { multiply(64, 8); }},
    {[] { multiply(8, 8); }, "not aligned to 256 bytes"},
    {[] { multiply(0, 24); }, "not within one allocation"},
    {multiply_onto_an_operand, "overlaps its D"},
    {ask_on_another_gpu, "handle was not made for"},
    {ask_with_the_default_preference, "partial sums in 16 bits"},
    {launch_from_another_thread, "stream of another GPU"},
    {launch_on_too_old_a_gpu, "no kernel image"},
    {launch_too_tall_a_grid, "invalid configuration"},
    {[] { time_an_event(cudaEventDefault, 0); }},
    {[] { time_an_event(cudaEventInterprocess, 0); }, "cudaEventCreateWithFlags"},
    {[] { time_an_event(cudaEventDefault, 1); }, "cudaEventRecord"},
    {[] { time_an_event(cudaEventDefault, 0, cudaEventWaitExternal); }, "cudaStreamWaitEvent"},
    {[] { time_an_event(cudaEventDisableTiming, 0); }, "cudaEventElapsedTime"},
    {[] { allreduce_alone(8); }},
    {[] { allreduce_alone(7); }, "the buffers overlap"},
    {[] { allreduce_alone(0, 1); }, "communicator is on another GPU"},
    {[] { allreduce_alone(0, 0, 2); }, "id has served another"},
};

START_TEST(it_refuses_what_is_forbidden_and_nothing_else)
{
    ending e = ending_of(actions[_i].action);
    ck_assert_int_eq(e.signal, actions[_i].signal);
    if (actions[_i].message)
        assert_contains(e.message, actions[_i].message);
    if (!actions[_i].signal)
        ck_assert_msg(e.status == (actions[_i].message ? STATUS_FAILED : 0), "status %d: %s", e.status, e.message);
}
END_TEST

/* The compiler's trap raises one signal or the other, by the kind of CPU. */
START_TEST(a_misaligned_load_stops_the_kernel)
{
    ending e = ending_of([] { run_block(vector_kernel<1, 0>, WARP); });
    ck_assert(e.signal == SIGILL || e.signal == SIGTRAP);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("emulator");
    TCase *c = test_case(suite, "rules");
    tcase_add_loop_test(c, it_refuses_what_is_forbidden_and_nothing_else, 0, COUNT_OF(actions));
    tcase_add_test(c, a_misaligned_load_stops_the_kernel);
    add_hazard_tests(suite);
    add_hopper_tests(suite);
    add_fragment_tests(suite);
    return suite;
}
