// The ranks first exchange their routes and weights. In each turn, a rank then sends one parcel for
// each token of a peer that has rows there: the row itself if it is the only one, and otherwise
// their weighted sum in float32, which is no larger. The token's rank adds these to its own rows.
//
// What is summed where follows from the routing alone, so the result is the same over any
// transport and in any memory.
#include "arguments.h"
#include "moe/hand_over.h"

namespace comm_ops::cpu {
namespace {

using namespace moe;

constexpr uint64_t whole_floats(uint64_t bytes) {
  return (bytes + sizeof(float) - 1) / sizeof(float) * sizeof(float);
}

class Combiner {
 public:
  Combiner(const Arguments& args, const Layout& layout, const Routing& routing, Call& call)
      : layout_(layout),
        call_(call),
        passes_(token_passes_for(element_of(args.x_out.dtype))),
        packs_(args.comm_quant_mode != 0),
        hidden_(args.H),
        row_bytes_(2 * hidden_),
        parcel_bytes_(whole_floats(packs_ ? packed_scale_bytes(hidden_) + hidden_ : row_bytes_)),
        partial_bytes_(sizeof(float) * hidden_),
        expand_x_(bytes_of(args.expand_x)),
        shared_x_(args.shared_expert_x ? bytes_of(*args.shared_expert_x) : nullptr),
        x_out_(bytes_of(args.x_out)),
        unpacked_(packs_ ? parcel_bytes_ + layout.places() * row_bytes_ : 0),
        departures_(routing.departures()) {
    for (int64_t source = 0; source < layout.ranks; ++source) {
      arrivals_[source] = routing.arrivals(source);
    }
    rows_.reserve(layout.places());
  }

  // The most that comes back for one token, and so the most that a rank sends on average.
  uint64_t bytes_per_token() const {
    const uint64_t every_row = layout_.places() * parcel_bytes_;
    return packs_ ? every_row : std::min(every_row, (layout_.ranks - 1) * partial_bytes_);
  }

  // Brings back every rank's tokens from `first` up to `last`.
  void take_turn(int64_t first, int64_t last) {
    ByRank<Piece> outboxes{};
    for (int64_t source = 0; source < layout_.ranks; ++source) {
      if (source == layout_.rank) continue;
      outboxes[source] = fill_outbox(arrivals_[source].take_before(last));
    }
    passes_.finish_bypassing();
    const Piece* inboxes = call_.exchange_pieces(outboxes.data());
    const Span span(Activity::kCompute, "sum tokens");
    ByRank<const char*> next;
    for (int64_t rank = 0; rank < layout_.ranks; ++rank) {
      next[rank] = static_cast<const char*>(inboxes[rank].data);
    }
    for (int64_t token = first; token < std::min(last, layout_.tokens); ++token) {
      sum_token(token, next);
    }
  }

 private:
  const char* row_of(const Route& arrival) const { return expand_x_ + arrival.row * row_bytes_; }
  bool sums_first(size_t rows) const { return rows > 1 && !packs_; }

  Piece fill_outbox(Routes routes) {
    uint64_t bytes = 0;
    for (Routes rest = routes; !rest.empty();) {
      const size_t rows = rest.take_token().size();
      bytes += sums_first(rows) ? partial_bytes_ : rows * parcel_bytes_;
    }
    const Span span(Activity::kCompute, "send rows", bytes);
    char* const outbox = stage_outbox(call_, bytes, expand_x_);
    for (char* next = outbox; !routes.empty();) {
      const Routes token = routes.take_token();
      if (sums_first(token.size())) {
        rows_.clear();
        for (const Route& route : token) rows_.push_back({row_of(route), route.weight});
        WeightedSum job{hidden_, rows_.data(), rows_.size()};
        job.unrounded = reinterpret_cast<float*>(next);
        job.bypass_cache = call_.shares_memory();
        passes_.weighted_sum(job);
        next += partial_bytes_;
        continue;
      }
      for (const Route& route : token) {
        if (packs_) {
          passes_.pack(row_of(route), next, hidden_);
        } else if (call_.shares_memory()) {
          passes_.copy({row_of(route), row_bytes_, nullptr, 0, next});
        } else {
          std::copy_n(row_of(route), row_bytes_, next);
        }
        next += parcel_bytes_;
      }
    }
    return {outbox, bytes};
  }

