/* NCCL over MPI. Where the real one would hang, on ranks that disagree, this one says so. */
#include "internal.hpp"

#include <nccl.h>
#include <set>
#include <unistd.h>

extern "C" {
#include "peers.h"
}

using namespace emulator;

struct ncclComm {
    int size, gpu;
    struct peers *peers; /* NULL for a lone rank, which needs no MPI */
    int64_t sums_started;
};

namespace
{

constexpr size_t LEAVING = SIZE_MAX; /* in place of a count */

struct Member {
    ncclUniqueId id;
    char host[256];
    int gpu;
};

template <typename T> std::vector<T> gather(ncclComm_t comm, const T &mine)
{
    std::vector<T> all((size_t)comm->size, mine);
    if (comm->peers)
        peers_gather(comm->peers, &mine, all.data(), sizeof mine);
    return all;
}

void check_members(ncclComm_t comm, const ncclUniqueId &id)
{
    static std::set<std::string> used_ids;
    if (!used_ids.emplace(id.internal, sizeof id.internal).second)
        refuse("ncclCommInitRank: the id has served another communicator");
    Member me = {id, "", current_gpu()};
    gethostname(me.host, sizeof me.host - 1);
    int on_my_gpu = 0;
    for (const Member &member : gather(comm, me)) {
        if (id.internal[0] == 0 || memcmp(&member.id, &id, sizeof id) != 0)
            refuse("ncclCommInitRank: the ranks do not all have one id from ncclGetUniqueId");
        on_my_gpu += member.gpu == me.gpu && strcmp(member.host, me.host) == 0;
    }
    if (on_my_gpu > 1)
        refuse("ncclCommInitRank: two ranks have the same GPU");
}

void check_same_call(ncclComm_t comm, size_t count)
{
    for (size_t other : gather(comm, count)) {
        if ((other == LEAVING) != (count == LEAVING))
            refuse("one rank is in ncclCommDestroy, and another in ncclAllReduce");
        if (other != count)
            refuse("ncclAllReduce: one rank sums %zu values, and another %zu", count, other);
    }
}

void sum(ncclComm_t comm, const void *from, void *to, size_t count)
{
    check_same_call(comm, count);
    memmove(to, from, count * sizeof(float));
    if (comm->peers)
        peers_sum(comm->peers, static_cast<float *>(to), count);
}

} // namespace

ncclResult_t ncclGetVersion(int *version)
{
    *version = (int)number_setting("NCCL", NCCL_VERSION_CODE);
    return ncclSuccess;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *id)
{
    static int made;
    *id = {};
    snprintf(id->internal, sizeof id->internal, "id %d of process %d", made++, (int)getpid());
    return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int size, ncclUniqueId id, int rank)
{
    static int64_t communicators;
    if (++communicators > number_setting("COMMUNICATORS", INT64_MAX))
        refuse("ncclCommInitRank: communicator %lld of this process is one too many", (long long)communicators);
    struct peers *peers = size > 1 ? peers_join(rank, size) : nullptr;
    if (rank < 0 || rank >= size || (size > 1 && !peers))
        return ncclInvalidArgument;
    *comm = new ncclComm{size, current_gpu(), peers, 0};
    check_members(*comm, id);
    return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm)
{
    drain_all_streams();
    check_same_call(comm, LEAVING);
    if (comm->peers)
        peers_leave(comm->peers);
    delete comm;
    return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void *from, void *to, size_t count, ncclDataType_t type, ncclRedOp_t op,
                           ncclComm_t comm, cudaStream_t stream)
{
    if (type != ncclFloat || op != ncclSum)
        refuse("it reduces only by summing floats");
    check_device_memory(from, count * sizeof(float), "ncclAllReduce");
    check_device_memory(to, count * sizeof(float), "ncclAllReduce");
    if (from != to && (size_t)labs(static_cast<const char *>(from) - static_cast<char *>(to)) < count * sizeof(float))
        refuse("ncclAllReduce: the buffers overlap, and are not the same");
    if (comm->gpu != current_gpu())
        refuse("ncclAllReduce: the communicator is on another GPU than the stream");
    comm->sums_started++;
    enqueue(stream, [=] { sum(comm, from, to, count); });
    return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *status)
{
    *status = comm->sums_started > number_setting("GOOD_SUMS", INT64_MAX) ? ncclRemoteError : ncclSuccess;
    return ncclSuccess;
}

const char *ncclGetErrorString(ncclResult_t status)
{
    return status == ncclRemoteError ? "remote process exited or there was a network error" : "invalid argument";
}

const char *ncclGetLastError(ncclComm_t)
{
    return "emulated";
}
