// Starting and ending shmem.
#include <cstdio>
#include <random>

#include "comm_ops/device.h"
#include "comm_ops/group_control.h"
#include "shmem/calls.h"
#include "shmem/control.h"
#include "shmem/memory.h"

namespace comm_ops::sim::shmem {
namespace {

// Null if the communicator is someone else's.
HcclComm own_communicator = nullptr;

// The ranks find each other by this name. Nothing listens on the port, and the host may be spelt
// differently on each rank.
std::string name_of_address(std::string_view address) {
  const size_t colon = address.rfind(':');
  const std::string port(address.substr(colon + 1));
  const bool has_scheme = address.rfind("tcp://", 0) == 0 || address.rfind("tcp6://", 0) == 0;
  const bool is_number =
      !port.empty() && port.size() <= 5 && port.find_first_not_of("0123456789") == port.npos;
  if (!has_scheme || !is_number || colon <= address.find("//") + 2 || std::stoi(port) > 65535) {
    throw Error(ACLSHMEM_INVALID_PARAM,
                "ip_port is \"" + std::string(address) + "\"; write it like tcp://127.0.0.1:8766");
  }
  return format("shmem at port %d", std::stoi(port));
}

std::string name_of_meeting(aclshmemx_bootstrap_t bootstrap, const aclshmemx_init_attr_t& given) {
  if (bootstrap != ACLSHMEMX_INIT_WITH_DEFAULT && bootstrap != ACLSHMEMX_INIT_WITH_UNIQUEID) {
    throw Error(ACLSHMEM_NOT_SUPPORTED,
                "the simulator takes ACLSHMEMX_INIT_WITH_DEFAULT or ACLSHMEMX_INIT_WITH_UNIQUEID");
  }
  const auto* id = static_cast<const aclshmemx_uniqueid_t*>(given.comm_args);
  if (bootstrap == ACLSHMEMX_INIT_WITH_DEFAULT && (given.ip_port[0] != '\0' || id == nullptr)) {
    return name_of_address({given.ip_port, strnlen(given.ip_port, sizeof given.ip_port)});
  }
  if (id == nullptr || std::strncmp(id->internal, "shmem ", 6) != 0) {
    throw Error(ACLSHMEM_INVALID_PARAM,
                "there is no unique id: get one with aclshmemx_get_uniqueid on one rank, and pass "
                "it to aclshmemx_set_attr_uniqueid_args on all");
  }
  return {id->internal, strnlen(id->internal, sizeof id->internal)};
}

void check_heap_size(uint64_t bytes) {
  if (bytes > 0 && bytes <= ACLSHMEM_MAX_LOCAL_SIZE) return;
  throw Error(ACLSHMEM_INVALID_VALUE,
              format("local_mem_size is %lu, but must be from 1 byte to 40 GiB", bytes));
}

void check_attributes(const aclshmemx_init_attr_t& given) {
  const aclshmem_init_optional_attr_t& options = given.option_attr;
  if (given.my_pe < 0 || given.my_pe >= given.n_pes || given.n_pes > int{kMaxRanks}) {
    throw Error(ACLSHMEM_INVALID_VALUE,
                format("my_pe is %d and n_pes is %d; the simulator takes 1 to %u pes, numbered "
                       "from 0",
                       given.my_pe, given.n_pes, kMaxRanks));
  }
  check_heap_size(given.local_mem_size);
  if (options.shm_init_timeout == 0 || options.control_operation_timeout == 0) {
    throw Error(ACLSHMEM_INVALID_VALUE, "a timeout in option_attr is 0; the usual one is 120");
  }
  const int engines = options.data_op_engine_type;
  if (engines == 0 || (engines & ~(ACLSHMEM_DATA_OP_MTE | ACLSHMEM_DATA_OP_ROCE)) != 0) {
    throw Error(ACLSHMEM_NOT_SUPPORTED,
                format("data_op_engine_type is %d; the simulator has ACLSHMEM_DATA_OP_MTE and "
                       "ACLSHMEM_DATA_OP_ROCE",
                       engines));
  }
  if (given.instance_id != 0) {
    throw Error(ACLSHMEM_NOT_SUPPORTED, "the simulator has one instance, so instance_id must be 0");
  }
}

void stop() {
  watch_memory(nullptr);
  SymmetricHeap::set_current(nullptr);
  if (own_communicator) HcclCommDestroy(std::exchange(own_communicator, nullptr));
}

void require_agreement(SymmetricHeap& heap, const Call& call, const std::string& action) {
  std::string difference;
  run_after_streams(heap, call, [&] { difference = agree_with_peers(call, action); });
  if (!difference.empty()) throw Error(ACLSHMEM_INVALID_PARAM, "ranks disagree: " + difference);
}

void start(const Call& call, const char* group, uint64_t bytes, bool is_in_step) {
  try {
    const auto heap = std::make_shared<SymmetricHeap>(find_communicator(group), bytes, is_in_step);
    SymmetricHeap::set_current(heap);
    watch_memory(watcher_of(heap));
    require_agreement(*heap, call, format("has a local_mem_size of %lu", bytes));
  } catch (const Error&) {
    stop();
    throw;
  }
}

void require_no_heap() {
  if (SymmetricHeap::current() == nullptr) return;
  throw Error(ACLSHMEM_INNER_ERROR,
              "shmem is initialised already; each pe must be a process of its own");
}

// The attributes must describe the heap that the caller of the operator has set up.
void check_against(const SymmetricHeap& heap, const aclshmemx_init_attr_t& given) {
  if (given.my_pe == heap.rank() && given.n_pes == heap.size() &&
      given.local_mem_size <= heap.capacity) {
    return;
  }
  throw Error(ACLSHMEM_INVALID_PARAM,
              format("it asks to be pe %d of %d with %lu bytes, but the run has made this pe %d of "
                     "%d with %zu",
                     given.my_pe, given.n_pes, given.local_mem_size, heap.rank(), heap.size(),
                     heap.capacity));
}

void initialise(const Call& call, aclshmemx_bootstrap_t bootstrap,
                const aclshmemx_init_attr_t* given) {
  if (given == nullptr) throw Error(ACLSHMEM_INVALID_PARAM, "attributes is null");
  check_attributes(*given);
  if (const auto heap = SymmetricHeap::current(); heap && heap->is_in_step) {
    return check_against(*heap, *given);
  }
  require_no_heap();
  const aclshmem_init_optional_attr_t& options = given->option_attr;
  const HcclRootInfo root =
      root_info_named(name_of_meeting(bootstrap, *given), options.shm_init_timeout);
  // An earlier message that nobody has read would be taken for part of the next.
  aclGetRecentErrMsg();
  const HcclResult result =
      HcclCommInitRootInfo(given->n_pes, &root, given->my_pe, &own_communicator);
  if (result != HCCL_SUCCESS) {
    const std::string message = aclGetRecentErrMsg();
    const std::string reason = message.substr(message.find(": ") + 2);
    if (result != HCCL_E_TIMEOUT) throw Error(ACLSHMEM_BOOTSTRAP_ERROR, reason);
    throw Error(ACLSHMEM_TIMEOUT_ERROR,
                reason + "; start every pe on this host, with the same port or unique id");
  }
  commOpsCommSetTimeout(own_communicator, options.control_operation_timeout,
                        "control_operation_timeout");
  char group[128];
  HcclGetCommName(own_communicator, group);
  start(call, group, given->local_mem_size, false);
  require_heap()->has_roce = (options.data_op_engine_type & ACLSHMEM_DATA_OP_ROCE) != 0;
}

// Other ranks may still need this one's heap, so it stays until all have come.
void finalise(const Call& call) {
  const std::shared_ptr<SymmetricHeap> heap = SymmetricHeap::current();
  if (heap == nullptr || heap->is_in_step) return;
  try {
    require_agreement(*heap, call, "finalizes");
  } catch (const Error&) {
    stop();
    throw;
  }
  stop();
}

}  // namespace
}  // namespace comm_ops::sim::shmem

