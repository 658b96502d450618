// Making, finding and destroying communicators.
#include "groups.h"

#include <cstring>

#include "endpoint.h"
#include "handles.h"
#include "recorder.h"
#include "rendezvous.h"
#include "settings.h"

namespace comm_ops {
namespace {

Handles<Endpoint>& endpoints = Handles<Endpoint>::make("communicator", ACLNN_ERR_PARAM_INVALID);

HcclComm add_endpoint(std::unique_ptr<Transport> transport, int32_t device) {
  record_rank(device, transport->rank, transport->size);
  return endpoints.add(std::make_shared<Endpoint>(std::move(transport), device));
}

void check_new_group(uint32_t size, uint32_t rank, const HcclComm* result) {
  require(result, "comm", ACLNN_ERR_PARAM_NULLPTR);
  if (size < 1 || size > kMaxRanks)
    fail(ACLNN_ERR_PARAM_INVALID, "a group has 1 to %u ranks, not %u", kMaxRanks, size);
  if (rank >= size) fail(ACLNN_ERR_PARAM_INVALID, "there is no rank %u among %u ranks", rank, size);
  // A bad HCCL_EXEC_TIMEOUT is told now rather than in the middle of a wait.
  timeout_seconds();
}

Engine::Collective returning_its_result(CommOpsEngineCollective collective) {
  return [collective](const void* send, void* receive, uint64_t bytes, double) {
    int32_t result = COMM_OPS_ENGINE_INTERRUPTED;
    collective(send, receive, bytes, &result);
    return result;
  };
}

template <class Value, class Read>
HcclResult get_property(const char* function, HcclComm comm, Value* result, Read&& read) {
  return hccl_entry_point(function, [&] {
    require(result, "the result", ACLNN_ERR_PARAM_NULLPTR);
    read(*find_endpoint(comm));
  });
}

}  // namespace

std::shared_ptr<Endpoint> find_endpoint(HcclComm handle) {
  require(handle, "comm", ACLNN_ERR_PARAM_NULLPTR);
  return endpoints.get(handle);
}

std::vector<std::shared_ptr<Endpoint>> groups_of_caller(uint64_t caller) {
  return endpoints.select([&](const Endpoint& endpoint) { return endpoint.caller() == caller; });
}

std::vector<std::shared_ptr<Endpoint>> groups_of_this_rank() {
  const int32_t device = current_device();
  return endpoints.select([&](const Endpoint& endpoint) { return endpoint.device() == device; });
}

std::shared_ptr<Communicator> find_communicator(const char* group) {
  require(group, "group", ACLNN_ERR_PARAM_NULLPTR);
  const auto named =
      endpoints.select([&](const Endpoint& endpoint) { return endpoint.name() == group; });
  if (named.size() == 1) return named.front();
  if (named.empty()) {
    fail(ACLNN_ERR_PARAM_INVALID,
         "group \"%.127s\" names no communicator; get the name from HcclGetCommName", group);
  }
  // Ranks that are threads share the name, and differ in their device.
  for (const auto& endpoint : named) {
    if (endpoint->device() == current_device()) return endpoint;
  }
  fail(ACLNN_ERR_PARAM_INVALID,
       "group \"%s\" has no rank on this thread's device; call aclrtSetDevice first", group);
}

std::string describe_waits(int32_t device) {
  std::string text;
  for (const auto& endpoint : endpoints.all()) {
    const RankSet missing = endpoint->device() == device ? endpoint->transport().waiting_for() : 0;
    if (missing == 0) continue;
    text += formatted("; rank %u waits for %s in %s", endpoint->rank(), ranks_text(missing).c_str(),
                      endpoint->describe_call().c_str());
  }
  return text;
}

HcclResult to_hccl_result(int32_t code) {
  switch (code) {
    case ACL_SUCCESS:
      return HCCL_SUCCESS;
    case ACLNN_ERR_PARAM_NULLPTR:
      return HCCL_E_PTR;
    case ACLNN_ERR_PARAM_INVALID:
    case ACL_ERROR_RT_INVALID_DEVICEID:
    case ACL_ERROR_RT_INVALID_HANDLE:
      return HCCL_E_PARA;
    case ACL_ERROR_RT_CONTEXT_NULL:
      return HCCL_E_RUNTIME;
    case ACL_ERROR_RT_MEMORY_ALLOCATION:
      return HCCL_E_MEMORY;
    case ACL_ERROR_RT_FEATURE_NOT_SUPPORT:
      return HCCL_E_NOT_SUPPORT;
    case ACL_ERROR_RT_STREAM_SYNC_TIMEOUT:
      return HCCL_E_TIMEOUT;
    case ACL_ERROR_RT_LINK_ERROR:
      return HCCL_E_NETWORK;
    case ACL_ERROR_RT_SUSPECT_REMOTE_ERROR:
      return HCCL_E_REMOTE;
    default:
      return HCCL_E_INTERNAL;
  }
}

}  // namespace comm_ops

using namespace comm_ops;

HcclResult HcclCommInitAll(uint32_t ndev, int32_t* devices, HcclComm* comms) {
  return hccl_entry_point(__func__, [&] {
    check_new_group(ndev, 0, comms);
    require(devices, "devices", ACLNN_ERR_PARAM_NULLPTR);
    for (uint32_t rank = 0; rank < ndev; ++rank) {
      check_device_id(devices[rank]);
      if (std::count(devices, devices + rank, devices[rank]) > 0)
        fail(ACLNN_ERR_PARAM_INVALID, "device %d is listed twice", devices[rank]);
    }
    const std::string name = Invitation::make().name();
    const auto segment = Segment::create(ndev, configured_window_bytes());
    const std::vector heaps(ndev, PeerHeap::adopt(Heap::instance().id(), {}));
    for (uint32_t rank = 0; rank < ndev; ++rank) {
      comms[rank] =
          add_endpoint(make_shared_memory_transport({name, rank, segment, heaps}), devices[rank]);
    }
  });
}

