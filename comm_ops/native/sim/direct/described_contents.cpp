#include "direct/described_contents.h"

#include <algorithm>

namespace comm_ops::direct {
namespace {

std::pair<uintptr_t, uintptr_t> bounds_of(const sim::Description& description) {
  const auto begin = reinterpret_cast<uintptr_t>(description.buffer.data);
  return {begin, begin + description.buffer.bytes};
}

Contents all_unwritten(const sim::Description& description) {
  const auto [begin, end] = bounds_of(description);
  Contents contents(begin % 2 ? __builtin_bswap16(description.poison) : description.poison);
  contents.set(begin, end, {sim::Content::kUnwritten});
  return contents;
}

}  // namespace

// Never destroyed, since a stream may still be at work when the program ends.
DescribedContents& DescribedContents::instance() {
  static DescribedContents* const contents = new DescribedContents;
  return *contents;
}

bool DescribedContents::follows(const sim::Description& description) {
  const sim::GlobalBuffer& buffer = description.buffer;
  return buffer.bytes != 0 &&
         (buffer.role == sim::Role::kOutput || buffer.role == sim::Role::kWorkspace);
}

std::vector<sim::Description> DescribedContents::refresh() {
  std::vector<sim::Description> followed;
  std::map<uint64_t, Contents> kept;
  for (sim::Description& description : sim::described_memory()) {
    if (!follows(description)) continue;
    if (auto known = by_number_.extract(description.number)) {
      kept.insert(std::move(known));
    } else {
      kept.emplace(description.number, all_unwritten(description));
    }
    followed.push_back(std::move(description));
  }
  by_number_ = std::move(kept);
  return followed;
}

Contents::Stretches DescribedContents::at_launch(const sim::Description& description,
                                                 uintptr_t begin) {
  const std::lock_guard lock(mutex_);
  refresh();
  const auto found = by_number_.find(description.number);
  if (found == by_number_.end()) return {};
  Contents& contents = found->second;
  const auto [first, end] = bounds_of(description);
  // The caller poisons it again for each call.
  if (contents.is_poison(first, end)) contents = all_unwritten(description);
  return contents.within(begin, end);
}

void DescribedContents::set(uint64_t description, uintptr_t begin, uintptr_t end,
                            const sim::Content& content, uintptr_t shift) {
  const std::lock_guard lock(mutex_);
  const auto found = by_number_.find(description);
  if (found != by_number_.end()) found->second.set(begin, end, content, shift);
}

Contents::Stretches DescribedContents::within(uintptr_t begin, uintptr_t end) {
  const std::lock_guard lock(mutex_);
  for (const sim::Description& description : refresh()) {
    const auto [first, last] = bounds_of(description);
    if (first <= begin && end <= last) return by_number_.at(description.number).within(begin, end);
  }
  return {};
}

void DescribedContents::overwrite(uintptr_t begin, uintptr_t end,
                                  const Contents::Stretches& carried, intptr_t shift) {
  const std::lock_guard lock(mutex_);
  for (const sim::Description& description : refresh()) {
    const auto [first, last] = bounds_of(description);
    if (end <= first || last <= begin) continue;
    Contents& contents = by_number_.at(description.number);
    contents.set(std::max(begin, first), std::min(end, last), {});
    if (first <= begin && end <= last) contents.insert(carried, shift);
  }
}

}  // namespace comm_ops::direct