using comm_ops::sim::Site;
namespace shmem = comm_ops::sim::shmem;

int aclshmemx_init_attr(aclshmemx_bootstrap_t bootstrap, aclshmemx_init_attr_t* attributes,
                        Site site) {
  const comm_ops::sim::Call call = {__func__, site};
  return shmem::host_call(call, [&] { shmem::initialise(call, bootstrap, attributes); });
}

int aclshmem_finalize(Site site) {
  const comm_ops::sim::Call call = {__func__, site};
  return shmem::host_call(call, [&] { shmem::finalise(call); });
}

int aclshmemx_init_status() {
  return comm_ops::sim::SymmetricHeap::current() ? ACLSHMEM_STATUS_IS_INITIALIZED
                                                 : ACLSHMEM_STATUS_NOT_INITIALIZED;
}

int aclshmemx_get_uniqueid(aclshmemx_uniqueid_t* uid) {
  return shmem::host_call({__func__, Site("", 0)}, [&] {
    if (uid == nullptr) throw comm_ops::Error(ACLSHMEM_INVALID_PARAM, "uid is null");
    std::random_device random;
    *uid = ACLSHMEM_UNIQUEID_INITIALIZER;
    std::snprintf(uid->internal, sizeof uid->internal, "shmem %08x%08x", random(), random());
  });
}

int aclshmemx_set_attr_uniqueid_args(int my_pe, int n_pes, int64_t local_mem_size,
                                     aclshmemx_uniqueid_t* uid, aclshmemx_init_attr_t* attributes) {
  return shmem::host_call({__func__, Site("", 0)}, [&] {
    if (uid == nullptr || attributes == nullptr) {
      throw comm_ops::Error(ACLSHMEM_INVALID_PARAM, "uid or the attributes are null");
    }
    attributes->my_pe = uid->my_pe = my_pe;
    attributes->n_pes = uid->n_pes = n_pes;
    attributes->local_mem_size = local_mem_size;
    attributes->comm_args = uid;
  });
}

void aclshmem_global_exit(int status) {
  if (const auto heap = comm_ops::sim::SymmetricHeap::current()) {
    heap->communicator->abort(comm_ops::sim::format("it called %s(%d)", __func__, status));
  }
  std::exit(status);
}

void aclshmem_info_get_version(int* major, int* minor) {
  if (major) *major = ACLSHMEM_MAJOR_VERSION;
  if (minor) *minor = ACLSHMEM_MINOR_VERSION;
}

void aclshmem_info_get_name(char* name) {
  if (name) std::strcpy(name, "ACLSHMEM of the comm-ops simulator");
}

int comm_ops_sim_shmem_attach(const char* communicator_name, uint64_t heap_bytes) {
  const comm_ops::sim::Call call = {"aclshmemx_init_attr", Site("", 0)};
  return shmem::host_call(call, [&] {
    shmem::check_heap_size(heap_bytes);
    shmem::require_no_heap();
    shmem::start(call, communicator_name, heap_bytes, true);
  });
}

int comm_ops_sim_shmem_detach() {
  shmem::stop();
  return ACLSHMEM_SUCCESS;
}

void* comm_ops_sim_shmem_calloc(uint64_t bytes) { return aclshmem_calloc(1, bytes, Site("", 0)); }

void comm_ops_sim_shmem_free(void* pointer) { aclshmem_free(pointer, Site("", 0)); }
