/*
 * What a backend offers for autotuning: several kernels for each GEMM, and the means to check and to time them.
 * train/autotune.h decides among them. Nothing here is collective.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct device;

/* A linear op has three GEMMs, which are named by what they compute. */
enum gemm_role { GEMM_OUTPUT, GEMM_WEIGHT_GRADIENT, GEMM_INPUT_GRADIENT, GEMM_ROLE_COUNT };

/* The elementwise work that follows a GEMM. GELU includes a bias: see struct linear_gelu. */
enum epilogue { EPILOGUE_NONE, EPILOGUE_BIAS, EPILOGUE_GELU, EPILOGUE_GELU_GRADIENT, EPILOGUE_COUNT };

static inline bool epilogue_adds_bias(enum epilogue e)
{
    return e == EPILOGUE_BIAS || e == EPILOGUE_GELU;
}

struct gemm_shape {
    enum gemm_role role;
    enum epilogue epilogue;
    int64_t rows; /* the most that the op will have, rounded up to the device's row_multiple */
    int64_t inputs, outputs;
};

static inline bool gemm_shape_equal(struct gemm_shape a, struct gemm_shape b)
{
    return a.role == b.role && a.epilogue == b.epilogue && a.rows == b.rows && a.inputs == b.inputs &&
           a.outputs == b.outputs;
}

enum { MAX_GEMM_ALGORITHMS = 8 };

/* One way to compute a GEMM with its epilogue. {0} is the default, which the backend picks without timing. */
struct gemm_kernel {
    enum epilogue fused; /* what the GEMM does itself; separate kernels do the rest of the shape's epilogue */
    int algorithm;       /* its place, from 1, in the library's list for the shape */
};

struct gemm_choice {
    struct gemm_shape shape;
    struct gemm_kernel kernel;
    uint32_t fingerprint; /* of the algorithm that had the kernel's place in the list when the choice was made */
};

/* The outcome of checking a kernel, from the worst to the best. A wrong kernel may also be one whose bits vary. */
enum kernel_verdict { KERNEL_WRONG, KERNEL_REFUSED, KERNEL_PASSED };

/* Random operands of one shape on the device. */
struct gemm_trial;

struct gemm_tuner {
    /* Returns a new string that names all that the lists of algorithms depend on, apart from the shape. */
    char *(*describe)(struct device *d);
    /* The length of the list for that shape and fusion: at most MAX_GEMM_ALGORITHMS, and 0 if they do not match. */
    int (*count_algorithms)(struct device *d, struct gemm_shape shape, enum epilogue fused);
    /* A hash of the configuration of the kernel's algorithm. It is 0 only if the list has no such place. */
    uint32_t (*fingerprint)(struct device *d, struct gemm_shape shape, struct gemm_kernel kernel);

    /* trial_open returns NULL if the operands would not fit in available_bytes(), and trial_close accepts NULL. */
    struct gemm_trial *(*trial_open)(struct device *d, struct gemm_shape shape);
    void (*trial_close)(struct gemm_trial *t);
    /*
     * A kernel passes if it agrees in every element with the library's own choice followed by separate kernels, and
     * gives the same bits each time. It is tried with the most and the fewest rows that it would serve.
     */
    enum kernel_verdict (*trial_check)(struct gemm_trial *t, struct gemm_kernel kernel);
    /* Times one run of a kernel that has passed the check. */
    double (*trial_time_s)(struct gemm_trial *t, struct gemm_kernel kernel);

    /*
     * Replaces the choices that later linear ops follow. A choice serves the GEMMs of its shape that have more than
     * half of its rows, and no more than all of them. If several do, the one with the fewest rows is taken. Other GEMMs
     * get the default, as do those for whose rows the library refuses the chosen algorithm.
     */
    void (*use)(struct device *d, const struct gemm_choice *choices, int64_t count);
};
