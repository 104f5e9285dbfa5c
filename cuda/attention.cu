/* Picks the attention kernels, and lays out their grid. */
#include "attention.cuh"

#include "entries.cuh"
#include "sweep.cuh"

#include <math.h>

void attention_launch(const Gpu *gpu, void (*kernel)(Attention), size_t shared_bytes, int tile_rows, Part owned,
                      Attention a)
{
    a.tiles = (int)ceil_div(owned == QUERIES ? a.max_queries : a.args.rows.longest, tile_rows);
    launch(gpu, kernel, {a.args.rows.sequences * a.args.heads * a.tiles, ATTENTION_THREADS, shared_bytes}, a);
}

static bool uses_tensor_cores(const Gpu *gpu, int head_size)
{
    return has_mma(gpu) && (head_size == 32 || head_size == 64 || head_size == 128);
}

void attention_note_kernel(Gpu *gpu, const op_limits *limits)
{
    bool is_plain = limits->head_size && !uses_tensor_cores(gpu, limits->head_size);
    bool is_plain_relative = limits->relative.heads && !relative_uses_tensor_cores(gpu, limits->relative.head_size);
    if (gpu->noted_plain_attention || !(is_plain || is_plain_relative))
        return;
    log_info("attention uses the plain tiled kernel, which is slower: the one for tensor cores needs %s",
             !gpu->has_ampere_code                   ? "sm_80 or later"
             : gpu->base.precision == PRECISION_FP32 ? "bf16 or fp16"
             : is_plain                              ? "heads of size 32, 64 or 128"
                                                     : "heads of size 32 or 64");
    gpu->noted_plain_attention = true;
}

bool attention_check_limits(const Gpu *gpu, const op_limits *limits, error *err)
{
    int max_size = plain_attention_max_head_size(gpu);
    if (limits->head_size > max_size)
        return error_set(err, "heads of size %d are too large for this GPU: use more heads, for a size of at most %d",
                         limits->head_size, max_size);
    /* The kernels count blocks, queries' facts and the 16-byte pieces of the dropout mask in 32 bits. */
    int64_t blocks = limits->sequences * limits->heads * ceil_div(limits->longest, PLAIN_TILE_ROWS);
    int64_t mask_bytes =
        attention_mask_bytes(&gpu->base, limits->rows, limits->sequences, limits->longest, limits->heads);
    if (blocks > INT32_MAX || limits->rows * limits->heads > INT32_MAX || mask_bytes / 16 > INT32_MAX)
        return error_set(err, "%lld sequences in one pass are too many for the GPU: lower the micro-batch",
                         (long long)limits->sequences);
    return true;
}

/* The scratch area holds the queries' facts, and then the tiles' column sums. */
static int64_t facts_bytes(int64_t rows, int heads)
{
    return round_up(rows * heads * (int64_t)sizeof(QueryFacts), BUFFER_ALIGNMENT);
}

/*
 * Each tile has a slice of column sums. If every sequence is one tile, the slice's number is the sequence's. Otherwise
 * it is that plus the index of the tile's first token divided by the tile's height, and some slices belong to no tile.
 */
static int64_t sum_slices(int64_t rows, int64_t sequences, int64_t longest, int head_size)
{
    return sequences + (longest > tensor_tile_rows(head_size) ? rows / tensor_tile_rows(head_size) : 0);
}

int64_t attention_scratch_bytes(const op_limits *limits)
{
    int64_t slices = sum_slices(limits->rows, limits->sequences, limits->longest, limits->head_size);
    slices *= HOPPER_SUMS_PER_TILE;
    return facts_bytes(limits->rows, limits->heads) +
           slices * PARTS * limits->heads * limits->head_size * (int64_t)sizeof(float);
}

/* The parts from `first` to `last` lie side by side in these matrices. */
static int take_parts(Attention &a, const Gpu *gpu, int first, int last, const void *input, void *gradient)
{
    int width = a.args.heads * a.args.head_size;
    for (int part = first; part <= last; part++) {
        int64_t bytes = (int64_t)(part - first) * width * precision_bytes(gpu->base.precision);
        a.inputs[part] = as<char>(input) + bytes;
        a.gradients[part] = gradient ? as<char>(gradient) + bytes : nullptr;
    }
    return (last - first + 1) * width;
}

