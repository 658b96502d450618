// Which bytes of the outputs and workspaces that a caller has described hold no values, from one
// launch or copy to the next.
#pragma once

#include <mutex>

#include "caller/caller_memory.h"
#include "direct/contents.h"

namespace comm_ops::direct {

class DescribedContents {
 public:
  static DescribedContents& instance();
  static bool follows(const sim::Description& description);

  // For a launch that is about to run: from `begin` to the end of the buffer.
  Contents::Stretches at_launch(const sim::Description& description, uintptr_t begin);
  // As Contents::set.
  void set(uint64_t description, uintptr_t begin, uintptr_t end, const sim::Content& content,
           uintptr_t shift);

  // For the source and the target of a copy or a fill.
  Contents::Stretches within(uintptr_t begin, uintptr_t end);
  void overwrite(uintptr_t begin, uintptr_t end, const Contents::Stretches& carried,
                 intptr_t shift);

 private:
  // Drops those that the caller has forgotten, and adds the new ones as unwritten.
  std::vector<sim::Description> refresh();

  std::mutex mutex_;
  std::map<uint64_t, Contents> by_number_;
};

}  // namespace comm_ops::direct
