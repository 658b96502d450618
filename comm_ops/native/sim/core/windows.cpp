#include "core/windows.h"

#include <sys/mman.h>

#include <list>
#include <mutex>
#include <set>
#include <utility>

#include "core/elements.h"
#include "core/rank_group.h"

namespace comm_ops::sim {
namespace {

std::unique_ptr<Territories> map_windows(size_t count, size_t bytes, bool is_heap) {
  try {
    return std::make_unique<Territories>(count, bytes);
  } catch (const std::bad_alloc&) {
    throw Error(ACL_ERROR_RT_MEMORY_ALLOCATION,
                format("cannot reserve %zu MB of address space for the simulated %s, "
                       "or see `ulimit -v` and vm.overcommit_memory",
                       count * bytes >> 20,
                       is_heap ? "symmetric heap; lower local_mem_size"
                               : "Hccl windows; lower HCCL_BUFFSIZE"));
  }
}

// Zeros are left out of a fetched chunk in pieces of this size, so that they take no memory.
constexpr size_t kPieceBytes = 4096;

struct WriteHeader {
  size_t offset;
  Combine combine;
  ElementType type;
};

}  // namespace

Windows& Windows::of(const std::shared_ptr<Communicator>& communicator, const Chip& chip) {
  using Entry = std::pair<std::weak_ptr<Communicator>, std::unique_ptr<Windows>>;
  static std::mutex mutex;
  static auto& entries = *new std::list<Entry>;
  std::lock_guard lock(mutex);
  entries.remove_if([](const Entry& entry) { return entry.first.expired(); });
  auto found = std::find_if(entries.begin(), entries.end(),
                            [&](const Entry& entry) { return entry.first.lock() == communicator; });
  if (found == entries.end()) {
    found = entries.emplace(
        found, communicator,
        std::make_unique<Windows>(*communicator, communicator->configured_bytes(), false));
  }
  Windows& windows = *found->second;
  write_hccl_context(windows.context_, windows, chip);
  return windows;
}

Windows::Windows(const Communicator& communicator, size_t window_bytes, bool is_heap)
    : holders(std::size(kKinds) * Territories::kPitch),
      rank_(communicator.rank()),
      rank_count_(communicator.size()),
      window_bytes_(window_bytes),
      is_heap_(is_heap),
      territories_(map_windows(std::size(kKinds) * rank_count_, window_bytes_, is_heap)) {
  // A flag must not cost a huge page.
  advise_all(MADV_NOHUGEPAGE);
}

void Windows::advise_all(int advice, const uint8_t* except) {
  for (int rank = 0; rank < rank_count_; ++rank) {
    for (const Kind kind : kKinds) {
      if (window(rank, kind) != except) madvise(window(rank, kind), window_bytes_, advice);
    }
  }
}

uint8_t* Windows::window(int rank, Kind kind) const {
  return territories_->at(std::size(kKinds) * rank + kind);
}

size_t Windows::offset_of(uintptr_t address) const {
  const size_t distance = address - reinterpret_cast<uintptr_t>(territories_->at(0));
  return distance / territories_->pitch() * Territories::kPitch + distance % territories_->pitch();
}

uint8_t* Windows::at(size_t offset) const {
  return territories_->at(offset / Territories::kPitch) + offset % Territories::kPitch;
}

bool Windows::belongs_to(int rank, uintptr_t address, size_t bytes) const {
  return std::any_of(std::begin(kKinds), std::end(kKinds), [&](Kind kind) {
    const uintptr_t offset = address - reinterpret_cast<uintptr_t>(window(rank, kind));
    return offset < window_bytes_ && bytes <= window_bytes_ - offset;
  });
}

void Windows::add_regions(Regions& regions, RankGroup& group, const std::string& name_suffix) {
  static const char* const kNames[] = {"window", "outbound window", "status window"};
  regions.add({"the Hccl context" + name_suffix, context(), context_.size() * sizeof(uint64_t),
               Role::kInput});
  for (int rank = 0; rank < rank_count_; ++rank) {
    for (const Kind kind : kKinds) {
      const std::string name =
          format("rank %d's %s", group.members[rank], kNames[kind]) + name_suffix;
      regions.add({name, window(rank, kind), window_bytes_, Role::kInOut}, &group);
    }
  }
}

void Windows::note_write(uintptr_t address, size_t bytes, bool is_news) {
  in_use_ = true;
  has_news_ |= is_news;
  const size_t begin = offset_of(address);
  if (!is_own_heap(begin)) {
    owes_peers_ = true;
    uncollected_.emplace_back(begin, bytes);
    return;
  }
  constexpr size_t kChunk = Holders::kChunkBytes;
  for (size_t chunk = begin / kChunk; chunk * kChunk < begin + bytes; ++chunk) {
    if (!holders.has_readers(chunk)) continue;
    const size_t from = std::max(begin, chunk * kChunk);
    uncollected_.emplace_back(from, std::min(begin + bytes, (chunk + 1) * kChunk) - from);
  }
}

bool Windows::concerns_peers(uintptr_t address, size_t bytes) const {
  bool concerns = false;
  holders.for_each(offset_of(address), offset_of(address) + bytes,
                   [&](int rank, size_t, size_t) { concerns |= rank != rank_; });
  return concerns;
}

void Windows::note_atomic(uintptr_t address, const uint8_t* operand, size_t bytes, Combine combine,
                          ElementType type) {
  if (is_own_heap(offset_of(address))) return note_write(address, bytes);
  has_news_ = owes_peers_ = true;
  collect_bytes();
  writes_.put(WriteHeader{offset_of(address), combine, type});
  writes_.put_bytes(operand, bytes);
  before_atomics_.emplace_back(offset_of(address),
                               std::string(reinterpret_cast<char*>(address), bytes));
}

void Windows::collect_bytes() {
  for (const auto& [offset, bytes] : uncollected_) {
    writes_.put(WriteHeader{offset, Combine::kNone, ElementType::kOther});
    writes_.put_bytes(at(offset), bytes);
  }
  uncollected_.clear();
}

std::vector<PacketWriter> Windows::take_writes() {
  has_news_ = owes_peers_ = false;
  collect_bytes();
  std::vector<PacketWriter> parts(rank_count_);
  const std::string writes = std::exchange(writes_.bytes, {});
  std::set<size_t> passed_on;
  for (PacketReader packet(writes); !packet.empty();) {
    const auto header = packet.get<WriteHeader>();
    const std::string_view bytes = packet.get_bytes();
    holders.for_each(header.offset, header.offset + bytes.size(),
                     [&](int rank, size_t begin, size_t end) {
                       if (rank == rank_ && is_own_heap(begin)) return;
                       parts[rank].put(WriteHeader{begin, header.combine, header.type});
                       parts[rank].put_text(bytes.substr(begin - header.offset, end - begin));
                     });
    // Flags are written again and again, and take little room.
    if (bytes.size() < kPieceBytes) continue;
    const size_t last = (header.offset + bytes.size() - 1) / Holders::kChunkBytes;
    for (size_t chunk = header.offset / Holders::kChunkBytes; chunk <= last; ++chunk) {
      if (!holders.holds(rank_, chunk * Holders::kChunkBytes)) passed_on.insert(chunk);
    }
  }
  for (const size_t chunk : passed_on) clear_chunk(chunk);
  for (PacketWriter& part : parts) {
    PacketWriter field;
    field.put_text(part.bytes);
    part = std::move(field);
  }
  return parts;
}

void Windows::write_chunk(size_t chunk, PacketWriter& packet) const {
  static const uint8_t kZeros[kPieceBytes] = {};
  const uint8_t* first = at(chunk * Holders::kChunkBytes);
  for (size_t at = 0; at < Holders::kChunkBytes; at += kPieceBytes) {
    const bool is_zero = std::memcmp(first + at, kZeros, kPieceBytes) == 0;
    packet.put_bytes(first + at, is_zero ? 0 : kPieceBytes);
  }
}

void Windows::clear_chunk(size_t chunk) {
  madvise(at(chunk * Holders::kChunkBytes), Holders::kChunkBytes, MADV_DONTNEED);
}

void Windows::read_chunk(size_t chunk, PacketReader& packet) {
  clear_chunk(chunk);
  for (size_t at = 0; at < Holders::kChunkBytes; at += kPieceBytes) {
    const std::string_view bytes = packet.get_bytes();
    std::memcpy(this->at(chunk * Holders::kChunkBytes + at), bytes.data(), bytes.size());
  }
}

void Windows::settle(const std::vector<std::string_view>& writes) {
  in_use_ = true;
  // This rank's atomics come again below, in their place among the others'.
  for (; !before_atomics_.empty(); before_atomics_.pop_back()) {
    const auto& [offset, bytes] = before_atomics_.back();
    std::memcpy(at(offset), bytes.data(), bytes.size());
  }
  const auto apply = [&](bool owners_writes) {
    for (int writer = 0; writer < rank_count_; ++writer) {
      for (PacketReader packet(writes[writer]); !packet.empty();) {
        const auto header = packet.get<WriteHeader>();
        const std::string_view bytes = packet.get_bytes();
        if ((is_heap_ && holders.owner(header.offset) == writer) != owners_writes) continue;
        combine_into(at(header.offset), bytes.data(), bytes.size(), header.combine, header.type);
      }
    }
  };
  // The owner of a heap has made its own writes already, so in all copies those come first.
  if (is_heap_) apply(true);
  apply(false);
}

void Windows::reset(bool keeps_own_data) {
  advise_all(MADV_DONTNEED, keeps_own_data ? window(rank_, kIn) : nullptr);
  in_use_ = has_news_ = owes_peers_ = false;
  uncollected_.clear();
  before_atomics_.clear();
  writes_ = {};
  history = {};
  holders.forget_readers();
}

}  // namespace comm_ops::sim
