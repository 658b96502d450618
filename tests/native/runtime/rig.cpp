// usage: scenarios NAME threads|processes|engine|engine-on-one-host RANKS [REPEATS]
#include "rig.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <map>
#include <numeric>
#include <thread>
#include <vector>

#include "comm_ops/executor.h"

namespace rig {
namespace {

using comm_ops::kMaxRanks;

// The rig's own channel between ranks. It also plays the part of gloo or MPI.
struct Board {
  std::atomic<uint64_t> meetings[kMaxRanks];
  std::atomic<uint64_t> engine_steps[kMaxRanks];
  std::atomic<bool> meant_to_die[kMaxRanks];
  HcclRootInfo root_info;
  HcclComm thread_comms[kMaxRanks];
  uint64_t block_bytes[kMaxRanks][kMaxRanks];
  char outboxes[kMaxRanks][32 << 20];
};

Board* board;
thread_local uint32_t this_rank;
const Rank* process_rank;
uint64_t bytes_sent = 0;

std::map<std::string, void (*)(Rank&)>& scenarios() {
  static std::map<std::string, void (*)(Rank&)> listed;
  return listed;
}

int32_t barrier(std::atomic<uint64_t>* counters, const Rank& self, double seconds) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  const uint64_t mine = ++counters[self.rank];
  for (uint32_t peer = 0; peer < self.size; ++peer) {
    while (counters[peer] < mine) {
      if (board->meant_to_die[peer]) {
        commOpsRecordError("connection closed by peer");
        return COMM_OPS_ENGINE_FAILED;
      }
      if (seconds > 0 && std::chrono::steady_clock::now() > deadline)
        return COMM_OPS_ENGINE_TIMEOUT;
      usleep(20 * self.size);
    }
  }
  return 0;
}

template <bool kBlockPerRank>
int32_t engine_collective(const void* send, void* receive, uint64_t bytes, double seconds) {
  const Rank& self = *process_rank;
  CHECK(bytes > 0);
  bytes_sent += bytes * (self.size - 1);
  std::memcpy(board->outboxes[self.rank], send, kBlockPerRank ? bytes * self.size : bytes);
  if (const int32_t status = barrier(board->engine_steps, self, seconds)) return status;
  for (uint32_t peer = 0; peer < self.size; ++peer) {
    std::memcpy(static_cast<char*>(receive) + peer * bytes,
                board->outboxes[peer] + (kBlockPerRank ? self.rank * bytes : 0), bytes);
  }
  return barrier(board->engine_steps, self, 0);
}

void run_rank(Rank self, void (*scenario)(Rank&)) {
  this_rank = self.rank;
  if (self.mode != Mode::kThreads) process_rank = &self;
  OK(aclrtSetDevice(static_cast<int32_t>(self.rank)));
  OK(aclrtCreateStream(&self.stream));
  self.comm = self.connect();
  scenario(self);
  OK(aclrtDestroyStream(self.stream));
  if (self.comm != nullptr) OK(HcclCommDestroy(self.comm));
  OK(aclrtResetDevice(static_cast<int32_t>(self.rank)));
}

void run_threads(Rank self, void (*scenario)(Rank&)) {
  std::vector<std::thread> threads;
  for (; self.rank < self.size; ++self.rank) threads.emplace_back(run_rank, self, scenario);
  for (std::thread& thread : threads) thread.join();
}

// The dead stay unreaped until the end, as under a busy launcher.
void run_processes(Rank self, void (*scenario)(Rank&)) {
  std::vector<pid_t> children;
  for (; self.rank < self.size; ++self.rank) {
    children.push_back(fork());
    if (children.back() != 0) continue;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    run_rank(self, scenario);
    std::exit(0);
  }
  for (uint32_t ended = 0; ended < self.size; usleep(2000)) {
    ended = 0;
    for (this_rank = 0; this_rank < self.size; ++this_rank) {
      siginfo_t end{};
      waitid(P_PID, children[this_rank], &end, WEXITED | WNOHANG | WNOWAIT);
      CHECK(end.si_pid == 0 || end.si_status == (board->meant_to_die[this_rank] ? SIGKILL : 0));
      ended += end.si_pid != 0;
    }
  }
  for (const pid_t child : children) waitpid(child, nullptr, 0);
}

}  // namespace

uint64_t engine_bytes_sent() { return bytes_sent; }

