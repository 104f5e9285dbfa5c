/* Relative attention's table of distances, its scratch area, and the choice and the order of its kernels. */
#include "relative_attention.cuh"

#include "entries.cuh"
#include "gemm.cuh"
#include "sweep.cuh"

/* The scratch budget for the backward pass's group of sequences. A single sequence may exceed it. */
constexpr int64_t HELD_BYTES_PER_MULTIPROCESSOR = 2 << 20;
constexpr int SINUSOID_ENTRIES = 16; /* per thread */
/* The blocks that share the table's gradient. With fewer, some would idle; more would only add partial sums to fold. */
constexpr int TABLE_BLOCKS_PER_MULTIPROCESSOR = 8;

/* The table */

/* The GEMMs run over a rounded number of entries, so that cuBLASLt sees few distinct shapes. */
static int64_t table_rows(const Gpu *gpu, int64_t entries)
{
    return round_up(entries, gpu->base.row_multiple);
}

template <typename T> static __global__ void __launch_bounds__(ATTENTION_THREADS) sinusoids_kernel(Relative a, int rows)
{
    int col = (int)(blockIdx.y * ATTENTION_THREADS + threadIdx.x), first = (int)blockIdx.x * SINUSOID_ENTRIES;
    double frequency = distance_frequency(col, a.cols) / (2 * M_PI);
    for (int entry = first; col < a.cols / 2 && entry < first + SINUSOID_ENTRIES && entry < rows; entry++) {
        double turns = frequency * distance_of_entry(&a.args, entry);
        float sine = 0, cosine = 0;
        __sincosf((float)(2 * M_PI * (turns - rint(turns))), &sine, &cosine);
        T *row = as<T>(a.sinusoids) + (int64_t)entry * a.cols;
        row[col] = (T)sine;
        row[a.cols / 2 + col] = (T)cosine;
    }
}

/* table = sinusoids kernel */
template <typename T> static void make_table(Gpu *gpu, const Relative &a)
{
    int64_t rows = table_rows(gpu, a.entries);
    launch(gpu, sinusoids_kernel<T>,
           {ceil_div(rows, SINUSOID_ENTRIES), ATTENTION_THREADS, 0, ceil_div(a.cols / 2, ATTENTION_THREADS)}, a,
           (int)rows);
    gemm(gpu, {.m = rows, .n = a.cols, .k = a.cols, .a = a.sinusoids, .b = a.args.kernel.working, .c = a.table});
}

template <typename T> struct RoundTable {
    const float *from;
    T *to;

    __device__ Packed<float> read(Cell c) const
    {
        return fetch(from + c.index);
    }

    __device__ void write(Cell c, const Packed<float> &values, Vector) const
    {
        store(to + c.index, unpack(values));
    }
};

/* Adds sinusoids^T dtable to the gradient of the `kernel` parameter. The rounded dtable takes the table's place. */
template <typename T> static void add_kernel_gradient(Gpu *gpu, const Relative &a)
{
    int64_t rows = table_rows(gpu, a.entries);
    sweep(gpu, RoundTable<T>{a.dtable, as<T>(a.table)}, {rows, a.cols});
    gemm(gpu, {.m = a.cols,
               .n = a.cols,
               .k = rows,
               .a = a.sinusoids,
               .a_transposed = true,
               .b = a.table,
               .c = a.args.kernel.grad,
               .c_is_fp32 = true,
               .add = true});
}

/* The scratch area */

/* The sizes of the table, and of what the backward pass stores for one sequence. */
struct Sizes {
    int64_t table, dsegments, vectors; /* floats */
    int64_t scores_bytes;

    int64_t sequence_bytes() const
    {
        return (table + dsegments + (TERM_COUNT + 2) * vectors) * (int64_t)sizeof(float) + 2 * scores_bytes;
    }

    int64_t bytes(int64_t held_bytes) const
    {
        return 3 * table * (int64_t)sizeof(float) + held_bytes;
    }
};

static Sizes sizes_for(const Gpu *gpu, int heads, int64_t cols, int64_t queries, int64_t keys)
{
    return {table_rows(gpu, distance_entries(keys)) * cols, 2 * queries * heads, ceil_div(queries, SIDE) * cols,
            heads * queries * round_up(keys, SIDE) * precision_bytes(gpu->base.precision)};
}

