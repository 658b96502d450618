#include "direct/contents.h"

#include <algorithm>
#include <cstring>

namespace comm_ops::direct {

bool Contents::is_poison(uintptr_t begin, uintptr_t end) const {
  const auto* data = reinterpret_cast<const uint8_t*>(begin);
  const size_t bytes = end - begin;
  for (size_t i = 0; i < std::min(bytes, sizeof poison_); ++i) {
    if (data[i] != static_cast<uint8_t>(poison_ >> (begin + i) % 2 * 8)) return false;
  }
  return bytes <= sizeof poison_ ||
         std::memcmp(data, data + sizeof poison_, bytes - sizeof poison_) == 0;
}

bool Contents::is_unchanged(uintptr_t begin, const Stretch& stretch) const {
  if (stretch.garbage.empty()) return is_poison(begin, stretch.end);
  return std::memcmp(reinterpret_cast<const void*>(begin), stretch.garbage.data(),
                     stretch.end - begin) == 0;
}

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

void Contents::set(uintptr_t begin, uintptr_t end, const sim::Content& content, uintptr_t shift) {
  const auto last = split_at(end);
  stretches_.erase(split_at(begin), last);
  if (content.state == sim::Content::kValues) return;
  Stretch& stretch = stretches_[begin] = {end, {content.state, content.origin}, {}};
  if (content.state != sim::Content::kUnwritten) {
    stretch.garbage.assign(reinterpret_cast<const char*>(begin + shift), end - begin);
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
