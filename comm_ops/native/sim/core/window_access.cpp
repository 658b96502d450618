// Lets the harness read and change the windows between launches, to move their counters.
#include "core/windows.h"

// This process's copy of a rank's window, or null if there is no such kind or communicator. A
// change must be made in every process, since a rank keeps the parts of its peers' that it read.
extern "C" __attribute__((visibility("default"))) void* comm_ops_sim_window(const char* group,
                                                                            int rank, int kind,
                                                                            uint64_t* bytes) {
  using comm_ops::sim::Windows;
  try {
    // The chip only shapes the context, which each launch writes again.
    const Windows& windows = Windows::of(comm_ops::find_communicator(group), {});
    if (rank < 0 || rank >= windows.rank_count()) return nullptr;
    if (kind < 0 || kind >= static_cast<int>(std::size(Windows::kKinds))) return nullptr;
    *bytes = windows.window_bytes();
    return windows.window(rank, Windows::kKinds[kind]);
  } catch (const comm_ops::Error&) {
    return nullptr;
  }
}
