/* The least that a test needs to run a kernel of its own. */
#pragma once

#include "combine.cuh"

#include <vector>

extern "C" {
#include "emulator/tests/ending.h"
}

inline Gpu bare_gpu()
{
    Gpu gpu = {};
    CUDA_CHECK(cudaStreamCreateWithFlags(&gpu.stream, cudaStreamNonBlocking));
    return gpu;
}

inline void finish(const Gpu &gpu)
{
    cudaError_t status = cudaErrorNotReady;
    while (status == cudaErrorNotReady)
        status = cudaStreamQuery(gpu.stream);
    CUDA_CHECK(status);
}

template <typename T> T *device_array(size_t count)
{
    T *array = nullptr;
    CUDA_CHECK(cudaMalloc(&array, count * sizeof(T)));
    return array;
}

template <typename T> std::vector<T> read_back(const Gpu &gpu, const T *array, size_t count)
{
    std::vector<T> host(count);
    CUDA_CHECK(cudaMemcpyAsync(host.data(), array, count * sizeof(T), cudaMemcpyDeviceToHost, gpu.stream));
    finish(gpu);
    return host;
}

/* Runs a kernel on `count` fresh floats, and returns them. */
inline std::vector<float> run(void (*kernel)(float *), Grid grid, size_t count)
{
    Gpu gpu = bare_gpu();
    float *array = device_array<float>(count);
    launch(&gpu, kernel, grid, array);
    return read_back(gpu, array, count);
}

void add_fragment_tests(Suite *suite);
void add_hazard_tests(Suite *suite);
void add_hopper_tests(Suite *suite);
