// Profiler spans of a launch. The runtime files a span under the device of the thread that records
// it, and cores' threads have none, so the launching thread hands them over at the end.
#pragma once

#include <string>
#include <vector>

#include "comm_ops/profile.h"

namespace comm_ops::sim {

class Timeline {
 public:
  ~Timeline() {
    for (const Entry& span : spans_) {
      record_span(span.activity, span.name.c_str(), span.start, span.end, span.bytes,
                  span.track.c_str());
    }
  }

  // The span ends now.
  void add(Activity activity, std::string name, uint64_t start, uint64_t bytes, std::string track) {
    spans_.push_back({activity, std::move(name), start, profile_clock(), bytes, std::move(track)});
  }

 private:
  struct Entry {
    Activity activity;
    std::string name;
    uint64_t start;
    uint64_t end;
    uint64_t bytes;
    std::string track;
  };

  std::vector<Entry> spans_;
};

}  // namespace comm_ops::sim
