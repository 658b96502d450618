// The prebuilt part of the Matmul API: what one Matmul object does, with its types as values.
#pragma once

#include "kernel_tiling/kernel_tiling.h"
#include "sim/hooks.h"

#pragma GCC visibility push(default)
namespace comm_ops::sim {

struct MatmulTraits {
  ElementType input;
  ElementType output;
  ElementType bias;
  bool a_transposable;
  bool b_transposable;
  bool is_client;  // a vector core drives it, and a cube core serves it
  bool long_rows;  // intrinsicsCheck
  bool on_a5;
};

enum class MatmulAtomic : uint8_t { kNone, kAdd, kMax, kMin };

struct MatmulOutput {
  void* data;
  uint8_t atomic;   // a MatmulAtomic, unchecked
  bool sequential;  // the tile is written densely at `data`, not at its place in C
};

class MatmulEngine {
 public:
  explicit MatmulEngine(const MatmulTraits& traits) : traits_(traits) {}
  ~MatmulEngine();
  MatmulEngine(const MatmulEngine&) = delete;
  MatmulEngine& operator=(const MatmulEngine&) = delete;

  void init(const Call& call, const TCubeTiling* tiling);
  void set_whole_shape(int m, int n, int ka, int kb, int c_columns);
  void set_part_shape(int m, int n, int k);  // -1 keeps a size
  void set_a(const Call& call, const void* data, bool transposed);
  void set_b(const Call& call, const void* data, bool transposed);
  void set_bias(const Call& call, const void* data);  // null for none

  // With `deferred`, tiles are computed as they are fetched.
  bool iterate(const Call& call, bool partial_sum, bool deferred);
  void store_tile(const Call& call, const MatmulOutput& output, bool fetch_next);
  void iterate_all(const Call& call, const MatmulOutput& output);

 private:
  struct Operand {
    const void* data = nullptr;
    bool transposed = false;
  };
  struct Tile {
    int64_t row, column, rows, columns;
  };

  void restart();
  void check_ready(const Call& call) const;
  bool is_idle() const;
  int64_t tile_count() const;
  Tile tile_at(int64_t index) const;
  bool announce_inputs(const Call& call, const Tile& tile) const;
  bool announce_output(const Call& call, const MatmulOutput& output, const Tile& tile) const;
  void compute_next(const Call& call, bool partial_sum);
  void accumulate(const Tile& tile, bool partial_sum, float* sums) const;
  void write(const MatmulOutput& output, const Tile& tile, const float* sums) const;
  Rows rows_of_a(const Tile& tile) const;
  Rows rows_of_b(const Tile& tile) const;
  Rows rows_of_c(const MatmulOutput& output, const Tile& tile) const;

  MatmulTraits traits_;
  TCubeTiling tiling_;  // its shapes follow the setters
  bool initialised_ = false;
  int c_columns_ = 0;  // 0: as many as B has
  Operand a_, b_;
  const void* bias_ = nullptr;

  int64_t iterations_ = 0;
  int64_t computed_ = 0;
  bool deferred_ = false;
  Tile held_{};            // the tile in `sums_`; no rows if there is none
  float* sums_ = nullptr;  // stands for L0C
};

}  // namespace comm_ops::sim
#pragma GCC visibility pop
