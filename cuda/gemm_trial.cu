/* Checks and times the kernels for one GEMM on random operands, which never leave the GPU. */
#include "combine.cuh"
#include "entries.cuh"
#include "linear.cuh"
#include "sweep.cuh"

#include <stdlib.h>

constexpr int TRIAL_THREADS = 256, MAX_TRIAL_BLOCKS = 1024, VECTORS_PER_THREAD = 16;
constexpr int CHECKED_RUNS = 3;
constexpr int64_t OUTLIER_SPACING = int64_t{4} * VECTOR;

/* What a block, or all of them, found in a result. */
struct Findings {
    uint64_t wrong_elements, checksum;
};

/* With EPILOGUE_GELU, a result is y followed by GELU's input. With its gradient, that input is an operand. */
enum TrialBuffer { LEFT, RIGHT, BIAS, WORKING_BIAS, GELU_INPUT, EXPECTED, ACTUAL, FINDINGS, SCRATCH, TRIAL_BUFFERS };

struct gemm_trial {
    Gpu *gpu;
    gemm_shape shape;
    char *buffers[TRIAL_BUFFERS]; /* in one allocation */
    cudaEvent_t start, end;
    char *earlier_scratch;
    int64_t earlier_scratch_bytes;
};

static Grid grid_for(int64_t count, size_t shared_bytes)
{
    int64_t blocks = ceil_div(count, int64_t{TRIAL_THREADS} * VECTORS_PER_THREAD * VECTOR);
    return {min64(blocks, MAX_TRIAL_BLOCKS), TRIAL_THREADS, shared_bytes};
}

__device__ static int64_t first_element()
{
    return ((int64_t)blockIdx.x * TRIAL_THREADS + threadIdx.x) * VECTOR;
}

__device__ static int64_t element_stride()
{
    return (int64_t)gridDim.x * TRIAL_THREADS * VECTOR;
}

/* Uniform numbers with a mean of 0. */
struct Noise {
    uint64_t key;
    float deviation;
    bool has_outliers; /* one number in OUTLIER_SPACING then has a size of 50 to 100, where a careless GELU overflows */
};

template <typename T>
static __global__ void __launch_bounds__(TRIAL_THREADS) noise_kernel(T *x, int64_t count, Noise noise)
{
    constexpr float ROOT_OF_3 = 1.7320508F;
    for (int64_t first = first_element(); first < count; first += element_stride()) {
        Vector v;
        UNROLL
        for (int i = 0; i < VECTOR; i++) {
            auto bits = (int16_t)(random_at(noise.key, (uint64_t)(first + i) / 4) >> (i % 4 * 16));
            v[i] = ((float)bits + 0.5F) / 32768;
        }
        float outlier = (first / OUTLIER_SPACING % 2 ? -25.0F : 25.0F) * (3 + v[0]);
        UNROLL
        for (int i = 0; i < VECTOR; i++)
            v[i] *= ROOT_OF_3 * noise.deviation;
        if (noise.has_outliers && first % OUTLIER_SPACING == 0)
            v[0] = outlier;
        store(x + first, v);
    }
}

template <typename T> static void fill_as(Gpu *gpu, void *x, int64_t count, Noise noise)
{
    launch(gpu, noise_kernel<T>, grid_for(count, 0), as<T>(x), count, noise);
}

static void fill(Gpu *gpu, void *x, bool is_fp32, int64_t count, Noise noise)
{
    if (is_fp32)
        fill_as<float>(gpu, x, count, noise);
    else
        BY_PRECISION(&gpu->base, fill_as, x, count, noise);
}

/*
 * How far two right results may differ, as a share of an element's size plus that of a typical one. In 16 bits that is
 * a few roundings. In fp32 it is the error of a sum over a vocabulary, which tensor cores truncate.
 */
template <typename T> constexpr float TOLERANCE = std::is_same_v<T, bf16> ? 5 * 0x1p-8F : 8 * 0x1p-11F;
template <> constexpr float TOLERANCE<float> = 0x1p-10F;

