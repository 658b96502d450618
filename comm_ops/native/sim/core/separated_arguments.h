// Gives each argument of a launch a territory of its own, so that no wrong offset leads into
// another. Device memory only gets a second address there. Any other memory is copied.
#pragma once

#include <deque>

#include "core/launch.h"
#include "core/territories.h"

namespace comm_ops::sim {

class SeparatedArguments {
 public:
  explicit SeparatedArguments(const Launch& launch);

  // With the new addresses.
  const Launch& launch() const { return launch_; }
  // Brings the kernel's stores from the copies to the caller's memory.
  void write_back(bool also_inputs) const;

 private:
  struct Copy {
    void* original;
    const GlobalBuffer* buffer;
  };

  // These overlap or belong together, and stay as they lie to each other.
  void move_together(const std::vector<GlobalBuffer*>& buffers, uintptr_t end);
  void update_lists();

  Launch launch_;
  GlobalBuffer system_workspace_;
  std::deque<Territories> territories_;
  std::vector<Copy> copies_;
};

}  // namespace comm_ops::sim
