/*
 * Streams and events. An eager stream does its work at once; a lazy one only when something waits for it. Those are
 * the two extremes of what a GPU may do, so a missing wait gives a wrong result under one mask or another.
 *
 * Events read a clock of their stream's own. Kernels and GEMMs advance it by a nominal time, so that autotuning decides
 * alike in every run. Only a wait for another stream takes the time that it took on the host.
 */
#include "internal.hpp"

#include <algorithm>
#include <deque>
#include <fenv.h>
#include <memory>

#ifdef __x86_64__
#include <pmmintrin.h>
#endif

extern "C" {
#include "base/clock.h"
}

struct CUstream_st {
    int gpu;
    bool eager;
    bool polled; /* since work was last added */
    std::deque<std::function<void()>> queue;
    double clock_s;
};

/* One call of cudaEventRecord. */
struct Record {
    cudaStream_t stream;
    bool reached;
    double time_s;
};

struct CUevent_st {
    int gpu;
    bool timed;
    std::shared_ptr<Record> latest;
};

namespace emulator
{

/* A stream's place here is its bit in the mask. */
static std::vector<cudaStream_t> streams;

static std::vector<cudaStream_t>::iterator place_of(cudaStream_t stream)
{
    auto place = std::find(streams.begin(), streams.end(), stream);
    if (!stream || place == streams.end())
        refuse("work was put on the default stream, or on one that does not exist");
    return place;
}

static void run_next(cudaStream_t stream)
{
    std::function<void()> work = std::move(stream->queue.front());
    stream->queue.pop_front();
    work();
}

/* As nvcc's -ftz=true does. */
static void flush_subnormals()
{
#ifdef __x86_64__
    _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
    _MM_SET_DENORMALS_ZERO_MODE(_MM_DENORMALS_ZERO_ON);
#endif
}

static void drain(cudaStream_t stream)
{
    if (stream->queue.empty())
        return;
    fenv_t host_environment;
    fegetenv(&host_environment);
    flush_subnormals();
    DeviceAccess access;
    while (!stream->queue.empty())
        run_next(stream);
    fesetenv(&host_environment);
}

void drain_all_streams()
{
    for (cudaStream_t stream : streams)
        if (stream)
            drain(stream);
}

void enqueue(cudaStream_t stream, std::function<void()> work, double nominal_s)
{
    if ((*place_of(stream))->gpu != current_gpu())
        refuse("work was put on a stream of another GPU than this thread's current one");
    stream->queue.emplace_back([=, work = std::move(work)] {
        work();
        stream->clock_s += nominal_s;
    });
    stream->polled = false;
    if (stream->eager)
        drain(stream);
}

} // namespace emulator

using namespace emulator;

cudaError_t cudaDeviceGetStreamPriorityRange(int *lowest, int *highest)
{
    *lowest = 0;
    *highest = -5;
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int)
{
    if (flags != cudaStreamNonBlocking)
        refuse("it has only non-blocking streams");
    auto place = std::find(streams.begin(), streams.end(), nullptr);
    if (place == streams.end())
        place = streams.insert(place, nullptr);
    bool eager = number_setting("EAGER", 0) >> min64(place - streams.begin(), 63) & 1;
    *stream = *place = new CUstream_st{current_gpu(), eager, false, {}, 0};
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags)
{
    return cudaStreamCreateWithPriority(stream, flags, 0);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    auto place = place_of(stream);
    drain(stream);
    *place = nullptr;
    delete stream;
    return cudaSuccess;
}

/* Unfinished work is first reported as such, so that callers have to poll. */
cudaError_t cudaStreamQuery(cudaStream_t stream)
{
    place_of(stream);
    if (!stream->queue.empty() && !stream->polled) {
        stream->polled = true;
        return cudaErrorNotReady;
    }
    drain(stream);
    return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
    if (flags & ~(unsigned)(cudaEventDisableTiming | cudaEventBlockingSync))
        return failure(cudaErrorInvalidValue);
    *event = new CUevent_st{current_gpu(), !(flags & cudaEventDisableTiming), nullptr};
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    delete event;
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    if (!event || event->gpu != (*place_of(stream))->gpu)
        return failure(cudaErrorInvalidResourceHandle);
    auto record = event->latest = std::make_shared<Record>(Record{stream, false, 0});
    enqueue(stream, [=] { *record = {nullptr, true, stream->clock_s}; });
    return cudaSuccess;
}

/* As on a GPU, later records of the event do not matter, and an event that was never recorded holds nothing up. */
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags)
{
    if (flags != cudaEventWaitDefault)
        return failure(cudaErrorInvalidValue);
    enqueue(stream, [stream, record = event->latest] {
        double start_s = clock_now_s();
        while (record && !record->reached)
            run_next(record->stream);
        stream->clock_s += clock_now_s() - start_s;
    });
    return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end)
{
    if (!number_setting("TIMING", 1))
        refuse("something was timed with events");
    if (!start->timed || !end->timed || !start->latest || !end->latest)
        return failure(cudaErrorInvalidResourceHandle);
    if (!start->latest->reached || !end->latest->reached)
        return cudaErrorNotReady;
    *ms = (float)(1e3 * (end->latest->time_s - start->latest->time_s));
    return cudaSuccess;
}