template <typename T>
static __global__ void __launch_bounds__(TRIAL_THREADS)
    compare_kernel(const T *actual, const T *expected, int64_t count, float tolerance, Findings *of_block)
{
    Findings own = {};
    for (int64_t first = first_element(); first < count; first += element_stride()) {
        Vector got = load(actual + first), wanted = load(expected + first);
        uint64_t hash = (uint64_t)first;
        UNROLL
        for (int i = 0; i < VECTOR; i++) {
            own.wrong_elements += !(fabsf(got[i] - wanted[i]) <= tolerance * (fabsf(wanted[i]) + 1));
            hash = random_mix(hash ^ __float_as_uint(got[i]));
        }
        own.checksum += hash;
    }
    auto &exchanges = shared<Exchange<uint64_t>[2]>();
    Findings all = {block_sum(exchanges[0], own.wrong_elements), block_sum(exchanges[1], own.checksum)};
    if (threadIdx.x == 0)
        of_block[blockIdx.x] = all;
}

template <typename T> static Findings compare_as(Gpu *gpu, const gemm_trial &t, int64_t count)
{
    Grid grid = grid_for(count, sizeof(Exchange<uint64_t>[2]));
    launch(gpu, compare_kernel<T>, grid, as<T>(t.buffers[ACTUAL]), as<T>(t.buffers[EXPECTED]), count, TOLERANCE<T>,
           as<Findings>(t.buffers[FINDINGS]));
    Findings of_block[MAX_TRIAL_BLOCKS], all = {};
    gpu_download(&gpu->base, of_block, t.buffers[FINDINGS], grid.blocks * (int64_t)sizeof(Findings));
    gpu_wait(&gpu->base);
    for (int64_t i = 0; i < grid.blocks; i++)
        all = {all.wrong_elements + of_block[i].wrong_elements, all.checksum + of_block[i].checksum};
    return all;
}

/* One run of the trial's GEMM. */
struct TrialRun {
    int64_t rows;
    bool adds_to_dx;
    TrialBuffer result;
};

static linear_args args_of(const gemm_trial &t, TrialRun run)
{
    linear_args a = linear_args_of(t.gpu, t.shape);
    a.rows.count = run.rows;
    a.x = t.buffers[t.shape.role == GEMM_OUTPUT ? LEFT : RIGHT];
    a.dy = t.buffers[LEFT];
    a.weight = {.working = t.buffers[RIGHT], .grad = as<float>(t.buffers[run.result])};
    a.y = t.buffers[run.result];
    a.dx = {t.buffers[run.result], run.adds_to_dx};
    /* No GEMM both reads a bias and adds to its gradient, so one buffer serves as either. */
    weight bias = {as<float>(t.buffers[BIAS]), t.buffers[WORKING_BIAS], as<float>(t.buffers[BIAS])};
    char *after_y = t.buffers[run.result] + run.rows * a.outputs * precision_bytes(t.gpu->base.precision);
    if (t.shape.epilogue == EPILOGUE_BIAS)
        a.bias = bias;
    else if (a.gelu.place != GELU_ABSENT)
        a.gelu = {a.gelu.place, bias, a.gelu.place == GELU_AFTER ? after_y : t.buffers[GELU_INPUT]};
    return a;
}

static Gemm bare_gemm(const gemm_trial &t, TrialRun run)
{
    return linear_gemm(t.gpu, args_of(t, run), t.shape.role, EPILOGUE_NONE);
}

static int64_t result_count(const gemm_trial &t, const Gemm &g)
{
    return g.m * g.n * (t.shape.epilogue == EPILOGUE_GELU ? 2 : 1);
}

static int64_t result_bytes(const gemm_trial &t, const Gemm &g)
{
    return result_count(t, g) * precision_bytes(g.c_is_fp32 ? PRECISION_FP32 : t.gpu->base.precision);
}

