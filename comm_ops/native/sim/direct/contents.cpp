#include "direct/contents.h"

#include <cstring>

namespace comm_ops::direct {
namespace {

// What aclrtMalloc fills memory with.
constexpr char kFreshByte = static_cast<char>(0xff);

bool is_unchanged(uintptr_t begin, const Contents::Stretch& stretch) {
  const auto* data = reinterpret_cast<const char*>(begin);
  const size_t bytes = stretch.end - begin;
  if (!stretch.garbage.empty()) return std::memcmp(data, stretch.garbage.data(), bytes) == 0;
  return *data == kFreshByte && std::memcmp(data, data + 1, bytes - 1) == 0;
}

}  // namespace

Contents::Stretches::iterator Contents::split_at(uintptr_t address) {
  const auto next = stretches_.lower_bound(address);
  if (next == stretches_.begin() || std::prev(next)->second.end <= address) return next;
  auto& [begin, head] = *std::prev(next);
  Stretch tail = {head.end, head.content, {}};
  if (!head.garbage.empty()) {
    tail.garbage = head.garbage.substr(address - begin);
    head.garbage.resize(address - begin);
  }
  head.end = address;
  return stretches_.emplace_hint(next, address, std::move(tail));
}

void Contents::set(uintptr_t begin, uintptr_t end, const sim::Content& content) {
  const auto last = split_at(end);
  stretches_.erase(split_at(begin), last);
  if (content.state == sim::Content::kValues) return;
  Stretch& stretch = stretches_[begin] = {end, content, {}};
  if (content.state != sim::Content::kUnwritten) {
    stretch.garbage.assign(reinterpret_cast<const char*>(begin), end - begin);
  }
}

void Contents::insert(const Stretches& stretches, intptr_t shift) {
  for (const auto& [begin, stretch] : stretches) {
    (stretches_[begin + shift] = stretch).end += shift;
  }
}

Contents::Stretches Contents::within(uintptr_t begin, uintptr_t end) {
  const auto last = split_at(end);
  Stretches found;
  for (auto at = split_at(begin); at != last;) {
    if (is_unchanged(at->first, at->second)) {
      found.insert(found.end(), *at++);
    } else {
      at = stretches_.erase(at);
    }
  }
  return found;
}

}  // namespace comm_ops::direct