void engine_uneven_all_to_all(const void* send, const uint64_t* send_bytes, void* receive,
                              const uint64_t* receive_bytes, int32_t* result) {
  const Rank& self = *process_rank;
  const uint64_t total = std::accumulate(send_bytes, send_bytes + self.size, uint64_t{0});
  CHECK(send_bytes[self.rank] == 0);
  bytes_sent += total;
  std::copy_n(send_bytes, self.size, board->block_bytes[self.rank]);
  std::memcpy(board->outboxes[self.rank], send, total);
  if ((*result = barrier(board->engine_steps, self, 0)) != 0) return;
  char* next = static_cast<char*>(receive);
  for (uint32_t peer = 0; peer < self.size; next += receive_bytes[peer++]) {
    const uint64_t* const sizes = board->block_bytes[peer];
    CHECK(sizes[self.rank] == receive_bytes[peer] && receive_bytes[peer] % 8 == 0);
    const uint64_t offset = std::accumulate(sizes, sizes + self.rank, uint64_t{0});
    std::memcpy(next, board->outboxes[peer] + offset, receive_bytes[peer]);
  }
  *result = barrier(board->engine_steps, self, 0);
}

bool add_scenario(const char* name, void (*scenario)(Rank&)) {
  return scenarios().emplace(name, scenario).second;
}

void failed(const char* file, int line, const char* condition) {
  const char* const error = aclGetRecentErrMsg();
  std::fprintf(stderr, "rank %u: %s:%d: %s\n%s\n", this_rank, file, line, condition,
               error ? error : "");
  _exit(1);
}

bool refused(int32_t result, int32_t code, const std::string& text) {
  const char* const recent = aclGetRecentErrMsg();
  const std::string message = recent ? recent : "";
  if (result == code && message.find(text) != std::string::npos) return true;
  std::fprintf(stderr, "rank %u got %d: %s\n", this_rank, result, message.c_str());
  return false;
}

bool status_has(const std::string& text) {
  return std::strstr(commOpsStatus(), text.c_str()) != nullptr;
}

std::string group_name(HcclComm comm) {
  char name[COMM_NAME_MAX_LENGTH];
  OK(HcclGetCommName(comm, name));
  return name;
}

void Rank::meet() { OK(barrier(board->meetings, *this, 0)); }

HcclRootInfo Rank::root_info() {
  meet();
  // Not rank 0, since HCCL lets any rank make it.
  if (is_last()) OK(HcclGetRootInfo(&board->root_info));
  meet();
  return board->root_info;
}

HcclComm Rank::connect() {
  HcclComm made;
  if (mode == Mode::kThreads) {
    std::vector<int32_t> devices;
    while (devices.size() < size) devices.push_back(static_cast<int32_t>(devices.size()));
    meet();
    if (rank == 0) OK(HcclCommInitAll(size, devices.data(), board->thread_comms));
    meet();
    made = board->thread_comms[rank];
  } else if (mode == Mode::kProcesses) {
    const HcclRootInfo info = root_info();
    OK(HcclCommInitRootInfo(size, &info, rank, &made));
  } else {
    // One rank's refusal is enough to keep all of them off shared memory.
    const bool allowed = mode == Mode::kEngineOnOneHost || !is_last();
    OK(commOpsCommInitEngine(size, rank, engine_collective<false>, engine_collective<true>, allowed,
                             &made));
  }
  CHECK(commOpsCommSharesMemory(made) == (mode != Mode::kEngine));
  return made;
}

int32_t Rank::run(const comm_ops::Signature& signature,
                  const std::function<void(comm_ops::Call&)>& body) const {
  const auto communicator = comm_ops::find_communicator(group_name(comm).c_str());
  aclOpExecutor* const executor = comm_ops::make_executor("Probe", 0, [&](void*) {
    comm_ops::Call call(*communicator, signature);
    body(call);
    call.finish();
  });
  return complete(comm_ops::launch(nullptr, 0, executor, stream));
}

void Rank::check_usable(HcclComm which) const {
  int32_t total = static_cast<int32_t>(rank) + 1;
  OK(complete(HcclAllReduce(&total, &total, 1, HCCL_DATA_TYPE_INT32, HCCL_REDUCE_SUM,
                            which ? which : comm, stream)));
  CHECK(total == static_cast<int32_t>(size * (size + 1) / 2));
}

void Rank::die() {
  board->meant_to_die[rank] = true;
  kill(getpid(), SIGKILL);
  std::abort();
}

}  // namespace rig

int main(int count, char** words) {
  using rig::Mode;
  const std::map<std::string, Mode> modes{{"threads", Mode::kThreads},
                                          {"processes", Mode::kProcesses},
                                          {"engine", Mode::kEngine},
                                          {"engine-on-one-host", Mode::kEngineOnOneHost}};
  CHECK(count >= 4);
  const auto scenario = rig::scenarios().at(words[1]);
  const rig::Rank first{modes.at(words[2]), 0, static_cast<uint32_t>(std::stoul(words[3])),
                        count > 4 ? std::stoull(words[4]) : 1};
  rig::board = static_cast<rig::Board*>(mmap(nullptr, sizeof(rig::Board), PROT_READ | PROT_WRITE,
                                             MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  OK(aclInit(nullptr));
  (first.mode == Mode::kThreads ? rig::run_threads : rig::run_processes)(first, scenario);
  OK(aclFinalize());
  std::puts("passed");
}
