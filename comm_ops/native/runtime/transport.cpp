#include "transport.h"

namespace comm_ops {

const char* Fault::kind_name() const {
  constexpr const char* kNames[] = {"disagreement", "timeout", "death",     "abort",
                                    "link",         "refusal", "interrupt", "rejection"};
  return kNames[static_cast<uint32_t>(kind)];
}

int32_t Fault::code() const {
  switch (kind) {
    case FaultKind::kDisagreement:
    case FaultKind::kRejection:
      return ACLNN_ERR_PARAM_INVALID;
    case FaultKind::kTimeout:
      return ACL_ERROR_RT_STREAM_SYNC_TIMEOUT;
    case FaultKind::kLink:
      return ACL_ERROR_RT_LINK_ERROR;
    default:
      return ACL_ERROR_RT_SUSPECT_REMOTE_ERROR;
  }
}

Fault refusal_fault(RankSet refusers, RankSet callers, const std::string& call,
                    const std::string& reason) {
  const bool several = __builtin_popcountll(refusers) > 1;
  const std::string whose = several ? formatted("on rank %u, ", lowest(refusers)) : "";
  return {FaultKind::kRefusal, refusers, "",
          formatted("%s refused %s, which %s made: %s%s", ranks_text(refusers).c_str(),
                    call.c_str(), ranks_text(callers).c_str(), whose.c_str(), reason.c_str())};
}

Fault Transport::interruption(const std::string& call) const {
  return {FaultKind::kInterrupt, only(rank), "",
          formatted("rank %u was interrupted in %s", rank, call.c_str())};
}

void Transport::throw_if_broken() const {
  if (const auto found = fault()) {
    fail(found->code(), "%s. The communicator is broken; make a new one", found->message.c_str());
  }
}

void Transport::break_with(const Fault& fault) {
  raise(fault);
  throw_if_broken();
  throw Error(fault.code(), fault.message);
}

void pack_blocks(const Offer& offer, char* destination, uint64_t pitch, uint32_t size,
                 uint32_t skipped) {
  const Copier copier = staging_copier(size * offer.bytes, size);
  for (uint32_t block = 0; block < size; ++block) {
    if (block == skipped) continue;
    copier.copy(destination + block * pitch,
                static_cast<const char*>(offer.data) + block * offer.stride, offer.bytes);
  }
}

}  // namespace comm_ops