HcclResult HcclGetRootInfo(HcclRootInfo* rootInfo) {
  return hccl_entry_point(__func__, [&] {
    require(rootInfo, "rootInfo", ACLNN_ERR_PARAM_NULLPTR);
    const Invitation invitation = Invitation::make();
    *rootInfo = {};
    std::memcpy(rootInfo->internal, &invitation, sizeof invitation);
  });
}

HcclResult HcclCommInitRootInfo(uint32_t nRanks, const HcclRootInfo* rootInfo, uint32_t rank,
                                HcclComm* comm) {
  return hccl_entry_point(__func__, [&] {
    check_new_group(nRanks, rank, comm);
    require(rootInfo, "rootInfo", ACLNN_ERR_PARAM_NULLPTR);
    const int32_t device = require_device();
    Invitation invitation;
    std::memcpy(&invitation, rootInfo->internal, sizeof invitation);
    *comm =
        add_endpoint(make_shared_memory_transport(rendezvous(invitation, rank, nRanks)), device);
  });
}

aclError commOpsCommInitEngine(uint32_t rankCount, uint32_t rank, CommOpsCollective allGather,
                               CommOpsCollective allToAll, int32_t allowSharedMemory,
                               HcclComm* comm) {
  return entry_point(__func__, [&] {
    check_new_group(rankCount, rank, comm);
    require(allGather, "allGather");
    require(allToAll, "allToAll");
    const int32_t device = require_device();
    *comm = add_endpoint(
        connect_through_engine({allGather, allToAll}, rank, rankCount, allowSharedMemory != 0),
        device);
  });
}

aclError commOpsCommJoin(uint32_t rankCount, uint32_t rank, const CommOpsEngine* engine,
                         HcclComm* comm) {
  return entry_point(__func__, [&] {
    check_new_group(rankCount, rank, comm);
    require(engine, "engine");
    require(engine->allGather, "allGather");
    require(engine->allToAll, "allToAll");
    const int32_t device = require_device();
    Engine ours{returning_its_result(engine->allGather), returning_its_result(engine->allToAll),
                engine->postNotice};
    if (engine->timeoutSetting != nullptr)
      ours.timeout = {checked_timeout(engine->timeoutSeconds), engine->timeoutSetting};
    *comm = add_endpoint(
        connect_through_engine(ours, rank, rankCount, engine->allowSharedMemory != 0), device);
    if (ours.timeout) find_endpoint(*comm)->set_timeout(*ours.timeout);
  });
}

HcclResult HcclCommDestroy(HcclComm comm) {
  return hccl_entry_point(__func__, [&] {
    require(comm, "comm", ACLNN_ERR_PARAM_NULLPTR);
    endpoints.remove(comm)->close();
  });
}

HcclResult HcclGetCommName(HcclComm comm, char* commName) {
  return get_property(__func__, comm, commName,
                      [&](Endpoint& endpoint) { std::strcpy(commName, endpoint.name().c_str()); });
}

HcclResult HcclGetRankSize(HcclComm comm, uint32_t* rankSize) {
  return get_property(__func__, comm, rankSize,
                      [&](Endpoint& endpoint) { *rankSize = endpoint.size(); });
}

HcclResult HcclGetRankId(HcclComm comm, uint32_t* rank) {
  return get_property(__func__, comm, rank, [&](Endpoint& endpoint) { *rank = endpoint.rank(); });
}

HcclResult HcclGetCommAsyncError(HcclComm comm, HcclResult* asyncError) {
  return get_property(__func__, comm, asyncError, [&](Endpoint& endpoint) {
    endpoint.transport().check_peers();
    const auto fault = endpoint.transport().fault();
    *asyncError = fault ? to_hccl_result(fault->code()) : HCCL_SUCCESS;
  });
}

const char* HcclGetErrorString(HcclResult code) {
  switch (code) {
    case HCCL_SUCCESS:
      return "no error";
    case HCCL_E_PARA:
      return "bad argument, or ranks that disagree";
    case HCCL_E_PTR:
      return "null pointer";
    case HCCL_E_MEMORY:
      return "out of memory";
    case HCCL_E_NOT_SUPPORT:
      return "not supported";
    case HCCL_E_TIMEOUT:
      return "timed out";
    case HCCL_E_RUNTIME:
      return "no device is set";
    case HCCL_E_NETWORK:
      return "the connection between hosts failed";
    case HCCL_E_REMOTE:
      return "another rank died, gave up or refused the call";
    default:
      return "internal error";
  }
}

int32_t commOpsCommSharesMemory(HcclComm comm) {
  int32_t shares = -1;
  entry_point(__func__, [&] { shares = find_endpoint(comm)->shares_memory(); });
  return shares;
}

aclError commOpsCommSetCallNumber(HcclComm comm, uint64_t number) {
  return entry_point(__func__, [&] { find_endpoint(comm)->set_next_call_number(number); });
}

const char* commOpsStatus() {
  thread_local std::string json;
  std::string items;
  for (const auto& endpoint : endpoints.all())
    items += (items.empty() ? "" : ", ") + endpoint->status_json();
  json = R"({"version": 1, "communicators": [)" + items + "]}";
  return json.c_str();
}
