// One high-level call on the vector pipe. It loads all its sources, says what scratch CANN's
// version would use, and stores its results. The scratch is overwritten before the first store.
#pragma once

#include "core/instruction.h"
#include "high_level/traced.h"
#include "sim/high_level/scratch.h"

namespace comm_ops::sim {

// Most element-wise calls cut their scratch into equal slices, and take as many elements at a time
// as fit in one.
struct Slicing {
  uint32_t slices;
  uint32_t element_bytes = sizeof(float);
  uint32_t granule = 32;   // a slice holds a multiple of this many elements
  uint32_t reserved = 0;   // bytes that belong to no slice
  bool is_packed = false;  // slices shrink to the count
  uint32_t unused = 0;     // the last slices, which must exist but are left alone
};

inline Grid dense(uint32_t rows, uint32_t length) { return {rows, length, length}; }
inline Grid flat(size_t count) { return dense(1, count); }
inline uint32_t per_block(const View& view) { return kBlockBytes / view.element_bytes; }
inline size_t divide_up(size_t value, size_t unit) { return (value + unit - 1) / unit; }

class Routine {
 public:
  // Not on a cube core, where every high-level call does nothing.
  explicit Routine(const Call& call);
  ~Routine();

  // The rows of a grid come and go without the gaps between them. Integers are converted.
  Reals load(const View& view, const Grid& grid);
  void store(const View& view, const Grid& grid, const Reals& values);
  // These keep the bits of floats.
  Words load_words(const View& view, const Grid& grid);
  void store_words(const View& view, const Grid& grid, const Words& values);
  // One value for each row, which fills `width` elements.
  void store_spread(const View& view, uint32_t width, const Reals& values);

  // The size that CANN's code sees, and plans its work by.
  size_t size_of_scratch(const Scratch& scratch);
  // The call overwrites the first `bytes`, whatever size the tensor claims.
  void use_scratch(const Scratch& scratch, size_t bytes);
  // The call takes as many `unit`s of bytes as fit, from one up to `most`, after `fixed` bytes.
  void use_scratch_units(const Scratch& scratch, size_t unit, size_t most, size_t fixed = 0);
  void use_scratch_slices(const Scratch& scratch, const Slicing& slicing, size_t count);
  // For isReuseSource: the source serves as scratch.
  void reuse(const View& source, size_t bytes);
  // CANN's version gives the right result if its scratch starts at what was just loaded or stored.
  void let_scratch_be_last_operand();

  // Ends the launch unless the condition holds.
  void require(bool condition, const char* format, ...) __attribute__((format(printf, 3, 4)));
  // For a call that writes to its destination before it has read this source for the last time.
  void require_apart(const View& target, const View& source, size_t bytes);

  Core& core;
  const Call call;

 private:
  struct Stretch {
    View view;
    size_t offset;
    size_t bytes;
    bool may_be_operand = false;
    bool may_be_scratch = false;
  };

  template <class Number>
  std::vector<Traced<Number>> load_as(const View& view, ElementType type, const Grid& grid);
  template <class Number>
  void store_as(const View& view, ElementType type, const Grid& grid, const Traced<Number>* values);
  int note_operand(const View& view, const Grid& grid, const char* role);
  uint32_t number_origin(const Call& origin);

  // False if the scratch is not to be checked or touched.
  bool locate(Scratch& scratch);
  void report_too_small(const Scratch& scratch, size_t needed, size_t present);
  void overwrite_pending();
  void check_overlap();

  Instruction instruction_;
  std::vector<Call> origins_;
  std::vector<Stretch> operands_;
  std::vector<Stretch> scratch_;
  size_t overwritten_ = 0;  // of scratch_
};

}  // namespace comm_ops::sim