int64_t relative_scratch_bytes(const Gpu *gpu, const op_limits *limits)
{
    Sizes s = sizes_for(gpu, limits->relative.heads, limits->relative.cols, limits->longest, limits->longest);
    int64_t most = max64(gpu->multiprocessors * HELD_BYTES_PER_MULTIPROCESSOR, s.sequence_bytes());
    return s.bytes(min64(limits->sequences * s.sequence_bytes(), most));
}

/* Divides up the scratch area, and sets `sequences` to the size of the backward pass's groups. */
static Relative lay_out(const Gpu *gpu, const relative_attention_args &args)
{
    Relative a = {args, args.heads * args.head_size, (int)distance_entries(args.key_rows.longest),
                  1 / sqrtf((float)args.head_size)};
    Sizes s = sizes_for(gpu, args.heads, a.cols, args.rows.longest, args.key_rows.longest);
    int64_t fitting = gpu->multiprocessors * HELD_BYTES_PER_MULTIPROCESSOR / s.sequence_bytes();
    a.sequences = (int)min64(args.rows.sequences, max64(fitting, 1));
    a.score_cols = (int)round_up(args.key_rows.longest, SIDE);
    a.dtable = as<float>(scratch_as<char>(gpu, s.bytes(a.sequences * s.sequence_bytes())));
    a.sinusoids = a.dtable + s.table;
    a.table = a.dtable + 2 * s.table;
    a.weights = a.dtable + 3 * s.table;
    a.dscores = as<char>(a.weights) + a.sequences * s.scores_bytes;
    a.table_partials = as<float>(as<char>(a.dscores) + a.sequences * s.scores_bytes);
    a.bias_partials = a.table_partials + a.sequences * s.table;
    a.segment_partials = a.bias_partials + a.sequences * s.vectors * TERM_COUNT;
    a.dsegments = a.segment_partials + a.sequences * s.vectors * 2;
    return a;
}

/* The two passes */

bool relative_uses_tensor_cores(const Gpu *gpu, int head_size)
{
    return has_mma(gpu) && (head_size == 32 || head_size == 64);
}

void gpu_relative_attention_forward(device *d, const relative_attention_args *args)
{
    if (args->rows.count == 0)
        return;
    Gpu *gpu = gpu_of(d);
    Relative a = lay_out(gpu, *args);
    a.sequences = (int)args->rows.sequences;
    BY_PRECISION(d, make_table, a);
    (relative_uses_tensor_cores(gpu, args->head_size) ? tensor_relative_forward : plain_relative_forward)(gpu, a);
}

/* Writes the current group's dq and dkv, and adds to the gradients of the biases, the segments and the table. */
static void backward_group(Gpu *gpu, Relative a)
{
    if (relative_uses_tensor_cores(gpu, a.args.head_size)) {
        int64_t blocks = (int64_t)gpu->multiprocessors * TABLE_BLOCKS_PER_MULTIPROCESSOR;
        a.table_slices = (int)min64(a.sequences, ceil_div(blocks, a.args.heads * ceil_div(a.entries, SIDE)));
        tensor_relative_scores(gpu, a);
        tensor_relative_gradients(gpu, a);
    } else {
        a.table_slices = a.sequences;
        plain_relative_scores(gpu, a);
        plain_relative_gradients(gpu, a);
    }
    const weight *biases = a.args.biases;
    int64_t slices = a.sequences * ceil_div(a.args.rows.longest, SIDE);
    fold(gpu, {a.bias_partials, slices, a.cols, TERM_COUNT, {biases[0].grad, biases[1].grad, biases[2].grad}});
    fold(gpu, {a.segment_partials, slices, 2 * (int64_t)a.cols, 1, {a.args.segments.grad}});
    fold(gpu, {a.table_partials, a.table_slices, (int64_t)a.entries * a.cols, 1, {a.dtable}});
}

void gpu_relative_attention_backward(device *d, const relative_attention_args *args)
{
    if (args->rows.count == 0)
        return;
    Gpu *gpu = gpu_of(d);
    Relative a = lay_out(gpu, *args);
    BY_PRECISION(d, make_table, a);
    gpu_zero(d, a.dtable, table_rows(gpu, a.entries) * a.cols * (int64_t)sizeof(float));
    for (; a.first_sequence < args->rows.sequences; a.first_sequence += a.sequences) {
        a.sequences = (int)min64(a.sequences, args->rows.sequences - a.first_sequence);
        backward_group(gpu, a);
    }
    BY_PRECISION(d, add_kernel_gradient, a);
}
