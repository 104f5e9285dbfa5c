/* NCCL over MPI. Where the real one would hang, on ranks that disagree, this one says so. */
#include "internal.hpp"

#include <map>
#include <nccl.h>
#include <set>
#include <unistd.h>

extern "C" {
#include "peers.h"
}

using namespace emulator;

struct ncclComm {
    int rank, size, gpu;
    struct peers *peers; /* NULL for a lone rank, which needs no MPI */
    int64_t calls_started;
    double bytes_sent; /* by this rank, where a collective sends what it would on a ring */
};

namespace
{

/* What all ranks must agree on. */
struct Call {
    char name[24];
    size_t count;
    ncclDataType_t type;
};

/* The sends and receives since ncclGroupStart. */
struct Group {
    bool is_open;
    ncclComm_t comm;
    cudaStream_t stream;
    std::vector<peer_message> messages;
} group;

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

int group_of(const ncclUniqueId &id)
{
    return (int)(std::hash<std::string>{}(std::string(id.internal, sizeof id.internal)) % INT32_MAX);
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

/* The messages in one direction between two ranks. */
struct Traffic {
    size_t bytes;
    uint64_t hash; /* of their sizes, in order */
};

/* What two ranks tell each other before any call. It has one form, so that a collective can be told from a group. */
struct Link {
    struct {
        Call call;
        Traffic traffic[2]; /* of a group, indexed by is_incoming */
    } mine, theirs;
};

/* `links` is indexed by the other rank. */
void announce_call(ncclComm_t comm, const Call &call, std::map<int, Link> &links)
{
    std::vector<peer_message> announcements;
    for (auto &[peer, link] : links) {
        link.mine.call = call;
        announcements.push_back({peer, false, &link.mine, sizeof link.mine});
        announcements.push_back({peer, true, &link.theirs, sizeof link.theirs});
    }
    if (comm->peers)
        peers_exchange(comm->peers, announcements.data(), announcements.size());
    for (const auto &[peer, link] : links) {
        const Call &other = link.theirs.call;
        if (strcmp(other.name, call.name) != 0)
            refuse("one rank is in %s, and another in %s", call.name, other.name);
        if (other.count != call.count || other.type != call.type)
            refuse("%s: one rank has %zu values of type %d, and another %zu of type %d", call.name, call.count,
                   call.type, other.count, other.type);
    }
}

void check_same_call(ncclComm_t comm, const Call &mine)
{
    std::map<int, Link> links;
    for (int peer = 0; peer < comm->size; peer++)
        if (peer != comm->rank)
            links[peer] = {};
    announce_call(comm, mine, links);
}

size_t bytes_of(const Call &call)
{
    if (call.type != ncclUint8 && call.type != ncclFloat && call.type != ncclDouble)
        refuse("%s: it knows only bytes, floats and doubles", call.name);
    return call.count * (call.type == ncclUint8 ? 1 : call.type == ncclFloat ? sizeof(float) : sizeof(double));
}

/* `part` has the call's count, and `whole` is `parts` times as long. In place, `part` must be the part numbered `own`.
 */
void check_buffers(const Call &call, const void *part, const void *whole, int parts, int own)
{
    size_t bytes = bytes_of(call);
    check_device_memory(part, bytes, call.name);
    check_device_memory(whole, bytes * (size_t)parts, call.name);
    ptrdiff_t offset = static_cast<const char *>(part) - static_cast<const char *>(whole), length = (ptrdiff_t)bytes;
    if (offset > -length && offset < parts * length && offset != own * length)
        refuse("%s: the buffers overlap, and are not laid out for work in place", call.name);
}

void check_sum(const Call &call, ncclRedOp_t op)
{
    if (call.type == ncclUint8 || op != ncclSum)
        refuse("%s: it reduces only by summing floats or doubles", call.name);
}

void start_work(ncclComm_t comm, cudaStream_t stream, const Call &call, const std::function<void()> &work)
{
    if (comm->gpu != current_gpu())
        refuse("%s: the communicator is on another GPU than the stream", call.name);
    if (group.is_open)
        refuse("%s: it takes only sends and receives within a group", call.name);
    comm->calls_started++;
    enqueue(stream, work);
}

void start_call(ncclComm_t comm, cudaStream_t stream, const Call &call, const std::function<void()> &work)
{
    start_work(comm, stream, call, [=] {
        check_same_call(comm, call);
        work();
    });
}

/* Sums the input, whose count is that of `whole`, over the ranks, and writes that range of bytes of the result. */
void sum(ncclComm_t comm, const void *from, void *to, const Call &whole, size_t first_byte, size_t bytes)
{
    std::vector<char> values(static_cast<const char *>(from), static_cast<const char *>(from) + bytes_of(whole));
    if (comm->peers)
        peers_sum(comm->peers, values.data(), whole.count, whole.type == ncclDouble);
    memcpy(to, values.data() + first_byte, bytes);
}

void add_to_group(const Call &call, peer_message message, ncclComm_t comm, cudaStream_t stream)
{
    if (!group.is_open)
        refuse("%s: outside a group, a rank that sends and receives can block forever", call.name);
    if (!group.messages.empty() && (comm != group.comm || stream != group.stream))
        refuse("%s: it takes only one communicator and one stream in a group", call.name);
    if (message.rank < 0 || message.rank >= comm->size || message.rank == comm->rank)
        refuse("%s: rank %d is not another rank of the communicator", call.name, message.rank);
    message.bytes = bytes_of(call);
    check_device_memory(message.data, message.bytes, call.name);
    group.comm = comm;
    group.stream = stream;
    group.messages.push_back(message);
}

/* Only the ranks that have messages take part, so each compares its own with those of its peers alone. */
void check_messages_match(ncclComm_t comm, const std::vector<peer_message> &messages)
{
    std::map<int, Link> links;
    for (const peer_message &m : messages) {
        Traffic &t = links[m.rank].mine.traffic[m.is_incoming];
        t = {t.bytes + m.bytes, random_at(t.hash, m.bytes)};
    }
    announce_call(comm, {"ncclGroupEnd", 0, ncclUint8}, links);
    auto compare = [](int sender, Traffic sent, int receiver, Traffic expected) {
        if (sent.bytes != expected.bytes)
            refuse("rank %d sends %zu bytes to rank %d, which expects %zu", sender, sent.bytes, receiver,
                   expected.bytes);
        if (sent.hash != expected.hash)
            refuse("rank %d sends rank %d messages of other sizes than it expects, or in another order", sender,
                   receiver);
    };
    for (const auto &[peer, link] : links) {
        /* Both ranks report the same fault first. */
        if (comm->rank < peer)
            compare(comm->rank, link.mine.traffic[0], peer, link.theirs.traffic[1]);
        compare(peer, link.theirs.traffic[0], comm->rank, link.mine.traffic[1]);
        compare(comm->rank, link.mine.traffic[0], peer, link.theirs.traffic[1]);
    }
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
    struct peers *peers = size > 1 ? peers_join(group_of(id), rank, size) : nullptr;
    if (rank < 0 || rank >= size || (size > 1 && !peers))
        return ncclInvalidArgument;
    *comm = new ncclComm{rank, size, current_gpu(), peers, 0, 0};
    check_members(*comm, id);
    return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm)
{
    drain_all_streams();
    check_same_call(comm, {"ncclCommDestroy", 0, ncclUint8});
    if (number_setting("TRAFFIC", 0))
        fprintf(stderr, "emulator: rank %d sent %.0f bytes\n", comm->rank, comm->bytes_sent);
    if (comm->peers)
        peers_leave(comm->peers);
    delete comm;
    return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void *from, void *to, size_t count, ncclDataType_t type, ncclRedOp_t op,
                           ncclComm_t comm, cudaStream_t stream)
{
    Call call = {"ncclAllReduce", count, type};
    check_sum(call, op);
    check_buffers(call, from, to, 1, 0);
    comm->bytes_sent += 2.0 * (double)bytes_of(call) * (comm->size - 1) / comm->size;
    start_call(comm, stream, call, [=] { sum(comm, from, to, call, 0, bytes_of(call)); });
    return ncclSuccess;
}

ncclResult_t ncclReduceScatter(const void *from, void *to, size_t count, ncclDataType_t type, ncclRedOp_t op,
                               ncclComm_t comm, cudaStream_t stream)
{
    Call call = {"ncclReduceScatter", count, type}, whole = call;
    whole.count *= (size_t)comm->size;
    check_sum(call, op);
    check_buffers(call, to, from, comm->size, comm->rank);
    size_t bytes = bytes_of(call);
    comm->bytes_sent += (double)bytes * (comm->size - 1);
    start_call(comm, stream, call, [=] { sum(comm, from, to, whole, (size_t)comm->rank * bytes, bytes); });
    return ncclSuccess;
}

ncclResult_t ncclAllGather(const void *from, void *to, size_t count, ncclDataType_t type, ncclComm_t comm,
                           cudaStream_t stream)
{
    Call call = {"ncclAllGather", count, type};
    check_buffers(call, from, to, comm->size, comm->rank);
    size_t bytes = bytes_of(call);
    comm->bytes_sent += (double)bytes * (comm->size - 1);
    start_call(comm, stream, call, [=] {
        std::vector<char> mine(static_cast<const char *>(from), static_cast<const char *>(from) + bytes);
        if (comm->peers)
            peers_gather(comm->peers, mine.data(), to, bytes);
        else
            memcpy(to, mine.data(), bytes);
    });
    return ncclSuccess;
}

ncclResult_t ncclGroupStart()
{
    if (group.is_open)
        refuse("ncclGroupStart: it has no nested groups");
    group = {true, nullptr, nullptr, {}};
    return ncclSuccess;
}

ncclResult_t ncclSend(const void *from, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream)
{
    add_to_group({"ncclSend", count, type}, {peer, false, const_cast<void *>(from), 0}, comm, stream);
    comm->bytes_sent += (double)group.messages.back().bytes;
    return ncclSuccess;
}

ncclResult_t ncclRecv(void *to, size_t count, ncclDataType_t type, int peer, ncclComm_t comm, cudaStream_t stream)
{
    add_to_group({"ncclRecv", count, type}, {peer, true, to, 0}, comm, stream);
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd()
{
    if (!group.is_open || group.messages.empty())
        refuse("ncclGroupEnd: no group is open, or it is empty");
    group.is_open = false;
    start_work(group.comm, group.stream, {"ncclGroupEnd", 0, ncclUint8},
               [comm = group.comm, messages = group.messages] {
                   check_messages_match(comm, messages);
                   peers_exchange(comm->peers, messages.data(), messages.size());
               });
    return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *status)
{
    *status = comm->calls_started > number_setting("GOOD_CALLS", INT64_MAX) ? ncclRemoteError : ncclSuccess;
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
