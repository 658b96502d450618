// The threads of large passes. They are torch's own, so no second pool competes for the cores.
#pragma once

#include <sched.h>

#include <cstdint>
#include <functional>

namespace comm_ops {

// torch's count if the rank has so many cores to itself, and otherwise 1.
uint32_t pass_threads();

// Runs body(thread, threads) on each, the caller among them. Rethrows what one of them threw.
void on_each_thread(const std::function<void(uint32_t thread, uint32_t threads)>& body);

// The cores that the calling thread may run on. Empty if the system does not say.
cpu_set_t allowed_cores();

// What a communicator has learnt: it has `ranks` on this host, of which `sharers` may run on some
// of this rank's `cores`. Both count this rank.
void note_neighbours(uint32_t ranks, uint32_t sharers, uint32_t cores);

}  // namespace comm_ops
