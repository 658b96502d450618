#include "core/matmul_server.h"

#include "core/machine.h"

namespace comm_ops::sim {

struct MatmulServer {
  struct Signal {
    Call call;
    const void* object;
    size_t work_before;
    Ticks ticks;
  };

  void work_until(size_t count) {
    for (; done < count; ++done, pending.pop_front()) pending.front()();
  }
  size_t posted() const { return done + pending.size(); }

  std::deque<std::function<void()>> pending;
  size_t done = 0;
  std::deque<Signal> signals;
};

namespace {

MatmulServer& matmul_server_of(Core& core) {
  if (!core.matmul_server) core.matmul_server = std::make_shared<MatmulServer>();
  return *core.matmul_server;
}

}  // namespace

void post_matmul_work(std::function<void()> work) {
  matmul_server_of(*running_core).pending.push_back(std::move(work));
}

// The ranks may have met since the store was announced, and have then been sent the old bytes.
void note_matmul_store(const Rows& rows) {
  Machine& machine = *running_core->machine;
  const auto first = reinterpret_cast<uintptr_t>(rows.data);
  const Region* region = machine.regions.holding(first);
  if (region == nullptr) return;
  machine.scheduler.note_global_write();
  for (size_t row = 0; region->is_window() && row < rows.count; ++row)
    region->group->windows.note_write(first + row * rows.pitch, rows.bytes);
}

void post_matmul_signal(const Call& call, const void* object) {
  Core& core = *running_core;
  MatmulServer& server = matmul_server_of(core);
  server.signals.push_back({call, object, server.posted(), core.clock.after(kFixLane)});
}

void await_matmul_signal(const Call& call, const void* object) {
  Core& core = enter(call);
  MatmulServer& server = matmul_server_of(core);
  const auto signal = std::find_if(server.signals.begin(), server.signals.end(),
                                   [&](const auto& each) { return each.object == object; });
  if (signal == server.signals.end()) {
    core.fail("unpaired-flag", call,
              format("deadlock: %s waits for a signal that this Matmul will not send. Each wait "
                     "needs an asynchronous call before it, with waitIterateAll or "
                     "waitIterateBatch set to true",
                     call.api));
  }
  server.work_until(signal->work_before);
  core.wait_for(Pipe::kS, signal->ticks);
  server.signals.erase(signal);
}

void finish_matmul_work(Core& core) {
  if (!core.matmul_server) return;
  MatmulServer& server = *core.matmul_server;
  server.work_until(server.posted());
  core.wait_for(Pipe::kS, core.clock.after(kFixLane));
  for (const MatmulServer::Signal& signal : server.signals) {
    core.report(Severity::kError, "unpaired-flag", signal.call,
                format("%s signals a result that the kernel never waits for or fetches, so the "
                       "signal would release a wait of the next kernel",
                       signal.call.api));
  }
}

}  // namespace comm_ops::sim
