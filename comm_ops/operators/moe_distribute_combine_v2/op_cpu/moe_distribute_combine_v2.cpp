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
        call_bytes_((routing.rows() + layout.ranks * layout.tokens) * row_bytes_),
        departures_(routing.departures()) {
    for (int64_t source = 0; source < layout.ranks; ++source) {
      arrivals_[source] = routing.arrivals(source);
    }
    jobs_.reserve(layout.tokens);
    rows_.reserve(layout.tokens * layout.places());
    partial_sums_.reserve(layout.tokens);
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
    const Piece* inboxes = call_.exchange_pieces(outboxes.data());
    const Span span(Activity::kCompute, "sum tokens");
    ByRank<const char*> next;
    for (int64_t rank = 0; rank < layout_.ranks; ++rank) {
      next[rank] = static_cast<const char*>(inboxes[rank].data);
    }
    for (int64_t token = first; token < std::min(last, layout_.tokens); ++token) {
      add_token(token, next);
    }
    run_jobs("sum tokens", x_out_, reader_of(call_bytes_, layout_.ranks),
             [&](const Job& job, Variant variant) { sum_token(job, variant); });
  }

 private:
  // What is made of some of rows_ and partial_sums_.
  struct Job {
    char* to;
    size_t first_row, rows, first_partial, partials;
  };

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
      for (const Route& route : token) {
        rows_.push_back({row_of(route), route.weight});
        if (sums_first(token.size())) continue;
        add_job(next);
        next += parcel_bytes_;
      }
      if (!sums_first(token.size())) continue;
      add_job(next);
      next += partial_bytes_;
    }
    run_jobs("send rows", outbox, Reader::kPeer,
             [&](const Job& job, Variant variant) { make_parcel(job, variant); });
    return {outbox, bytes};
  }

  void make_parcel(const Job& job, Variant variant) const {
    const WeightedRow* rows = &rows_[job.first_row];
    if (packs_) return passes_.pack(rows->row, job.to, hidden_);
    if (!sums_first(job.rows)) {
      return passes_.copy(
          {static_cast<const char*>(rows->row), row_bytes_, nullptr, 0, job.to, variant});
    }
    WeightedSum sum{hidden_, rows, job.rows};
    sum.unrounded = reinterpret_cast<float*>(job.to);
    sum.variant = variant;
    passes_.weighted_sum(sum);
  }

  // `next` is each rank's next parcel.
  void add_token(int64_t token, ByRank<const char*>& next) {
    const Routes routes = departures_.take_before(token + 1);
    const Route* own = arrivals_[layout_.rank].take_before(token + 1).begin();
    for (const Route& route : routes) ++rows_on_[route.rank];
    for (const Route& route : routes) {
      const char*& parcel = next[route.rank];
      if (route.rank == layout_.rank) {
        if (packs_) own_rows_.push_back(rows_.size());
        rows_.push_back({row_of(*own++), route.weight});
      } else if (sums_first(rows_on_[route.rank])) {
        partial_sums_.push_back(reinterpret_cast<const float*>(parcel));
        parcel += partial_bytes_;
        rows_on_[route.rank] = 0;
      } else if (rows_on_[route.rank] > 0) {
        rows_.push_back({parcel, route.weight});
        parcel += parcel_bytes_;
      }
    }
    for (const Route& route : routes) rows_on_[route.rank] = 0;
    add_job(x_out_ + token * row_bytes_);
  }

  void sum_token(const Job& job, Variant variant) {
    const Scratch unpacked(packs_ ? parcel_bytes_ + job.rows * row_bytes_ : 0);
    for (size_t index = 0; packs_ && index < job.rows; ++index) {
      const void*& row = rows_[job.first_row + index].row;
      if (std::binary_search(own_rows_.begin(), own_rows_.end(), job.first_row + index)) {
        // It is rounded like a peer's, so that the result does not depend on where an expert is.
        passes_.pack(row, unpacked.bytes(), hidden_);
        row = unpacked.bytes();
      }
      char* wide = unpacked.bytes() + parcel_bytes_ + index * row_bytes_;
      passes_.unpack(row, wide, hidden_);
      row = wide;
    }
    passes_.weighted_sum({hidden_, rows_.data() + job.first_row, job.rows,
                          partial_sums_.data() + job.first_partial, job.partials,
                          shared_x_ ? shared_x_ + (job.to - x_out_) : nullptr, job.to, nullptr,
                          variant});
  }

  // It takes the rows and partial sums that were added since the last one.
  void add_job(char* to) {
    const Job last = jobs_.empty() ? Job{} : jobs_.back();
    const size_t row = last.first_row + last.rows, partial = last.first_partial + last.partials;
    jobs_.push_back({to, row, rows_.size() - row, partial, partial_sums_.size() - partial});
  }

  template <class RunJob>
  void run_jobs(const char* name, const char* output, Reader reader, const RunJob& run_job) {
    if (jobs_.empty()) return;
    const LargePass pass{name, kRowVariants,
                         placement_of({output, expand_x_}, {row_bytes_, packs_}),
                         call_bytes_ / layout_.ranks, reader};
    const uint64_t job_bytes =
        row_bytes_ +
        (rows_.size() * row_bytes_ + partial_sums_.size() * partial_bytes_) / jobs_.size();
    run_pass(pass, jobs_.size(), job_bytes, [&](Variant variant, uint64_t first, uint64_t count) {
      uint64_t bytes = 0;
      for (uint64_t index = first; index < first + count; ++index) {
        const Job& job = jobs_[index];
        run_job(job, variant);
        bytes += (1 + job.rows) * row_bytes_ + job.partials * partial_bytes_;
      }
      return bytes;
    });
    jobs_.clear();
    rows_.clear();
    own_rows_.clear();
    partial_sums_.clear();
  }

  const Layout& layout_;
  Call& call_;
  const TokenPasses& passes_;
  const bool packs_;  // every row travels by itself, in int8
  const uint64_t hidden_, row_bytes_, parcel_bytes_, partial_bytes_;
  const char* const expand_x_;
  const char* const shared_x_;
  char* const x_out_;
  const uint64_t call_bytes_;  // about as many as the call moves
  Routes departures_;
  ByRank<Routes> arrivals_;
  ByRank<uint32_t> rows_on_{};  // of the token at hand
  // What is to be made next, and of what.
  std::vector<Job> jobs_;
  std::vector<WeightedRow> rows_;
  std::vector<size_t> own_rows_;  // those of rows_ that are not packed yet
  std::vector<const float*> partial_sums_;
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
