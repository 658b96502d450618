// Exchanges of pieces. The window is 1 MiB.
#include <utility>
#include <vector>

#include "comm_ops/group_control.h"
#include "rig.h"

using namespace comm_ops;

namespace {

constexpr uint64_t kMebibyte = 1 << 20;

uint64_t scrambled(uint64_t value) {
  value = (value ^ value >> 31) * 0x9e3779b97f4a7c15;
  return (value ^ value >> 29) * 0xbf58476d1ce4e5b9 >> 8;
}

// Sender and receiver both work out what a piece holds.
struct Content {
  uint64_t seed;
  uint64_t bytes;

  char at(uint64_t index) const { return static_cast<char>(seed + index + index / 251); }
  Piece write(void* place) const {
    for (uint64_t index = 0; index < bytes; ++index) static_cast<char*>(place)[index] = at(index);
    return {place, bytes};
  }
  void check(const Piece& piece) const {
    CHECK(piece.bytes == bytes);
    CHECK(bytes == 0 || reinterpret_cast<uintptr_t>(piece.data) % 8 == 0);
    for (uint64_t index = 0; index < bytes; ++index)
      CHECK(static_cast<const char*>(piece.data)[index] == at(index));
  }
};

// Empty, tiny, middling, and now and then longer than the window.
Content content_of(uint64_t exchange, uint32_t sender, uint32_t receiver, uint32_t index,
                   uint32_t ranks) {
  const uint64_t seed = scrambled(((exchange * 64 + sender) * 64 + receiver) * 8 + index + 1);
  if (exchange % 5 == 1 && sender == ranks - 1 && receiver == 0)
    return {seed, kMebibyte + seed % kMebibyte};
  const uint64_t limits[] = {1, 20, 12000 / ranks, 2 * kMebibyte / ranks / ranks};
  return {seed, exchange % 7 == 6 ? 0 : (seed >> 8) % limits[seed % 4]};
}

void use_uneven_engine(const rig::Rank& self) {
  OK(commOpsCommSetUnevenAllToAll(self.comm, rig::engine_uneven_all_to_all));
}

uint64_t free_device_bytes() {
  size_t free, total;
  OK(aclrtGetMemInfo(ACL_HBM_MEM, &free, &total));
  return free;
}

}  // namespace

// The engine pads in the first half, and has an uneven all-to-all in the second.
SCENARIO(uneven_exchanges) {
  for (uint64_t round = 0; round < self.repeats; ++round) {
    if (round == self.repeats / 2) use_uneven_engine(self);
    std::vector<std::shared_ptr<char[]>> buffers;
    OK(self.run(Signature("Uneven"), [&](Call& call) {
      for (uint64_t exchange = 3 * round; exchange < 3 * round + 3; ++exchange) {
        const uint32_t count = 1 + exchange / 2 % 3;
        const bool same_for_all = exchange % 4 == 3;
        std::vector<Piece> mine;
        for (uint32_t receiver = 0; receiver < (same_for_all ? 1 : self.size); ++receiver) {
          for (uint32_t index = 0; index < count; ++index) {
            const Content content = content_of(exchange, self.rank, receiver, index, self.size);
            const uint64_t where = scrambled(content.seed) % 3;
            if (where < 2) buffers.push_back(rig::buffer<char>(content.bytes, where == 1));
            mine.push_back(
                content.write(where < 2 ? buffers.back().get() : call.stage(content.bytes)));
          }
        }
        const Piece* const got = same_for_all ? call.show_pieces(mine.data(), count)
                                              : call.exchange_pieces(mine.data(), count);
        for (uint32_t at = 0; at < self.size * count; ++at) {
          content_of(exchange, at / count, same_for_all ? 0 : self.rank, at % count, self.size)
              .check(got[at]);
        }
      }
    }));
    // No peer may still be reading.
    for (const auto& buffer : buffers) buffer[0] ^= 1;
    if (round % 3 == 0) self.check_usable();
  }
}

