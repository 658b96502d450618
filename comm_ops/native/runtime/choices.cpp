#include "choices.h"

#include <algorithm>
#include <cinttypes>
#include <cstring>
#include <vector>

#include "comm_ops/pass_settings.h"
#include "hash.h"
#include "text.h"

namespace comm_ops {

Chooser& Choices::chooser_for(const LargePass& pass, uint32_t threads) {
  // Sizes within a factor of two count as one, or a program whose sizes vary would never learn.
  const uint64_t size_class = __builtin_clzll(pass.call_bytes | 1);
  const uint64_t kind = uint64_t{threads} << 32 | pass.variants << 8 | size_class << 2;
  uint64_t key = mix(0, reinterpret_cast<uintptr_t>(commOpsInstructionSet()));
  key = mix(key, reinterpret_cast<uintptr_t>(pass.name));
  key = mix(mix(key, pass.placement), kind | static_cast<uint64_t>(pass.reader));
  Entry* const ways = entries_[(key >> 32) % kSets];
  Entry* entry = std::find_if(
      ways, ways + kWays, [&](const Entry& way) { return way.key == key && way.last_use != 0; });
  if (entry == ways + kWays) {
    entry = std::min_element(ways, ways + kWays, [](const Entry& one, const Entry& other) {
      return one.last_use < other.last_use;
    });
    *entry = Entry();
    entry->key = key;
    entry->call_bytes = pass.call_bytes;
    entry->threads = threads;
    entry->chooser = Chooser(pass.variants, pass.call_bytes / threads, pass.reader);
    std::memcpy(entry->name, pass.name, strnlen(pass.name, sizeof entry->name - 1));
  }
  entry->last_use = ++uses_;
  return entry->chooser;
}

std::string Choices::json() const {
  std::vector<const Entry*> used;
  for (const auto& ways : entries_) {
    for (const Entry& entry : ways) {
      if (entry.last_use != 0) used.push_back(&entry);
    }
  }
  std::sort(used.begin(), used.end(),
            [](const Entry* one, const Entry* other) { return one->last_use > other->last_use; });
  std::string text;
  for (const Entry* entry : used) {
    text += formatted(R"(%s{"name": %s, "bytes": %)" PRIu64
                      R"(, "threads": %u, "variant": "%s", "rounds": %u})",
                      text.empty() ? "" : ", ", json_string(entry->name).c_str(), entry->call_bytes,
                      entry->threads, kVariantNames[static_cast<int>(entry->chooser.choice())],
                      entry->chooser.finished_rounds());
  }
  return R"({"version": 1, "choices": [)" + text + "]}";
}

}  // namespace comm_ops
