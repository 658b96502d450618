#include "core/separated_arguments.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "comm_ops/device.h"
#include "core/core.h"

namespace comm_ops::sim {
namespace {

uintptr_t begin_of(const GlobalBuffer* buffer) { return reinterpret_cast<uintptr_t>(buffer->data); }

bool is_device_memory(uintptr_t begin, uintptr_t end) {
  const std::optional<Allocation> block = find_allocation(reinterpret_cast<void*>(begin));
  return block && end <= reinterpret_cast<uintptr_t>(block->start) + block->bytes;
}

}  // namespace

SeparatedArguments::SeparatedArguments(const Launch& launch)
    : launch_(launch),
      system_workspace_{"", launch.system_workspace, launch.system_workspace_bytes} {
  std::vector<GlobalBuffer*> buffers;
  if (system_workspace_.bytes != 0) buffers.push_back(&system_workspace_);
  for (std::vector<GlobalBuffer>* list : {&launch_.arguments, &launch_.other_buffers}) {
    for (GlobalBuffer& buffer : *list) {
      const bool has_memory = buffer.data != nullptr && buffer.bytes != 0;
      if (has_memory || launch.follows_system_workspace(buffer)) buffers.push_back(&buffer);
    }
  }
  std::stable_sort(buffers.begin(), buffers.end(),
                   [](auto* a, auto* b) { return begin_of(a) < begin_of(b); });

  std::vector<GlobalBuffer*> together;
  uintptr_t end = 0;
  for (GlobalBuffer* buffer : buffers) {
    // Kernels also find their workspace by counting from the system's.
    if (!together.empty() && begin_of(buffer) >= end && !launch.follows_system_workspace(*buffer)) {
      move_together(std::exchange(together, {}), end);
    }
    together.push_back(buffer);
    end = std::max(end, begin_of(buffer) + buffer->bytes);
  }
  if (!together.empty()) move_together(together, end);
  launch_.system_workspace = system_workspace_.data;
  update_lists();
}

void SeparatedArguments::move_together(const std::vector<GlobalBuffer*>& buffers, uintptr_t end) {
  static const uintptr_t kPageBytes = sysconf(_SC_PAGESIZE);
  const uintptr_t begin = begin_of(buffers.front());
  const uintptr_t first_page = begin / kPageBytes * kPageBytes;
  const size_t bytes = round_up(end, kPageBytes) - first_page;
  uint8_t* place = territories_.emplace_back(1, bytes).at(0);
  const bool is_mirrored = is_device_memory(begin, end) &&
                           mirror_pages(reinterpret_cast<void*>(first_page), bytes, place);
  for (GlobalBuffer* buffer : buffers) {
    void* original = std::exchange(buffer->data, place + (begin_of(buffer) - first_page));
    // It is large, and holds nothing.
    if (buffer == &system_workspace_) continue;
    if (is_mirrored) {
      // Stores through the other address leave no mark here, so nothing counts as unwritten.
      Role role = buffer->role == Role::kOutput ? Role::kInOut : buffer->role;
      if (role == Role::kWorkspace) role = Role::kMemory;
      launch_.callers_places.push_back({buffer->name, original, buffer->bytes, role});
      continue;
    }
    std::memcpy(buffer->data, original, buffer->bytes);
    copies_.push_back({original, buffer});
  }
}

void SeparatedArguments::update_lists() {
  auto member = launch_.other_buffers.begin();
  for (const GlobalBuffer& list : launch_.arguments) {
    if (list.listed == 0) continue;
    void** addresses = reinterpret_cast<void**>(begin_of(&list) + list.bytes) - list.listed;
    for (size_t index = 0; index < list.listed; ++index) addresses[index] = member++->data;
  }
}

void SeparatedArguments::write_back(bool also_inputs) const {
  for (const auto& [original, buffer] : copies_) {
    if (buffer->role == Role::kInput &&
        (!also_inputs || std::memcmp(original, buffer->data, buffer->bytes) == 0)) {
      continue;
    }
    std::memcpy(original, buffer->data, buffer->bytes);
  }
}

}  // namespace comm_ops::sim
