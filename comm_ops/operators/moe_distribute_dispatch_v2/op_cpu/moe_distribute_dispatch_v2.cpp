// The ranks first exchange their routes, so each knows the place of every row that will arrive.
// Then the tokens cross in turns, and each is copied to the rows of all its experts on that rank.
#include "arguments.h"
#include "moe/hand_over.h"

namespace comm_ops::cpu {
namespace {

using namespace moe;

// The start of each token that is sent.
uint64_t hash_of_tokens(const Arguments& args, Routes routes) {
  uint64_t hash = 0;
  while (!routes.empty() && args.H > 0) {
    uint64_t start = 0;
    const char* row = bytes_of(args.x) + routes.take_token().begin()->token * 2 * args.H;
    memcpy(&start, row, std::min<uint64_t>(sizeof start, 2 * args.H));
    hash = mixed(hash, start);
  }
  return hash;
}

void write_token_counts(const Arguments& args, const Routing& routing) {
  int64_t* counts = static_cast<int64_t*>(args.expert_token_nums.data());
  int64_t before = 0;
  for (int64_t expert = 0; expert < args.L; ++expert) {
    const int64_t total = routing.totals()[(expert + 1) * args.R - 1];
    counts[expert] = args.expert_token_nums_type == 0 ? total : total - before;
    before = total;
  }
}

// A parcel is a row as it travels: its elements, followed by its scale if it is quantised.
class Dispatcher {
 public:
  Dispatcher(const Arguments& args, const Layout& layout, const Routing& routing, Call& call)
      : args_(args),
        layout_(layout),
        call_(call),
        passes_(token_passes_for(element_of(args.x.dtype))),
        quantised_(args.quant_mode != 0),
        smoothed_(args.scales.has_value()),
        one_outbox_(call.shares_memory() && !smoothed_),
        lends_x_(one_outbox_ && !quantised_ && call.is_read_in_place(args.x.data())),
        row_bytes_(quantised_ ? args.H : 2 * args.H),
        parcel_bytes_(row_bytes_ + (quantised_ ? sizeof(float) : 0)),
        x_(bytes_of(args.x)),
        expand_x_(bytes_of(args.expand_x)),
        dynamic_scales_(static_cast<float*>(args.dynamic_scales.data())),
        departures_(routing.departures()) {
    for (int64_t source = 0; source < layout.ranks; ++source) {
      arrivals_[source] = routing.arrivals(source);
    }
    target_rows_.reserve(layout.places());
  }

  // The most that one token adds to the outboxes.
  uint64_t bytes_per_token() const {
    if (one_outbox_) return parcel_bytes_;
    const int64_t places = layout_.places();
    return parcel_bytes_ * (smoothed_ ? places : std::min(places, layout_.ranks - 1));
  }

  // Moves every rank's tokens from `first` up to `last`.
  void take_turn(int64_t first, int64_t last) {
    const Piece* inboxes = send(departures_.take_before(last), first);
    const Span span(Activity::kCompute, "place rows");
    for (int64_t source = 0; source < layout_.ranks; ++source) {
      if (source == layout_.rank) continue;
      receive(arrivals_[source].take_before(last), static_cast<const char*>(inboxes[source].data),
              first);
    }
  }

 private:
  // A row of expand_x, or a parcel.
  struct Target {
    char* row;
    void* scale;
  };

  Target row_of(const Route& arrival) const {
    return {expand_x_ + arrival.row * row_bytes_,
            quantised_ ? dynamic_scales_ + arrival.row : nullptr};
  }
  Target parcel_at(char* parcel) const { return {parcel, parcel + row_bytes_}; }

  // Calls `visit` for each route of one token that needs a parcel of its own.
  template <class Visit>
  void for_each_parcel(Routes token, Visit&& visit) const {
    uint64_t reached = uint64_t{1} << layout_.rank;
    for (const Route& route : token) {
      if (reached >> route.rank & 1) continue;
      visit(route);
      if (one_outbox_) return;
      if (!smoothed_) reached |= uint64_t{1} << route.rank;
    }
  }

  const Piece* send(Routes routes, int64_t first) {
    if (one_outbox_) {
      const int64_t tokens = routes.empty() ? 0 : routes.end()[-1].token + 1 - first;
      Piece outbox{nullptr, layout_.ranks > 1 ? tokens * parcel_bytes_ : 0};
      char* parcels =
          lends_x_ ? nullptr : stage_outbox(call_, outbox.bytes, x_ + first * row_bytes_);
      outbox.data = lends_x_ ? x_ + first * parcel_bytes_ : parcels;
      write_tokens(routes, [&](const Route& route) {
        return lends_x_ ? nullptr : parcels + (route.token - first) * parcel_bytes_;
      });
      passes_.finish_bypassing();
      return call_.show_pieces(&outbox);
    }
    ByRank<Piece> outboxes{};
    for (Routes rest = routes; !rest.empty();) {
      for_each_parcel(rest.take_token(),
                      [&](const Route& route) { outboxes[route.rank].bytes += parcel_bytes_; });
    }
    ByRank<char*> next;
    for (int64_t rank = 0; rank < layout_.ranks; ++rank) {
      outboxes[rank].data = next[rank] = static_cast<char*>(call_.stage(outboxes[rank].bytes));
    }
    write_tokens(routes, [&](const Route& route) {
      return (next[route.rank] += parcel_bytes_) - parcel_bytes_;
    });
    return call_.exchange_pieces(outboxes.data());
  }

