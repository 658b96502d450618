#include "host/one_communicator.h"

#include <cstdio>
#include <map>
#include <mutex>
#include <set>

#include "core/settings.h"

namespace comm_ops::host {
namespace {

struct ServerOfDevice {
  std::weak_ptr<Communicator> bound_to;
  std::set<std::string> warned_of;
};

// An executor may keep a communicator's object after HcclCommDestroy, but not its name.
bool IsAlive(const std::shared_ptr<Communicator>& communicator) try {
  return communicator && find_communicator(communicator->name().c_str()) == communicator;
} catch (const Error&) {
  return false;
}

}  // namespace

void UseOnAscend910b(int device, const std::shared_ptr<Communicator>& communicator) {
  // A run makes its communicators itself, and says in its summary if the operator needs two.
  if (sim::current_settings().collect_findings) return;
  static std::mutex mutex;
  static auto& servers = *new std::map<int, ServerOfDevice>;
  const std::lock_guard lock(mutex);
  ServerOfDevice& server = servers[device];
  const std::shared_ptr<Communicator> earlier = server.bound_to.lock();
  if (!IsAlive(earlier)) {
    server = {communicator, {}};
  } else if (earlier != communicator && server.warned_of.insert(communicator->name()).second) {
    std::fprintf(stderr,
                 "comm-ops: warning: an ascend910b card would refuse this call: its Hccl server "
                 "takes one communicator at a time, and device %d used %s before %s. Give all "
                 "fused operators one communicator, or destroy the earlier one first\n",
                 device, earlier->name().c_str(), communicator->name().c_str());
  }
}

}  // namespace comm_ops::host