  // `next` is each rank's next parcel.
  void sum_token(int64_t token, ByRank<const char*>& next) {
    const Routes routes = departures_.take_before(token + 1);
    const Route* own = arrivals_[layout_.rank].take_before(token + 1).begin();
    for (const Route& route : routes) ++rows_on_[route.rank];
    rows_.clear();
    ByRank<const float*> partial_sums;
    size_t partial_count = 0;
    for (const Route& route : routes) {
      const char*& parcel = next[route.rank];
      if (route.rank == layout_.rank) {
        add_own_row(row_of(*own++), route.weight);
      } else if (sums_first(rows_on_[route.rank])) {
        partial_sums[partial_count++] = reinterpret_cast<const float*>(parcel);
        parcel += partial_bytes_;
        rows_on_[route.rank] = 0;
      } else if (rows_on_[route.rank] > 0) {
        add_parcel(parcel, route.weight);
        parcel += parcel_bytes_;
      }
    }
    for (const Route& route : routes) rows_on_[route.rank] = 0;
    passes_.weighted_sum({hidden_, rows_.data(), rows_.size(), partial_sums.data(), partial_count,
                          shared_x_ ? shared_x_ + token * row_bytes_ : nullptr,
                          x_out_ + token * row_bytes_});
  }

  // It is rounded like a peer's, so that the result does not depend on where an expert is.
  void add_own_row(const char* row, float weight) {
    if (packs_) passes_.pack(row, unpacked_.bytes(), hidden_);
    add_parcel(packs_ ? unpacked_.bytes() : row, weight);
  }

  void add_parcel(const char* parcel, float weight) {
    if (!packs_) return rows_.push_back({parcel, weight});
    char* row = unpacked_.bytes() + parcel_bytes_ + rows_.size() * row_bytes_;
    passes_.unpack(parcel, row, hidden_);
    rows_.push_back({row, weight});
  }

  const Layout& layout_;
  Call& call_;
  const TokenPasses& passes_;
  const bool packs_;  // every row travels by itself, in int8
  const uint64_t hidden_, row_bytes_, parcel_bytes_, partial_bytes_;
  const char* const expand_x_;
  const char* const shared_x_;
  char* const x_out_;
  const Scratch unpacked_;  // one parcel, then a token's rows
  Routes departures_;
  ByRank<Routes> arrivals_;
  ByRank<uint32_t> rows_on_{};  // of the token at hand
  std::vector<WeightedRow> rows_;
};

}  // namespace

void check(const Arguments& args) {
  const Layout layout(args);
  require(args.comm_quant_mode == 0 || args.comm_quant_mode == 2,
          "comm_quant_mode must be 0 or 2, not ", args.comm_quant_mode);
  require_of_rank(!args.shared_expert_x || !layout.shared_ranks,
                  "shared_expert_x cannot go with shared expert ranks");
  layout.require_room("expand_x", args.expand_x);
  layout.require_room("assist_info_for_combine", args.assist_info_for_combine, kAssistPerRow);
  if (args.expand_scales) layout.require_room("expand_scales", *args.expand_scales);
  layout.require_counts("ep_send_counts", args.ep_send_counts);
}

void run(const Arguments& args, Call& call, Call* /*call_tp*/) {
  const Layout layout(args);
  Routing routing(call, layout, args.expert_ids, args.x_active_mask,
                  static_cast<const float*>(args.expert_scales.data()));
  HandOver(layout, *args.communicator, args.assist_info_for_combine, args.ep_send_counts)
      .exchange_and_verify(routing, call);

  Combiner combiner(args, layout, routing, call);
  const int64_t step = routing.tokens_per_turn(combiner.bytes_per_token());
  // One turn even without tokens, to hear of a peer's rejection.
  for (int64_t first = 0; first == 0 || first < routing.most_tokens(); first += step) {
    combiner.take_turn(first, first + step);
  }
  call.finish();
}

}  // namespace comm_ops::cpu
