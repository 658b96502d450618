#include "sanitizer/wire.h"

namespace comm_ops::sim {
namespace {

struct WireWrite {
  uint64_t begin;
  uint64_t end;
  Pipe pipe;
  AccessKind kind;
  bool is_of_this_launch;
  int32_t line;
  int32_t block;
  int32_t agent;
  Tick tick;
  Ticks own;
  std::optional<int32_t> signal;
};

}  // namespace

bool WireWriter::introduce(std::map<const void*, uint32_t>& known, const void* item) {
  const auto [entry, is_new] = known.emplace(item, known.size());
  packet_.put(entry->second);
  return is_new;
}

void WireWriter::put(const Horizon& horizon) {
  if (!introduce(horizons_, horizon.identity())) return;
  kept_.push_back(horizon);
  packet_.put(horizon.rows().size());
  for (const auto& row : horizon.rows()) {
    if (introduce(rows_, row.get())) packet_.put_bytes(row.get(), row ? sizeof *row : 0);
  }
}

void WireWriter::put(const Access& write, size_t begin, size_t end, bool is_of_this_launch) {
  packet_.put(WireWrite{begin, end, write.pipe, write.kind, is_of_this_launch, write.call.site.line,
                        write.block, write.moment.agent, write.tick, write.moment.own,
                        write.signal});
  for (const char* name : {write.call.api, write.call.site.file}) {
    if (introduce(names_, name)) packet_.put_text(name);
  }
  put(write.moment.others);
}

Horizon WireReader::get_horizon() {
  const auto number = packet_.get<uint32_t>();
  if (number < horizons_.size()) return horizons_[number];
  Horizon::Rows rows(packet_.get<size_t>());
  for (auto& row : rows) {
    const auto row_number = packet_.get<uint32_t>();
    if (row_number == rows_.size()) {
      PacketReader bytes(packet_.get_bytes());
      rows_.push_back(bytes.empty() ? nullptr
                                    : std::make_shared<Horizon::Row>(bytes.get<Horizon::Row>()));
    }
    row = rows_[row_number];
  }
  return horizons_.emplace_back(std::move(rows));
}

const char* WireReader::get_name() {
  const auto number = packet_.get<uint32_t>();
  if (number == names_.size()) {
    names_.push_back(kept_names_.emplace(packet_.get_bytes()).first->c_str());
  }
  return names_[number];
}

WireReader::Write WireReader::get_write() {
  const auto wire = packet_.get<WireWrite>();
  const char* api = get_name();
  const char* file = get_name();
  Access access = {{api, Site(file, wire.line)},
                   wire.pipe,
                   wire.kind,
                   false,
                   wire.block,
                   wire.tick,
                   wire.is_of_this_launch ? launch_ : 0,
                   0,
                   {wire.agent, wire.own, get_horizon()},
                   nullptr};
  access.signal = wire.signal;
  return {std::move(access), wire.begin, wire.end};
}

}  // namespace comm_ops::sim
