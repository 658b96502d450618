// The vectorised loops that the CPU kernels are made of.
//
// Every instruction set gives the same bits (NaN payloads aside), so ranks on different kinds of
// host agree on an output that they share. Pointers need only their element's alignment.
#pragma once

#include <cstddef>

#include "comm_ops/variant.h"
#include "int8_passes.h"
#include "token_passes.h"

namespace comm_ops::cpu {

enum class Element { kFloat16, kBFloat16, kFloat32 };

constexpr size_t size_of(Element element) { return element == Element::kFloat32 ? 4 : 2; }

// copy = a; sum = a + b.
struct CopyAdd {
  const void* a;
  const void* b;
  void* copy;
  void* sum;
  size_t count;
  bool bypass_cache;  // `copy` and `sum` would not stay in the cache anyway
  // If this is one turn of several, the elements of them all. 0 if that is not known: streaming
  // stores are then tried only with `bypass_cache`.
  size_t call_count = 0;
  bool from_peer = false;              // `a` is another rank's, so it is timed apart
  Variant variant = Variant::kCached;  // passes_for()'s copy_add chooses it
};
constexpr VariantSet kCopyAddVariants =
    variant_set({Variant::kPrefetched, Variant::kStreamed, Variant::kBackward, Variant::kBuffered});

// sum = parts[0] + parts[1] + ... + bias + residual, in that order, in float32, rounded once.
// What is null is left out.
struct Sum {
  size_t count;
  const void* const* parts = nullptr;
  size_t part_count = 0;
  size_t first = 0;  // the element of each part at which to start
  const float* bias = nullptr;
  const void* residual = nullptr;
  void* sum = nullptr;  // may be the same memory as a part
  float* unrounded = nullptr;
  Variant variant = Variant::kCached;  // for `sum`; as run_pass() gives it
};
constexpr VariantSet kSumVariants = variant_set({Variant::kStreamed, Variant::kBackward});

struct Passes {
  void (*copy_add)(const CopyAdd&);
  void (*sum)(const Sum&);
  // out = row / sqrt(mean(row²) + epsilon) * gamma
  void (*rms_norm)(const float* row, const void* gamma, double epsilon, void* out, size_t count);
  void (*widen)(const void* from, float* to, size_t count);
  // to = from + bias, rounded; bias may be null
  void (*narrow)(const float* from, const float* bias, void* to, size_t count);
};

struct InstructionSet {
  const char* name;
  Passes by_element[3];
  TokenPasses for_tokens[2];  // by Element: float16 and bfloat16
  Int8Passes int8;
};

// The instruction set of that name, or null if this processor cannot run it.
const InstructionSet* find_instruction_set(const char* name);

// The widest that this processor can run.
const InstructionSet& best_instruction_set();

// The one that COMM_OPS_INSTRUCTION_SET names, or else the widest. Its copy_add is a large pass.
const InstructionSet& instruction_set_in_use();

inline const Passes& passes_for(Element element) {
  return instruction_set_in_use().by_element[static_cast<int>(element)];
}

inline const TokenPasses& token_passes_for(Element element) {
  return instruction_set_in_use().for_tokens[static_cast<int>(element)];
}

}  // namespace comm_ops::cpu