/* A result that is added to starts as noise. Any other starts as NaN, which shows an element that is left out. */
static linear_args prepare(const gemm_trial &t, TrialRun run)
{
    Gemm g = bare_gemm(t, run);
    if (g.add)
        fill(t.gpu, t.buffers[run.result], g.c_is_fp32, g.m * g.n, {ACTUAL, 1});
    else
        CUDA_CHECK(cudaMemsetAsync(t.buffers[run.result], 0xff, (size_t)result_bytes(t, g), t.gpu->stream));
    return args_of(t, run);
}

static Findings compare(const gemm_trial &t, TrialRun run)
{
    Gemm g = bare_gemm(t, run);
    int64_t count = result_count(t, g);
    return g.c_is_fp32 ? compare_as<float>(t.gpu, t, count) : BY_PRECISION(&t.gpu->base, compare_as, t, count);
}

static kernel_verdict check_run(const gemm_trial &t, const LinearKernel &kernel, int64_t rows, bool adds_to_dx)
{
    TrialRun plain = {rows, adds_to_dx, EXPECTED}, run = {rows, adds_to_dx, ACTUAL};
    linear_run_unfused(t.gpu, prepare(t, plain), t.shape.role);
    uint64_t checksum = 0;
    for (int i = 0; i < CHECKED_RUNS; i++) {
        if (!linear_try(t.gpu, prepare(t, run), t.shape.role, kernel))
            return KERNEL_REFUSED;
        Findings found = compare(t, run);
        if (found.wrong_elements > 0 || (i > 0 && found.checksum != checksum))
            return KERNEL_WRONG;
        checksum = found.checksum;
    }
    return KERNEL_PASSED;
}

/* The op may either overwrite an input's gradient or add to it, unless an epilogue follows. */
static kernel_verdict check_rows(const gemm_trial &t, const LinearKernel &kernel, int64_t rows)
{
    bool may_add = t.shape.role == GEMM_INPUT_GRADIENT && t.shape.epilogue == EPILOGUE_NONE;
    kernel_verdict verdict = check_run(t, kernel, rows, false);
    return verdict == KERNEL_PASSED && may_add ? check_run(t, kernel, rows, true) : verdict;
}

/* Where cuBLASLt refuses the algorithm for fewer rows, the op takes the default, so that is no failure. */
static kernel_verdict trial_check(gemm_trial *t, gemm_kernel candidate)
{
    LinearKernel kernel = linear_kernel_of(t->gpu, t->shape, candidate);
    int64_t fewest_rows = linear_fewest_rows(t->gpu, t->shape);
    kernel_verdict verdict = check_rows(*t, kernel, t->shape.rows);
    if (verdict != KERNEL_PASSED || fewest_rows == t->shape.rows)
        return verdict;
    return check_rows(*t, kernel, fewest_rows) == KERNEL_WRONG ? KERNEL_WRONG : KERNEL_PASSED;
}

/* The first run keeps the GPU busy while the host queues the second, so that the time leaves out launch overhead. */
static double trial_time_s(gemm_trial *t, gemm_kernel candidate)
{
    Gpu *gpu = t->gpu;
    LinearKernel kernel = linear_kernel_of(gpu, t->shape, candidate);
    linear_args a = args_of(*t, {t->shape.rows, false, ACTUAL});
    require(linear_try(gpu, a, t->shape.role, kernel));
    CUDA_CHECK(cudaEventRecord(t->start, gpu->stream));
    require(linear_try(gpu, a, t->shape.role, kernel));
    CUDA_CHECK(cudaEventRecord(t->end, gpu->stream));
    gpu_wait(&gpu->base);
    float ms = 0;
    CUDA_CHECK(cudaEventElapsedTime(&ms, t->start, t->end));
    return ms / 1e3;
}

static int64_t gelu_input_count(const gemm_trial &t, const Gemm &g)
{
    return t.shape.epilogue == EPILOGUE_GELU_GRADIENT ? g.m * g.n : 0;
}

