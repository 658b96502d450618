#include "core/batch_write.h"

#include "core/machine.h"

namespace comm_ops::sim {
namespace {

struct ItemOfA2 {
  uint8_t* source;
  uint8_t* target;
  uint64_t count;
  uint32_t data_type;
  uint32_t rank;
};

struct ItemOfA3 {
  uint64_t type;
  uint32_t reserved[5];
  uint32_t bytes;
  uint8_t* source;
  uint8_t* target;
  uint32_t more_reserved[4];
};
static_assert(sizeof(ItemOfA2) == 32 && sizeof(ItemOfA3) == 64);

}  // namespace

Batch::Batch(Machine& machine, RankGroup& group, Core& driver, const Call& call,
             const Transfer& transfer)
    : machine_(machine),
      group_(group),
      driver_(driver),
      call_(call),
      items_(transfer.send),
      count_(transfer.count),
      item_bytes_(machine.launch.chip.is_a3() ? sizeof(ItemOfA3) : sizeof(ItemOfA2)) {}

Batch::Item Batch::read_item(size_t index) const {
  const uint8_t* bytes = items_ + index * item_bytes_;
  return machine_.launch.chip.is_a3() ? read_item_of_a3(bytes) : read_item_of_a2(bytes);
}

Batch::Item Batch::read_item_of_a2(const uint8_t* bytes) const {
  ItemOfA2 raw;
  std::memcpy(&raw, bytes, sizeof raw);
  const auto refuse = [](std::string why) { return Item{{}, nullptr, true, std::move(why)}; };
  if (raw.rank >= static_cast<uint32_t>(group_.size())) {
    return refuse(format("is for rank %u, but the group has %d", raw.rank, group_.size()));
  }
  if (raw.data_type > AscendC::HCCL_DATA_TYPE_BFP16) {
    return refuse(format("has type %u, which is no HcclDataType", raw.data_type));
  }
  if (raw.count > Territories::kReachAfter) {
    return refuse(format("has %lu elements, more than a window holds", raw.count));
  }
  const size_t length = raw.count * element_bytes(static_cast<::HcclDataType>(raw.data_type));
  const Item item = {{raw.source, length}, raw.target, int(raw.rank) == group_.rank(), {}};
  if (item.is_skipped || length == 0) return item;
  for (const bool sends : {true, false}) {
    const int rank = sends ? group_.rank() : raw.rank;
    const auto begin = reinterpret_cast<uintptr_t>(sends ? raw.source : raw.target);
    if (group_.windows.belongs_to(rank, begin, length)) continue;
    return refuse(format("must %s a window of rank %d, but names %s",
                         sends ? "send from" : "write into", group_.members[rank],
                         machine_.regions.describe_stray(begin, begin + length).c_str()));
  }
  return item;
}

Batch::Item Batch::read_item_of_a3(const uint8_t* bytes) const {
  ItemOfA3 raw;
  std::memcpy(&raw, bytes, sizeof raw);
  Item item = {{raw.source, raw.bytes}, raw.target, false, {}};
  if (raw.type != 0) item.objection = format("has type %lu, but the only type is 0", raw.type);
  for (const bool sends : {true, false}) {
    const auto begin = reinterpret_cast<uintptr_t>(sends ? raw.source : raw.target);
    const Region* region = machine_.regions.holding(begin);
    if (!item.objection.empty() || raw.bytes <= (region ? region->end - begin : 0)) continue;
    item.objection = format("would %s %s", sends ? "send" : "write",
                            machine_.regions.describe_stray(begin, begin + raw.bytes).c_str());
  }
  item.is_skipped = !item.objection.empty();
  return item;
}

std::vector<Piece> Batch::sources() const {
  std::vector<Piece> pieces;
  for (size_t index = 0; index < count_; ++index) {
    const Item item = read_item(index);
    if (!item.is_skipped) pieces.push_back(item.source);
  }
  return pieces;
}

void Batch::announce(AccessKind kind, const Moment& start, size_t index, const Piece& piece) {
  if (!machine_.sanitizer || piece.bytes == 0) return;
  Moment moment = start;
  moment.own[kMte3Lane] = moment.own[kScalarLane] += index + 1;
  const Range range(piece.begin(), piece.begin() + piece.bytes,
                    machine_.regions.holding(piece.begin()));
  const bool has_values = machine_.sanitizer->server_access(
      call_, kind, kind == AccessKind::kRead ? Pipe::kS : Pipe::kMte3, moment, range);
  // An item has reserved bytes that kernels leave alone, so it is judged by its values.
  const bool is_item = piece.data == items_ + index * item_bytes_;
  if (!has_values && !is_item) machine_.sanitizer->report_unwritten_send(call_, moment, range);
}

void Batch::announce_reads(const Moment& start) {
  for (size_t index = 0; index < count_; ++index) {
    announce(AccessKind::kRead, start, index, {items_ + index * item_bytes_, item_bytes_});
    const Item item = read_item(index);
    if (!item.is_skipped) announce(AccessKind::kRead, start, index, item.source);
  }
}

std::optional<size_t> Batch::run(const Moment& start) {
  size_t moved = 0;
  for (size_t index = 0; index < count_; ++index) {
    const Item item = read_item(index);
    if (!item.objection.empty()) {
      machine_.findings.add({"hccl-usage",
                             Severity::kFatal,
                             format("item %zu of BatchWrite %s", index, item.objection.c_str()),
                             {driver_.place(call_)}});
      return std::nullopt;
    }
    if (item.is_skipped) {
      // The vendor's own operators list every rank, and then copy their own part themselves.
      driver_.report(Severity::kWarning, "hccl-usage", call_,
                     "an item of BatchWrite is for this rank itself, which ascend910b does not "
                     "allow; it is skipped");
    }
    if (item.is_skipped || item.source.bytes == 0) continue;
    const Piece target = {item.target, item.source.bytes};
    announce(AccessKind::kWrite, start, index, target);
    std::memmove(target.data, item.source.data, target.bytes);
    if (RankGroup* owner = machine_.regions.holding(target.begin())->group) {
      owner->windows.note_write(target.begin(), target.bytes);
    }
    moved += target.bytes;
  }
  return moved;
}

}  // namespace comm_ops::sim
