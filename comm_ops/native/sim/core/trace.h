// The observer that gives the profiler its spans. The runtime files a span under the device of the
// thread that records it, and cores' threads have none, so the launching thread hands them over.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "comm_ops/profile.h"
#include "core/events.h"

namespace comm_ops::sim {

class Trace : public Observer {
 public:
  ~Trace() override;

  void issued(Issued& instruction) override;
  void retired(Issued& instruction) override;
  void turn_issued(const IssuedTurn& turn) override;
  void turn_retired(const IssuedTurn& turn, uint64_t bytes) override;
  void paused(Core& core) override;
  void resumed(Core& core) override;

 private:
  struct Span {
    Activity activity;
    std::string name;
    uint64_t start;
    uint64_t end;
    uint64_t bytes;
    std::string track;
  };

  // When each open instruction or pause began, by its address or its core's.
  std::map<const void*, uint64_t> starts_;
  std::map<std::pair<int, int>, uint64_t> turn_starts_;
  std::vector<Span> spans_;
};

}  // namespace comm_ops::sim
