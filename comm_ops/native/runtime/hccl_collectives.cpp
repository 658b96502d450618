// HCCL's collectives, as calls on a stream.
#include <cinttypes>

#include "comm_ops/call.h"
#include "comm_ops/executor.h"
#include "endpoint.h"
#include "groups.h"
#include "recorder.h"

using namespace comm_ops;

namespace {

const char* type_name(HcclDataType type) {
  constexpr const char* kNames[] = {
      "int8",   "int16", "int32",    "float16",       "float32",     "int64",
      "uint64", "uint8", "uint16",   "uint32",        "float64",     "bfloat16",
      "int128", "",      "hifloat8", "float8_e4m3fn", "float8_e5m2", "float8_e8m0"};
  return kNames[type];
}

// A collective whose arguments are being checked and added to its signature.
class Collective {
 public:
  Collective(const char* function, HcclComm comm)
      : function_(function), endpoint_(find_endpoint(comm)), signature_(function) {}

  // Returns the bytes of `count` elements.
  uint64_t moves(const void* send, const void* receive, uint64_t count, HcclDataType type) {
    const uint64_t bytes = element_bytes(type);
    if (bytes == 0) fail(ACLNN_ERR_PARAM_INVALID, "%d is no HcclDataType", type);
    if (count > INT64_MAX / bytes / kMaxRanks)
      fail(ACLNN_ERR_PARAM_INVALID, "the count %" PRIu64 " is too large", count);
    if (count > 0) {
      require(send, "the send buffer", ACLNN_ERR_PARAM_NULLPTR);
      require(receive, "the receive buffer", ACLNN_ERR_PARAM_NULLPTR);
    }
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
  void submit(aclrtStream stream, Body body) const {
    enqueue(stream, [self = *this, body] {
      const KernelSpan span(self.function_, self.operands_.c_str());
      Call call(*self.endpoint_, self.signature_);
      body(call);
      call.finish();
    });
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
  return hccl_entry_point(function, [&] {
    Collective collective(function, comm);
    const auto body = prepare(collective);
    collective.submit(stream, body);
  });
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
    const uint64_t bytes = collective.moves(sendBuf, recvBuf, sendCount, dataType);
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
    const uint64_t bytes = collective.moves(sendBuf, recvBuf, recvCount, dataType);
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
    const uint64_t bytes = collective.moves(sendBuf, recvBuf, sendCount, sendType);
    return [=](Call& call) { call.all_to_all(sendBuf, const_cast<void*>(recvBuf), bytes, bytes); };
  });
}
