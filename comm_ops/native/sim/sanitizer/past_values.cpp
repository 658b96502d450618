#include "sanitizer/past_values.h"

#include <cstring>

#include "sanitizer/polled_flags.h"

namespace comm_ops::sim {
namespace {

constexpr uintptr_t kPageBytes = 4096;
// Forgetting a write only makes the past more recent.
constexpr size_t kMostRecordsOfAPage = 1024;
constexpr size_t kMostBytes = 64 << 20;
// Fresh and cleared memory repeats after this many bytes, which a string holds without allocating.
constexpr size_t kPatternBytes = 8;

}  // namespace

void PastValues::note(const Access& write, uintptr_t begin, uintptr_t end, uint64_t landing) {
  if (bytes_ > kMostBytes) *this = {};
  for (uintptr_t next; begin < end; begin = next) {
    next = std::min(end, (begin / kPageBytes + 1) * kPageBytes);
    const auto* data = reinterpret_cast<const char*>(begin);
    const uint32_t bytes = next - begin;
    const bool repeats = bytes > kPatternBytes &&
                         std::memcmp(data, data + kPatternBytes, bytes - kPatternBytes) == 0;
    std::vector<Record>& records = pages_[begin / kPageBytes];
    if (records.size() == kMostRecordsOfAPage) {
      const auto half = records.begin() + kMostRecordsOfAPage / 2;
      std::for_each(records.begin(), half,
                    [&](const Record& record) { bytes_ -= sizeof record + record.old.size(); });
      records.erase(records.begin(), half);
    }
    records.push_back({{begin, bytes, write.moment.agent, write.lane(), write.tick, landing},
                       std::string(data, repeats ? kPatternBytes : bytes)});
    bytes_ += sizeof(Record) + records.back().old.size();
  }
}

std::string PastValues::before_unknown_writes(const Access& read, uintptr_t begin,
                                              uintptr_t end) const {
  constexpr uint64_t kUntouched = UINT64_MAX, kSettled = UINT64_MAX - 1;
  const auto* present = reinterpret_cast<const char*>(begin);
  std::string past(present, end - begin);
  std::vector<uint64_t> undone(past.size(), kUntouched);  // the landing of each byte's old value
  size_t undone_bytes = 0;
  for (uintptr_t number = begin / kPageBytes; number * kPageBytes < end; ++number) {
    const auto page = pages_.find(number);
    if (page == pages_.end()) continue;
    for (auto record = page->second.rbegin(); record != page->second.rend(); ++record) {
      const Change& change = record->change;
      const bool is_known = (change.agent == read.moment.agent && !read.flag->races_own_pipe) ||
                            read.moment.knows(change.agent, Lane(change.lane)) >= change.tick;
      const uintptr_t last = std::min(end, change.begin + change.bytes);
      for (uintptr_t address = std::max(begin, change.begin); address < last; ++address) {
        const size_t at = address - begin;
        if (undone[at] == kSettled) continue;
        if (!is_known) {
          past[at] = record->old[(address - change.begin) % record->old.size()];
          undone_bytes += undone[at] == kUntouched;
          undone[at] = change.landing;
          continue;
        }
        // What lay between two writes that landed together was never here to be kept.
        if (undone[at] == change.landing) past[at] = present[at], --undone_bytes;
        undone[at] = kSettled;
      }
    }
  }
  return undone_bytes > 0 ? past : "";
}

void PastValues::put(PacketWriter& packet, uintptr_t base, uintptr_t end) const {
  PacketWriter pages;
  for (uintptr_t begin = base; begin < end; begin += kPageBytes) {
    const auto page = pages_.find(begin / kPageBytes);
    pages.put(begin - base);
    pages.put(page == pages_.end() ? size_t{0} : page->second.size());
    if (page == pages_.end()) continue;
    for (const auto& [change, old] : page->second) {
      Change moved = change;
      moved.begin -= base;
      pages.put(moved);
      pages.put_text(old);
    }
  }
  packet.put_text(pages.bytes);
}

void PastValues::get(PacketReader& packet, uintptr_t base) {
  for (PacketReader pages(packet.get_bytes()); !pages.empty();) {
    // This rank noted its own writes there without knowing what they replaced.
    std::vector<Record>& records = pages_[(base + pages.get<uintptr_t>()) / kPageBytes];
    records.clear();
    for (size_t count = pages.get<size_t>(); count > 0; --count) {
      Change change = pages.get<Change>();
      change.begin += base;
      // Its landings are not those that this rank counts.
      change.landing |= uint64_t{1} << 62;
      records.push_back({change, std::string(pages.get_bytes())});
      bytes_ += sizeof(Record) + records.back().old.size();
    }
  }
}

}  // namespace comm_ops::sim
