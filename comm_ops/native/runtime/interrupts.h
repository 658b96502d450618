// Whether a wait should end early, as on Ctrl-C.
#pragma once

namespace comm_ops {

// How often a wait asks.
constexpr int kInterruptMilliseconds = 50;

// True if this thread's stream work was cancelled, or the application's check says so.
bool wait_is_interrupted();
// Throws if so. `activity` completes "interrupted while".
void fail_if_interrupted(const char* activity);

}  // namespace comm_ops