static bool allocate(gemm_trial *t, const Gemm &g)
{
    device *d = &t->gpu->base;
    int64_t width = precision_bytes(d->precision), bytes[TRIAL_BUFFERS] = {}, starts[TRIAL_BUFFERS + 1] = {};
    bytes[LEFT] = g.m * g.k * width;
    bytes[RIGHT] = g.k * g.n * width;
    bytes[BIAS] = bytes[WORKING_BIAS] = g.n * (int64_t)sizeof(float);
    bytes[GELU_INPUT] = gelu_input_count(*t, g) * width;
    bytes[SCRATCH] = sweep_scratch_bytes(t->gpu, g.n);
    bytes[EXPECTED] = bytes[ACTUAL] = result_bytes(*t, g);
    bytes[FINDINGS] = sizeof(Findings[MAX_TRIAL_BLOCKS]);
    for (int i = 0; i < TRIAL_BUFFERS; i++)
        starts[i + 1] = starts[i] + round_up(bytes[i], BUFFER_ALIGNMENT);
    int64_t total = starts[TRIAL_BUFFERS];
    char *memory = total <= gpu_available_bytes(d) ? as<char>(gpu_alloc(d, total)) : nullptr;
    for (int i = 0; memory && i < TRIAL_BUFFERS; i++)
        t->buffers[i] = memory + starts[i];
    return memory != nullptr;
}

/* The operands are scaled so that an element of the product has a deviation of 1. */
static gemm_trial *trial_open(device *d, gemm_shape shape)
{
    Gpu *gpu = gpu_of(d);
    gemm_trial t = {
        .gpu = gpu, .shape = shape, .earlier_scratch = gpu->scratch, .earlier_scratch_bytes = gpu->scratch_bytes};
    Gemm g = linear_gemm(gpu, linear_args_of(gpu, shape), shape.role, EPILOGUE_NONE);
    if (!allocate(&t, g))
        return nullptr;
    d->backend->use_scratch(d, t.buffers[SCRATCH], sweep_scratch_bytes(gpu, g.n));
    float deviation = powf((float)g.k, -0.25F);
    fill(gpu, t.buffers[LEFT], false, g.m * g.k, {LEFT, deviation});
    fill(gpu, t.buffers[RIGHT], false, g.k * g.n, {RIGHT, deviation});
    Noise bias = {BIAS, 0.5F, shape.epilogue == EPILOGUE_GELU};
    fill(gpu, t.buffers[BIAS], true, g.n, bias);
    fill(gpu, t.buffers[WORKING_BIAS], false, g.n, bias);
    fill(gpu, t.buffers[GELU_INPUT], false, gelu_input_count(t, g), {GELU_INPUT, 2, true});
    CUDA_CHECK(cudaEventCreateWithFlags(&t.start, cudaEventDefault));
    CUDA_CHECK(cudaEventCreateWithFlags(&t.end, cudaEventDefault));
    return &(*static_cast<gemm_trial *>(memory_alloc(1, sizeof t)) = t);
}

static void trial_close(gemm_trial *t)
{
    if (!t)
        return;
    device *d = &t->gpu->base;
    gpu_wait(d);
    d->backend->use_scratch(d, t->earlier_scratch, t->earlier_scratch_bytes);
    CUDA_CHECK(cudaEventDestroy(t->start));
    CUDA_CHECK(cudaEventDestroy(t->end));
    gpu_free(d, t->buffers[0]);
    free(t);
}

const gemm_tuner gpu_gemm_tuner = {
    .describe = gpu_describe_algorithms,
    .count_algorithms = gpu_count_algorithms,
    .fingerprint = gpu_fingerprint_kernel,
    .trial_open = trial_open,
    .trial_close = trial_close,
    .trial_check = trial_check,
    .trial_time_s = trial_time_s,
    .use = gpu_use_choices,
};
