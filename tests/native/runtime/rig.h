// Runs a scenario on real ranks: threads, processes, or processes joined by an engine's callbacks.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "comm_ops/call.h"
#include "comm_ops/extensions.h"

#define CHECK(condition) ((condition) ? (void)0 : rig::failed(__FILE__, __LINE__, #condition))
// The call succeeds.
#define OK(call) CHECK((call) == 0)
// The call returns `code`, and aclGetRecentErrMsg contains `text`.
#define REFUSED(call, code, text) CHECK(rig::refused((call), (code), (text)))

#define SCENARIO(name)                                                                  \
  static void name(rig::Rank&);                                                         \
  [[maybe_unused]] static const bool name##_is_listed = rig::add_scenario(#name, name); \
  static void name([[maybe_unused]] rig::Rank& self)

namespace rig {

enum class Mode { kThreads, kProcesses, kEngine, kEngineOnOneHost };

struct Rank {
  Mode mode;
  uint32_t rank;
  uint32_t size;
  uint64_t repeats;  // from the command line, for scenarios that loop
  HcclComm comm = nullptr;
  aclrtStream stream = nullptr;

  bool is_last() const { return rank == size - 1; }
  // Collective: one more communicator of the same ranks.
  HcclComm connect();
  // Collective: the same root info on all ranks.
  HcclRootInfo root_info();
  // A barrier that does not use the runtime.
  void meet();
  // The call's own result, or else that of synchronising the stream.
  int32_t complete(int32_t result) const {
    return result != 0 ? result : aclrtSynchronizeStream(stream);
  }
  // Runs `body` as a kernel of this communicator.
  int32_t run(const comm_ops::Signature& signature,
              const std::function<void(comm_ops::Call&)>& body) const;
  // Fails the scenario unless an all-reduce gives the right sum.
  void check_usable(HcclComm which = nullptr) const;
  // Ends this process with SIGKILL, which the rig then expects.
  [[noreturn]] void die();
};

// What this rank has handed to the engine for other ranks so far.
uint64_t engine_bytes_sent();
// For commOpsCommSetUnevenAllToAll.
void engine_uneven_all_to_all(const void* send, const uint64_t* send_bytes, void* receive,
                              const uint64_t* receive_bytes, int32_t* result);

bool add_scenario(const char* name, void (*scenario)(Rank&));
[[noreturn]] void failed(const char* file, int line, const char* condition);
bool refused(int32_t result, int32_t code, const std::string& text);
bool status_has(const std::string& text);
std::string group_name(HcclComm comm);

// Device memory, which peers read in place, or ordinary memory, which has to be copied.
template <class Number>
std::shared_ptr<Number[]> buffer(size_t count, bool on_device) {
  if (!on_device) return std::shared_ptr<Number[]>(new Number[count + 1]());
  void* address;
  OK(aclrtMalloc(&address, (count + 1) * sizeof(Number), ACL_MEM_MALLOC_HUGE_FIRST));
  return {static_cast<Number*>(address), [](Number* start) { OK(aclrtFree(start)); }};
}

}  // namespace rig