// A peer sees a later store only if it has the very memory.
SCENARIO(pieces_are_read_in_place) {
  constexpr uint64_t kBytes = 64 * 1024;
  const auto device = rig::buffer<char>(kBytes, true), ordinary = rig::buffer<char>(kBytes, false);
  OK(self.run(Signature("InPlace"), [&](Call& call) {
    char* const places[] = {static_cast<char*>(call.window()), device.get(), ordinary.get()};
    CHECK(call.shares_memory() && call.is_read_in_place(places[0]));
    CHECK(call.is_read_in_place(device.get()) && !call.is_read_in_place(ordinary.get()));
    std::vector<Piece> mine;
    for (uint32_t at = 0; at < 3 * self.size; ++at)
      mine.push_back(Content{at % 3, kBytes}.write(places[at % 3]));
    const Piece* const got = call.exchange_pieces(mine.data(), 3);
    for (uint32_t at = 0; at < 3 * self.size; ++at) Content{at % 3, kBytes}.check(got[at]);
    self.meet();
    for (char* place : places) *place = 99;
    self.meet();
    for (uint32_t at = 0; at < 3 * self.size; ++at) {
      const bool is_a_copy = at % 3 == 2 && at / 3 != self.rank;
      CHECK(*static_cast<const char*>(got[at].data) == (is_a_copy ? 2 : 99));
    }
  }));

  // Staged pieces need no closing barrier, and nor do short ones in device memory.
  const HcclComm first = std::exchange(self.comm, self.connect());
  OK(self.run(Signature("Staged"), [&](Call& call) {
    const Piece mine[] = {{call.stage(kBytes), kBytes}, {device.get(), 256}};
    call.show_pieces(mine, 2);
  }));
  self.meet();
  CHECK(rig::status_has(R"("operator": "Staged", "in_call": false, "exchanges": 1,)"));
  self.meet();
  OK(HcclCommDestroy(first));
}

SCENARIO(engine_carries_no_padding) {
  constexpr uint64_t kLong = 3 * kMebibyte, kShort = 40, kHeader = 32;
  const auto data = rig::buffer<char>(kLong, false);
  const auto bytes_carried = [&] {
    const uint64_t before = rig::engine_bytes_sent();
    OK(self.run(Signature("Skewed"), [&](Call& call) {
      CHECK(!call.shares_memory() && !call.is_read_in_place(call.window()));
      const Piece mine[] = {{data.get(), kShort}, {data.get(), self.rank == 0 ? kLong : 0}, {}};
      const Piece* const got = call.exchange_pieces(mine);
      CHECK(got[0].bytes == (self.rank == 0 ? kShort : self.rank == 1 ? kLong : 0));
    }));
    return rig::engine_bytes_sent() - before - 2 * kHeader;
  };
  CHECK(bytes_carried() == 2 * kLong);
  if (!self.is_last()) use_uneven_engine(self);
  CHECK(bytes_carried() == 2 * kLong);
  use_uneven_engine(self);
  CHECK(bytes_carried() == (self.rank == 0 ? kLong : kShort));
}

// Rank 0 sends the same long piece of ordinary memory to all but the last rank.
SCENARIO(pieces_take_the_memory_that_they_need) {
  constexpr uint64_t kBytes = 5 * kMebibyte;
  use_uneven_engine(self);
  const auto data = rig::buffer<char>(kBytes, false);
  const uint64_t before = free_device_bytes();
  OK(self.run(Signature("Long"), [&](Call& call) {
    std::vector<Piece> mine(self.size, {data.get(), self.rank == 0 ? kBytes : 0});
    mine.back().bytes = 0;
    const bool holds_it = self.rank == (call.shares_memory() ? 0 : 1);
    for (int exchange = 0; exchange < 3; ++exchange) {
      call.exchange_pieces(mine.data());
      CHECK(before - free_device_bytes() == (holds_it ? kBytes : 0));
    }
  }));
  CHECK(free_device_bytes() == before);
}

SCENARIO(disagreement_about_pieces) {
  const std::vector<Piece> none(2 * self.size);
  REFUSED(self.run(Signature("Uneven"),
                   [&](Call& call) { call.exchange_pieces(none.data(), self.is_last() ? 2 : 1); }),
          ACLNN_ERR_PARAM_INVALID, "rank 2 has pieces, 2 for each rank");
  REFUSED(self.run(Signature("Uneven"),
                   [&](Call& call) {
                     self.is_last() ? call.barrier() : void(call.show_pieces(none.data()));
                   }),
          ACLNN_ERR_PARAM_INVALID, "rank 2 has 0; ranks 0, 1 have pieces");
  self.check_usable();
}