static Attention local_round(const Gpu *gpu, const attention_args &args)
{
    require(args.head_size <= MAX_HEAD_SIZE);
    Attention a = {args};
    a.query_stride = a.key_stride = take_parts(a, gpu, QUERIES, VALUES, args.qkv, args.dqkv);
    a.query_offsets = args.rows.offsets;
    a.global_offsets = args.global.q ? args.global.rows.offsets : nullptr;
    a.is_limited = args.window || args.global.q;
    a.radius = args.window ? args.window / 2 : (int)args.rows.longest;
    a.max_queries = (int)args.rows.longest;
    a.facts = scratch_as<QueryFacts>(gpu, args.rows.count * args.heads);
    a.mask_tiles = (int)ceil_div(args.rows.longest, MASK_TILE_SIDE);
    float scale = 1 / sqrtf((float)args.head_size);
    a.log2_scale = scale * LOG2_E;
    a.gradient_scale = scale * args.dropout.scale;
    return a;
}

static Attention global_round(const Gpu *gpu, const attention_args &args)
{
    const global_tokens &g = args.global;
    Attention a = local_round(gpu, args);
    a.query_stride = take_parts(a, gpu, QUERIES, QUERIES, g.q, g.dq);
    a.key_stride = take_parts(a, gpu, KEYS, VALUES, g.kv, g.dkv);
    a.query_offsets = g.rows.offsets;
    a.global_offsets = nullptr;
    a.radius = (int)args.rows.longest;
    a.max_queries = (int)g.rows.longest;
    return a;
}

static void run_on_hopper(const Gpu *gpu, const Attention &a, Direction direction)
{
    if (direction == FORWARD)
        hopper_attention_forward(gpu, a);
    else if (a.args.rows.longest <= tensor_tile_rows(a.args.head_size))
        hopper_short_backward(gpu, a);
    else
        hopper_attention_backward(gpu, a);
}

static void run_round(Gpu *gpu, const Attention &a, Direction direction)
{
    if (hopper_attention_takes(gpu, a.args))
        run_on_hopper(gpu, a, direction);
    else if (!uses_tensor_cores(gpu, a.args.head_size))
        plain_attention(gpu, a, direction);
    else if (direction == FORWARD)
        tensor_attention_forward(gpu, a);
    else if (short_attention_takes(gpu, a))
        short_attention_backward(gpu, a);
    else
        tensor_attention_backward(gpu, a);
}

/* The first round writes all of dqkv, and so all of the column sums, if those are wanted. */
static void attend(Gpu *gpu, const attention_args &a, Direction direction, float *column_sums = nullptr)
{
    Attention first = local_round(gpu, a);
    first.column_sums = column_sums;
    run_round(gpu, first, direction);
    if (a.global.q)
        run_round(gpu, global_round(gpu, a), direction);
}

void gpu_attention_forward(device *d, const attention_args *a)
{
    attend(gpu_of(d), *a, FORWARD);
}

void gpu_attention_backward(device *d, const attention_args *a)
{
    Gpu *gpu = gpu_of(d);
    int64_t cols = (int64_t)PARTS * a->heads * a->head_size;
    if (a->qkv_bias_grad && uses_tensor_cores(gpu, a->head_size)) {
        int64_t slices = sum_slices(a->rows.count, a->rows.sequences, a->rows.longest, a->head_size);
        bool has_spare_slices = slices > a->rows.sequences;
        slices *= hopper_attention_takes(gpu, *a) ? HOPPER_SUMS_PER_TILE : 1;
        int64_t start = facts_bytes(a->rows.count, a->heads) / (int64_t)sizeof(float);
        float *column_sums = scratch_as<float>(gpu, start + slices * cols) + start;
        if (has_spare_slices)
            gpu_zero(d, column_sums, slices * cols * (int64_t)sizeof(float));
        attend(gpu, *a, BACKWARD, column_sums);
        return fold(gpu, {column_sums, slices, cols, 1, {a->qkv_bias_grad}});
    }
    attend(gpu, *a, BACKWARD);
    if (a->qkv_bias_grad)
        add_column_sums(gpu, a->qkv_bias_grad, a->dqkv, a->rows.count, cols);
}
