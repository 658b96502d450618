#include "comm_ops/call.h"

#include <cinttypes>

#include "endpoint.h"
#include "hash.h"
#include "settings.h"

namespace comm_ops {

Call::Call(Communicator& communicator, const Signature& signature)
    : endpoint_(static_cast<Endpoint&>(communicator)),
      signature_(signature),
      rank_(endpoint_.rank()),
      size_(endpoint_.size()),
      window_bytes_(endpoint_.window_bytes()) {
  endpoint_.begin_call(signature);
}

Call::~Call() {
  if (!over_) endpoint_.abandon_call();
  endpoint_.end_call();
}

void* Call::window() { return endpoint_.transport().window(); }

Parts Call::exchange(const void* mine, uint64_t bytes) {
  return step({mine, bytes, 0, 1}, 0, bytes).parts;
}

Parts Call::exchange_blocks(const void* mine, uint64_t block_bytes, uint64_t stride) {
  return step({mine, block_bytes, stride, 1}, 0, block_bytes).parts;
}

const Piece* Call::exchange_pieces(const Piece* mine, uint32_t count) {
  return step(mine, count, count);
}

const Piece* Call::show_pieces(const Piece* mine, uint32_t count) { return step(mine, count, 0); }

void* Call::stage(uint64_t bytes) { return endpoint_.transport().stage(bytes); }

bool Call::shares_memory() const { return endpoint_.shares_memory(); }

bool Call::is_read_in_place(const void* data) const {
  return endpoint_.transport().is_read_in_place(data);
}

Turn Call::next_turn(const Message& message, uint64_t offset) {
  const uint64_t blocks = message.stride == 0 ? 1 : size_;
  const uint64_t best = std::min(endpoint_.transport().turn_bytes(blocks), window_bytes_ / blocks);
  uint64_t bytes = message.bytes - offset;
  if (bytes > best) {
    const uint64_t granule = std::max<uint64_t>(message.granule, 1);
    bytes = std::min(bytes, std::max(best / granule * granule, granule));
  }
  return step(message, offset, bytes);
}

Turn Call::step(const Message& message, uint64_t offset, uint64_t bytes) {
  if (over_) fail(ACLNN_ERR_INNER, "an exchange follows the end of its call");
  if (bytes > window_bytes_ || (message.stride != 0 && bytes * size_ > window_bytes_)) {
    fail(ACLNN_ERR_INNER,
         "one exchange of %" PRIu64 " bytes a rank does not fit the window of %" PRIu64
         "; raise HCCL_BUFFSIZE",
         bytes, window_bytes_);
  }
  const uint64_t rest = message.bytes - offset;
  const uint64_t agreement =
      mix(mix(position(), rest), 2 * bytes + (bytes > 0 && message.stride != 0));
  const Offer offer{agreement,
                    static_cast<const char*>(message.data) + offset,
                    bytes,
                    message.stride,
                    message.may_lend ? rest : 0,
                    endpoint_.named_thread()};

  const uint64_t start = profiling() ? profile_clock() : 0;
  const Outcome outcome = endpoint_.transport().exchange(offer, endpoint_.parts(), endpoint_);
  count_progress();
  endpoint_.transport().staging.after_exchange();
  if (!outcome.agreed) settle(formatted("%" PRIu64, rest), 0, "");
  ++exchanges_;
  read_in_place_ = outcome.any_lent;
  if (outcome.all_lent) bytes = rest;
  if (start != 0) {
    record_span(Activity::kCommunication,
                bytes == 0         ? "barrier"
                : outcome.all_lent ? "exchange in place"
                                   : "exchange",
                start, profile_clock(), bytes * (size_ - 1));
  }
  return {offset, bytes, endpoint_.parts()};
}

const Piece* Call::step(const Piece* mine, uint32_t count, uint32_t stride) {
  if (over_) fail(ACLNN_ERR_INNER, "an exchange follows the end of its call");
  const UnevenOffer offer{mix(position(), ~uint64_t{count}), endpoint_.named_thread(), mine, count,
                          stride};
  Piece* const received = endpoint_.pieces(uint64_t{size_} * count);
  const uint64_t start = profiling() ? profile_clock() : 0;
  const Outcome outcome = endpoint_.transport().exchange(offer, received, endpoint_);
  count_progress();
  endpoint_.transport().staging.after_exchange();
  if (!outcome.agreed) settle(formatted("pieces, %u for each rank", count), 0, "");
  ++exchanges_;
  read_in_place_ = outcome.any_lent;
  if (start != 0) {
    uint64_t bytes = 0;
    for (uint64_t index = 0; index < uint64_t{size_} * count; ++index)
      bytes += index / count == rank_ ? 0 : received[index].bytes;
    record_span(Activity::kCommunication, "uneven exchange", start, profile_clock(), bytes);
  }
  return received;
}

// Names the next exchange alike on ranks that are in step and agree about the call.
uint64_t Call::position() const {
  const uint64_t history = mix(
      mix(mix(0, endpoint_.call_number()), endpoint_.refusals_before_call()), endpoint_.place());
  return mix(mix(signature_.hash(), history), exchanges_);
}

void Call::reject(const std::string& reason, uint64_t culprits) {
  if (over_) fail(ACLNN_ERR_INNER, "a rejection follows the end of its call: %s", reason.c_str());
  // No exchange has this agreement, so every peer goes on to settle, as those that reject do.
  constexpr uint64_t kRejection = 1;
  endpoint_.transport().exchange({kRejection, nullptr, 0, 0, 0}, endpoint_.parts(), endpoint_);
  count_progress();
  culprits &= all_ranks(size_);
  settle("none", culprits != 0 ? culprits : only(rank_), reason);
}

void Call::settle(const std::string& bytes, uint64_t culprits, const std::string& reason) {
  // The PyTorch API sets this bit of a place; see pytorch/ordering.py.
  constexpr uint64_t kIdentityBackward = uint64_t{1} << 62;
  const uint64_t place = endpoint_.place();
  over_ = true;
  Account::Fields fields = signature_.fields();
  fields.insert(fields.begin() + 1,
                {{"call number", formatted("%" PRIu64, endpoint_.call_number())},
                 {kPlaceField, formatted("%" PRIu64, place & ~kIdentityBackward)}});
  fields.emplace_back("number of exchanges so far", formatted("%" PRIu64, exchanges_));
  fields.emplace_back("bytes to exchange", bytes);
  fields.emplace_back("all_reduce_backward",
                      place & kIdentityBackward ? "identity" : "sum, or records no gradient");
  Account mine(endpoint_.name(), endpoint_.call_number(), exchanges_, fields);
  mine.rejects_for = culprits;
  reason.copy(mine.rejection_reason, sizeof mine.rejection_reason - 1);
  endpoint_.refuse(mine);
}

void Call::finish() {
  if (over_) return;
  if (exchanges_ == 0 || read_in_place_) barrier();
  endpoint_.transport().staging.release();
  over_ = true;
}

}  // namespace comm_ops
