#include "core/hccl_context.h"

#include "core/windows.h"

namespace comm_ops::sim {
namespace {

// Positions in 8-byte words.
constexpr size_t kWords = 2048;
constexpr size_t kRankAndCount = 2;
constexpr size_t kWindowSize = 3;
constexpr size_t kFirstWindow = 4;

uint64_t address_of(const void* data) { return reinterpret_cast<uint64_t>(data); }

// HcclCombineOpParam: an array of every rank's inbound window, then one of the outbound.
void write_arrays(std::vector<uint64_t>& words, const Windows& windows, int slots) {
  for (int rank = 0; rank < std::min(windows.rank_count(), slots); ++rank) {
    words[kFirstWindow + rank] = address_of(windows.window(rank, Windows::kIn));
    words[kFirstWindow + slots + rank] = address_of(windows.window(rank, Windows::kOut));
  }
}

// HcclOpResParam: this rank's windows, then for each rank a pointer to a record of that rank's.
constexpr size_t kStatusWindowSize = 22;
constexpr size_t kStatusWindow = 23;
constexpr size_t kTableOffset = 24;
constexpr size_t kEarlyTable = 2984 / 8;  // a host pointer and a device pointer for each rank
constexpr size_t kLateTable = 3320 / 8;
constexpr size_t kRecords = 1024;
constexpr size_t kRecordWords = 8;
static_assert(kEarlyTable + 2 * kMostRanksWithBothTables == kLateTable);

void write_table(std::vector<uint64_t>& words, const Windows& windows, size_t table) {
  words[kTableOffset] = table * sizeof(uint64_t);
  for (int rank = 0; rank < windows.rank_count(); ++rank) {
    words[table + 2 * rank + 1] = address_of(&words[kRecords + rank * kRecordWords]);
  }
}

void write_records(std::vector<uint64_t>& words, const Windows& windows) {
  words[kFirstWindow] = address_of(windows.window(windows.rank(), Windows::kIn));
  words[kFirstWindow + 1] = address_of(windows.window(windows.rank(), Windows::kOut));
  words[kStatusWindowSize] = windows.window_bytes();
  words[kStatusWindow] = address_of(windows.window(windows.rank(), Windows::kStatus));
  for (int rank = 0; rank < windows.rank_count(); ++rank) {
    uint64_t* record = &words[kRecords + rank * kRecordWords];
    record[0] = static_cast<uint64_t>(rank) << 32 | rank;
    for (const Windows::Kind kind : Windows::kKinds) {
      record[1 + kind] = address_of(windows.window(rank, kind));
    }
  }
  if (windows.rank_count() <= kMostRanksWithBothTables) write_table(words, windows, kEarlyTable);
  write_table(words, windows, kLateTable);
}

}  // namespace

bool move_rank_table(std::vector<uint64_t>& words, const Windows& windows, size_t offset) {
  if (words[kTableOffset] == offset) return true;
  const size_t table = offset / sizeof(uint64_t);
  if (table <= kTableOffset || table + 2 * windows.rank_count() > kRecords) return false;
  std::fill(&words[kTableOffset], &words[kRecords], 0);
  write_table(words, windows, table);
  return true;
}

void write_hccl_context(std::vector<uint64_t>& words, const Windows& windows, const Chip& chip) {
  words.assign(kWords, 0);
  words[kRankAndCount] = static_cast<uint64_t>(windows.rank_count()) << 32 | windows.rank();
  words[kWindowSize] = windows.window_bytes();
  if (chip.is_a3()) return write_records(words, windows);
  write_arrays(words, windows, chip.is_a5() ? 64 : 32);
}

}  // namespace comm_ops::sim
