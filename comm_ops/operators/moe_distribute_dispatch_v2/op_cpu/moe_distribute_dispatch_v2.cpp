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
    call_bytes_ = (routing.rows() + layout.ranks * layout.tokens) * row_bytes_;
    jobs_.reserve(layout.tokens);
    target_rows_.reserve(routing.rows());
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

  // One row goes to the targets [first_target, end_target), and to `outbox` if there is one.
  struct Job {
    const char* row;
    const void* scale = nullptr;  // of a row that is quantised already
    const float* smoothing = nullptr;
    char* outbox = nullptr;
    size_t first_target = 0, end_target = 0;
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
        add_target(target);
        if (smoothed_) add_job({row, nullptr, smoothing_of(route)});
      };
      char* outbox = nullptr;
      for_each_parcel(token, [&](const Route& route) {
        char* parcel = new_parcel(route);
        if (one_outbox_ && !quantised_) {
          outbox = parcel;
        } else {
          add(route, parcel_at(parcel));
        }
      });
      for (const Route& own : arrivals_[layout_.rank].take_before(number + 1))
        add(own, row_of(own));
      add_job({row, nullptr, nullptr, outbox});
    }
    const bool fills_outbox = one_outbox_ && !quantised_ && !lends_x_ && layout_.ranks > 1;
    run_jobs("send tokens", kRowVariants | (fills_outbox ? variant_set({Variant::kMixed}) : 0), x_);
  }

  void receive(Routes routes, const char* parcels, int64_t first) {
    for (int64_t count = 0; !routes.empty();) {
      const Routes token = routes.take_token();
      if (one_outbox_) count = token.begin()->token - first;
      for (const Route& route : token) {
        add_target(row_of(route));
        if (!smoothed_ && &route + 1 != token.end()) continue;
        const char* parcel = parcels + count++ * parcel_bytes_;
        add_job({parcel, quantised_ ? parcel + row_bytes_ : nullptr});
      }
    }
    // Where token 0 would lie, which is the same in every turn.
    run_jobs("place rows", kRowVariants, one_outbox_ ? parcels - first * 2 * args_.H : parcels);
  }

  // The shared experts' rows come first.
  const float* smoothing_of(const Route& route) const {
    const int64_t row = route.place >= layout_.top_k
                            ? route.place - layout_.top_k
                            : layout_.shared_experts + route.expert +
                                  (route.rank - layout_.shared_ranks) * layout_.experts_per_rank();
    return static_cast<const float*>(args_.scales->data()) + row * args_.H;
  }

  void add_target(Target target) {
    target_rows_.push_back(target.row);
    if (quantised_) target_scales_.push_back(target.scale);
  }

  // It takes the targets that were added since the last one.
  void add_job(Job job) {
    job.first_target = jobs_.empty() ? 0 : jobs_.back().end_target;
    job.end_target = target_rows_.size();
    if (job.first_target < job.end_target || job.outbox) jobs_.push_back(job);
  }

  void run_jobs(const char* name, VariantSet variants, const char* source) {
    if (jobs_.empty()) return;
    const uint64_t placement =
        placement_of({expand_x_, source}, {row_bytes_, quantised_, smoothed_});
    const LargePass pass{name, variants, placement, call_bytes_ / layout_.ranks,
                         reader_of(call_bytes_, layout_.ranks)};
    const uint64_t job_bytes = row_bytes_ + row_bytes_ * target_rows_.size() / jobs_.size();
    run_pass(pass, jobs_.size(), job_bytes, [&](Variant variant, uint64_t first, uint64_t count) {
      uint64_t bytes = 0;
      for (uint64_t index = first; index < first + count; ++index)
        bytes += run(jobs_[index], variant);
      return bytes;
    });
    jobs_.clear();
    target_rows_.clear();
    target_scales_.clear();
  }

  // Returns the bytes that it has moved.
  uint64_t run(Job job, Variant variant) const {
    const uint64_t rows = 1 + job.end_target - job.first_target + (job.outbox != nullptr);
    if (quantised_ && !job.scale) {
      // The last target gets the quantised row, and the others are copied from there.
      char* original = target_rows_[--job.end_target];
      const float scale =
          passes_.quantise(job.row, job.smoothing, reinterpret_cast<int8_t*>(original), args_.H);
      job.row = original;
      job.scale = memcpy(target_scales_[job.end_target], &scale, sizeof scale);
    }
    const size_t targets = job.end_target - job.first_target;
    if (targets > 0 || job.outbox) {
      passes_.copy({job.row, row_bytes_, target_rows_.data() + job.first_target, targets,
                    job.outbox, variant});
    }
    for (size_t target = job.first_target; quantised_ && target < job.end_target; ++target) {
      memcpy(target_scales_[target], job.scale, sizeof(float));
    }
    return rows * row_bytes_;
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
  uint64_t call_bytes_;  // about as many as the call moves
  // The rows that are to be written next, and where they go.
  std::vector<Job> jobs_;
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
