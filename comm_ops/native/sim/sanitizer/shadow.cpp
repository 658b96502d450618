#include "sanitizer/shadow.h"

namespace comm_ops::sim {

std::map<uintptr_t, Segment>::iterator Shadow::split(uintptr_t position) {
  const auto next = segments_.lower_bound(position);
  if (next == segments_.begin() || (next != segments_.end() && next->first == position))
    return next;
  Segment& previous = std::prev(next)->second;
  if (previous.end <= position) return next;
  const auto tail = segments_.emplace_hint(next, position, previous);
  previous.end = position;
  return tail;
}

void Shadow::overwrite(uintptr_t begin, uintptr_t end, const Access& write) {
  const auto first = segments_.find(begin);
  for (auto rest = std::next(first); rest != segments_.end() && rest->first < end;) {
    rest = segments_.erase(rest);
  }
  Segment& segment = first->second;
  segment.end = end;
  segment.content = {};
  segment.write = write;
  segment.sharers.clear();
}

void Shadow::set_content(uintptr_t begin, uintptr_t end, const Content& content) {
  for_each(begin, end, content.state,
           [&](uintptr_t, Segment& segment) { segment.content = content; });
}

}  // namespace comm_ops::sim