  // Writes this rank's tokens to its own experts' rows, and to the parcels that `new_parcel` gives.
  template <class NewParcel>
  void write_tokens(Routes routes, NewParcel&& new_parcel) {
    const Span span(Activity::kCompute, "send tokens");
    while (!routes.empty()) {
      const Routes token = routes.take_token();
      const int64_t number = token.begin()->token;
      const char* row = x_ + number * 2 * args_.H;
      const auto add = [&](const Route& route, Target target) {
        if (smoothed_) return quantise(row, smoothing_of(route), target);
        add_target(target);
      };
      char* uncached = nullptr;
      for_each_parcel(token, [&](const Route& route) {
        char* parcel = new_parcel(route);
        if (one_outbox_ && !quantised_) {
          uncached = parcel;
        } else {
          add(route, parcel_at(parcel));
        }
      });
      for (const Route& own : arrivals_[layout_.rank].take_before(number + 1))
        add(own, row_of(own));
      if (target_rows_.empty() && !uncached) continue;
      if (quantised_) {
        const Target original = {target_rows_.back(), target_scales_.back()};
        target_rows_.pop_back();
        target_scales_.pop_back();
        quantise(row, nullptr, original);
        copy_to_targets(original.row, original.scale);
      } else {
        copy_to_targets(row, nullptr, uncached);
      }
    }
  }

  void receive(Routes routes, const char* parcels, int64_t first) {
    for (int64_t count = 0; !routes.empty();) {
      const Routes token = routes.take_token();
      if (one_outbox_) count = token.begin()->token - first;
      for (const Route& route : token) {
        add_target(row_of(route));
        if (!smoothed_ && &route + 1 != token.end()) continue;
        const char* parcel = parcels + count++ * parcel_bytes_;
        copy_to_targets(parcel, parcel + row_bytes_);
      }
    }
  }

  // The shared experts' rows come first.
  const float* smoothing_of(const Route& route) const {
    const int64_t row = route.place >= layout_.top_k
                            ? route.place - layout_.top_k
                            : layout_.shared_experts + route.expert +
                                  (route.rank - layout_.shared_ranks) * layout_.experts_per_rank();
    return static_cast<const float*>(args_.scales->data()) + row * args_.H;
  }

  void quantise(const char* row, const float* smoothing, Target target) const {
    const float scale =
        passes_.quantise(row, smoothing, reinterpret_cast<int8_t*>(target.row), args_.H);
    memcpy(target.scale, &scale, sizeof scale);
  }

  void add_target(Target target) {
    target_rows_.push_back(target.row);
    if (quantised_) target_scales_.push_back(target.scale);
  }

  void copy_to_targets(const char* row, const void* scale, char* uncached_target = nullptr) {
    passes_.copy({row, row_bytes_, target_rows_.data(), target_rows_.size(), uncached_target});
    for (void* target : target_scales_) memcpy(target, scale, sizeof(float));
    target_rows_.clear();
    target_scales_.clear();
  }

  const Arguments& args_;
  const Layout& layout_;
  Call& call_;
  const TokenPasses& passes_;
  const bool quantised_;
  // Each expert then gets other values, so there is a parcel for each route.
  const bool smoothed_;
  // All peers read one outbox, where each token has its place. Otherwise each is sent only its own.
  const bool one_outbox_;
  const bool lends_x_;
  const uint64_t row_bytes_, parcel_bytes_;
  const char* const x_;
  char* const expand_x_;
  float* const dynamic_scales_;
  Routes departures_;
  ByRank<Routes> arrivals_;
  // Where the row at hand goes.
  std::vector<char*> target_rows_;
  std::vector<void*> target_scales_;
};

}  // namespace

void check(const Arguments& args) {
  const Layout layout(args);
  require(args.expert_token_nums_type == 0 || args.expert_token_nums_type == 1,
          "expert_token_nums_type must be 0 or 1, not ", args.expert_token_nums_type);
  if (args.scales) {
    require(args.quant_mode != 0, "scales needs quant_mode 2");
    require(args.Scaled == layout.shared_experts + layout.experts, "scales has ", args.Scaled,
            " rows, but must have one for each of the ", layout.shared_experts + layout.experts,
            " shared and routed experts");
  }
  layout.require_room("expand_x", args.expand_x);
  layout.require_room("dynamic_scales", args.dynamic_scales);
  layout.require_room("assist_info_for_combine", args.assist_info_for_combine, kAssistPerRow);
  layout.require_room("expand_scales", args.expand_scales);
  layout.require_counts("ep_recv_counts", args.ep_recv_counts);
  require_of_rank(args.L == layout.local_experts(), "expert_token_nums has ", args.L,
                  " elements, but must have one for each of the ", layout.local_experts(),
                  " experts of rank ", layout.rank);
}

void run(const Arguments& args, Call& call, Call* /*call_tp*/) {
  const Layout layout(args);
  Routing routing(call, layout, args.expert_ids, args.x_active_mask, nullptr);
  HandOver(layout, *args.communicator, args.assist_info_for_combine, args.ep_recv_counts)
      .exchange_and_write(routing, hash_of_tokens(args, routing.departures()));
  write_token_counts(args, routing);

  Dispatcher dispatcher(args, layout, routing, call);
  const int64_t step = routing.tokens_per_turn(dispatcher.bytes_per_token());
  for (int64_t first = 0; first < routing.most_tokens(); first += step) {
    dispatcher.take_turn(first, first + step);
  }
  call.finish();
}

}  // namespace comm_ops::cpu
