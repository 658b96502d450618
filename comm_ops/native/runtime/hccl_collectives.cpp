// HCCL's collectives, as calls on a stream.
#include <cinttypes>

#include "comm_ops/call.h"
#include "comm_ops/executor.h"
#include "endpoint.h"
#include "groups.h"
#include "heap.h"
#include "recorder.h"
#include "stream.h"

using namespace comm_ops;

namespace {

const char* type_name(HcclDataType type) {
  constexpr const char* kNames[] = {
      "int8",   "int16", "int32",    "float16",       "float32",     "int64",
      "uint64", "uint8", "uint16",   "uint32",        "float64",     "bfloat16",
      "int128", "",      "hifloat8", "float8_e4m3fn", "float8_e5m2", "float8_e8m0"};
  return kNames[type];
}

// How many times `count` elements a buffer holds.
enum class Blocks { kOne, kPerRank };

// A collective whose arguments are being checked and added to its signature.
class Collective {
 public:
  Collective(const char* function, std::shared_ptr<Endpoint> endpoint)
      : function_(function), endpoint_(std::move(endpoint)), signature_(function) {}

  // Returns the bytes of `count` elements.
  uint64_t moves(const void* send, const void* receive, uint64_t count, HcclDataType type,
                 Blocks sent = Blocks::kOne, Blocks received = Blocks::kOne) {
    const uint64_t bytes = element_bytes(type);
    if (bytes == 0) fail(ACLNN_ERR_PARAM_INVALID, "%d is no HcclDataType", type);
    if (count > INT64_MAX / bytes / kMaxRanks)
      fail(ACLNN_ERR_PARAM_INVALID, "the count %" PRIu64 " is too large", count);
    if (count > 0) {
      require(send, "the send buffer", ACLNN_ERR_PARAM_NULLPTR);
      require(receive, "the receive buffer", ACLNN_ERR_PARAM_NULLPTR);
    }
    const auto extent = [&](Blocks blocks) {
      return count * bytes * (blocks == Blocks::kOne ? 1 : endpoint_->size());
    };
    check_device_range(send, extent(sent), "the send buffer", ACLNN_ERR_PARAM_INVALID);
    check_device_range(receive, extent(received), "the receive buffer", ACLNN_ERR_PARAM_INVALID);
    signature_.integer("count", static_cast<int64_t>(count)).text("dtype", type_name(type));
    if (profiling())
      operands_ = formatted(R"({"inputs": [["%)" PRIu64 R"(", "%s"]], "outputs": [], "blocks": 0})",
                            count, type_name(type));
    return count * bytes;
  }

  void reduces(HcclDataType type, HcclReduceOp operation) {
    check_reduction(type, operation);
    constexpr const char* kNames[] = {"sum", "prod", "max", "min"};
    signature_.text("reduction", kNames[operation]);
  }

  void has_root(uint32_t root) {
    if (root >= endpoint_->size())
      fail(ACLNN_ERR_PARAM_INVALID, "root is %u, but there are %u ranks", root, endpoint_->size());
    signature_.integer("root", root);
  }

  template <class Body>
  void submit(Stream& stream, const Endpoints& groups, Body body) const {
    stream.submit(
        [self = *this, body] {
          const KernelSpan span(self.function_, self.operands_.c_str());
          Call call(*self.endpoint_, self.signature_);
          body(call);
          call.finish();
        },
        groups);
  }

 private:
  const char* function_;
  std::shared_ptr<Endpoint> endpoint_;
  Signature signature_;
  std::string operands_;
};

template <class Prepare>
HcclResult run_collective(const char* function, HcclComm comm, aclrtStream stream,
                          Prepare&& prepare) {
  Endpoints groups;
  bool submitted = false;
  const HcclResult result = hccl_entry_point(function, [&] {
    Collective collective(function, groups.emplace_back(find_endpoint(comm)));
    const auto body = prepare(collective);
    const std::shared_ptr<Stream> found = find_stream(stream);
    submitted = true;
    collective.submit(*found, groups, body);
  });
  // A bad handle could stand for any group.
  if (!submitted)
    note_refusal(groups.empty() ? groups_of_this_rank() : groups, latest_recorded_error());
  return result;
}

}  // namespace

HcclResult HcclBarrier(HcclComm comm, aclrtStream stream) {
  return run_collective(__func__, comm, stream,
                        [](Collective&) { return [](Call& call) { call.barrier(); }; });
}

HcclResult HcclBroadcast(void* buf, uint64_t count, HcclDataType dataType, uint32_t root,
                         HcclComm comm, aclrtStream stream) {
  return run_collective(__func__, comm, stream, [&](Collective& collective) {
    const uint64_t bytes = collective.moves(buf, buf, count, dataType);
    collective.has_root(root);
    // Every rank shows its buffer, but only the root's is read.
    return [=](Call& call) {
      call.gather_in_turns(buf, bytes, 1, [&](const Turn& turn) {
        if (call.rank() != root)
          std::copy_n(static_cast<const char*>(turn.parts[root]), turn.bytes,
                      static_cast<char*>(buf) + turn.offset);
      });
    };
  });
}

HcclResult HcclAllGather(void* sendBuf, void* recvBuf, uint64_t sendCount, HcclDataType dataType,
                         HcclComm comm, aclrtStream stream) {
  return run_collective(__func__, comm, stream, [&](Collective& collective) {
    const uint64_t bytes =
        collective.moves(sendBuf, recvBuf, sendCount, dataType, Blocks::kOne, Blocks::kPerRank);
    return [=](Call& call) { call.all_gather(sendBuf, recvBuf, bytes, bytes); };
  });
}

HcclResult HcclAllReduce(void* sendBuf, void* recvBuf, uint64_t count, HcclDataType dataType,
                         HcclReduceOp op, HcclComm comm, aclrtStream stream) {
  return run_collective(__func__, comm, stream, [&](Collective& collective) {
    collective.moves(sendBuf, recvBuf, count, dataType);
    collective.reduces(dataType, op);
    return [=](Call& call) { call.all_reduce(sendBuf, recvBuf, count, dataType, op); };
  });
}

HcclResult HcclReduceScatter(void* sendBuf, void* recvBuf, uint64_t recvCount,
                             HcclDataType dataType, HcclReduceOp op, HcclComm comm,
                             aclrtStream stream) {
  return run_collective(__func__, comm, stream, [&](Collective& collective) {
    const uint64_t bytes =
        collective.moves(sendBuf, recvBuf, recvCount, dataType, Blocks::kPerRank);
    collective.reduces(dataType, op);
    return
        [=](Call& call) { call.reduce_scatter(sendBuf, recvBuf, recvCount, dataType, op, bytes); };
  });
}

HcclResult HcclAlltoAll(const void* sendBuf, uint64_t sendCount, HcclDataType sendType,
                        const void* recvBuf, uint64_t recvCount, HcclDataType recvType,
                        HcclComm comm, aclrtStream stream) {
  return run_collective(__func__, comm, stream, [&](Collective& collective) {
    if (sendCount != recvCount || sendType != recvType)
      fail(ACLNN_ERR_PARAM_INVALID, "the counts and types of both sides must be equal");
    const uint64_t bytes =
        collective.moves(sendBuf, recvBuf, sendCount, sendType, Blocks::kPerRank, Blocks::kPerRank);
    return [=](Call& call) { call.all_to_all(sendBuf, const_cast<void*>(recvBuf), bytes, bytes); };
  });
}
