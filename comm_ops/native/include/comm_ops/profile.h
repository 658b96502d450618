// Spans for `comm-ops profile`. Switched off, a span costs one test of a flag.
#pragma once

#include <cstdint>

#include "comm_ops/error.h"

namespace comm_ops {

// The runtime records stage two, the kernel as a whole, exchanges, waits, and the compute of
// *_in_turns. An operator records stage one and any other compute.
enum class Activity : uint8_t { kStageOne, kStageTwo, kKernel, kCommunication, kWait, kCompute };

COMM_OPS_API extern bool profiling_enabled;
inline bool profiling() { return __builtin_expect(profiling_enabled, false); }

// Nanoseconds on the monotonic clock.
COMM_OPS_API uint64_t profile_clock();
// `track` names a row of this rank's timeline, such as "core 3 MTE2"; null is the thread's row.
COMM_OPS_API void record_span(Activity activity, const char* name, uint64_t start, uint64_t end,
                              uint64_t bytes = 0, const char* track = nullptr);

class Span {
 public:
  Span(Activity activity, const char* name, uint64_t bytes = 0, const char* track = nullptr)
      : activity_(activity),
        name_(name),
        track_(track),
        bytes_(bytes),
        start_(profiling() ? profile_clock() : 0) {}
  ~Span() {
    if (start_ != 0) record_span(activity_, name_, start_, profile_clock(), bytes_, track_);
  }
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;

 private:
  Activity activity_;
  const char* name_;
  const char* track_;
  uint64_t bytes_;
  uint64_t start_;
};

}  // namespace comm_ops
