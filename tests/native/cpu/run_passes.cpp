// run_passes INSTRUCTION_SET ELEMENT COUNT [START LENGTH]...
// Reads four arrays of elements and two of floats from stdin, runs every pass on each piece, and
// writes the outputs to stdout. It fails if any variant's outputs are not the same bytes.
// With no arguments, prints the instruction set that would be chosen.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include "simd/passes.h"

using namespace comm_ops;
using namespace comm_ops::cpu;

namespace {

constexpr int kUnsupported = 77;

struct Array {
  Array(size_t count, size_t size) : count(count), size(size) {
    data = static_cast<char*>(aligned_alloc(64, (count * size / 64 + 1) * 64));
    memset(data, 0x5A, count * size);
  }
  void* operator[](size_t index) const { return data + index * size; }
  float* floats(size_t index) const { return static_cast<float*>((*this)[index]); }

  size_t count, size;
  char* data;
};

Array read_array(size_t count, size_t size) {
  Array array(count, size);
  if (fread(array.data, size, count, stdin) != count) exit(1);
  return array;
}

std::string outputs;

void append(const Array& array, size_t count) { outputs.append(array.data, array.size * count); }

// Appends the outputs of the passes that only 16-bit elements have.
void run_token_passes(const TokenPasses& passes, const std::vector<Array>& in, Variant variant,
                      char** pieces) {
  const Array &a = in[0], &b = in[1], &c = in[2], &d = in[3], &wide = in[4], &bias = in[5];
  std::vector<Array> out;
  for (size_t size : {2, 4, 1, 4, 1, 4, 2, 2, 2, 2, 2, 4}) out.emplace_back(a.count, size);
  for (; pieces[0] && pieces[1]; pieces += 2) {
    const size_t at = atol(pieces[0]), length = atol(pieces[1]);
    const WeightedRow rows[] = {{a[at], 0.3f}, {b[at], -1.7f}, {c[at], 1}};
    const float* partial_sums[] = {bias.floats(at), wide.floats(at)};
    passes.weighted_sum({length, rows, 3, partial_sums, 1, d[at], out[0][at], nullptr, variant});
    passes.weighted_sum({length, rows, 2, partial_sums, 2, nullptr, nullptr, out[1].floats(at)});
    passes.weighted_sum(
        {length, rows, 2, partial_sums, 2, nullptr, nullptr, out[11].floats(at), variant});
    char* const copies[] = {static_cast<char*>(out[8][at]), static_cast<char*>(out[9][at])};
    passes.copy({static_cast<const char*>(a[at]), 2 * length, copies, 2,
                 static_cast<char*>(out[10][at]), variant});
    for (size_t index : {2, 4}) {
      const float* smoothing = index == 4 ? bias.floats(at) : nullptr;
      const float scale =
          passes.quantise(c[at], smoothing, static_cast<int8_t*>(out[index][at]), length);
      std::fill_n(out[index + 1].floats(at), length, scale);
    }
    for (size_t index : {6, 7}) {
      std::vector<char> packed(packed_scale_bytes(length) + length + 1, 0x5A);
      passes.pack((index == 6 ? b : c)[at], packed.data(), length);
      if (packed.back() != 0x5A) exit(2);
      passes.unpack(packed.data(), out[index][at], length);
    }
  }
  for (const Array& array : out) append(array, array.count);
}

// Appends the outputs of the int8 passes. The bits of the inputs serve as integers.
void run_int8_passes(const Int8Passes& passes, int element, const std::vector<Array>& in,
                     char** pieces) {
  const Array &a = in[0], &d = in[1], &wide = in[2], &bias = in[3];
  const auto integers = [](const Array& array, size_t at) {
    return static_cast<int32_t*>(array[at]);
  };
  std::vector<Array> out;
  for (size_t size : {4, 4, 2, 2}) out.emplace_back(a.count, size);
  for (; pieces[0] && pieces[1]; pieces += 2) {
    const size_t at = atol(pieces[0]), length = atol(pieces[1]);
    const int8_t* bytes = static_cast<const int8_t*>(a[0]) + at;
    passes.widen(bytes, 0, out[0].floats(at), 1, length);
    for (bool is_first : {true, false}) {
      passes.accumulate(out[0].floats(at), integers(out[1], at), length, is_first);
    }
    passes.dequantise[element]({length, integers(wide, at), integers(bias, at), bias.floats(at),
                                3e-9f, d[at], out[2][at]});
    passes.dequantise[element](
        {length, integers(out[1], at), nullptr, bias.floats(at), 1, nullptr, out[3][at]});
  }
  for (const Array& array : out) append(array, array.count);
}

void run_element_passes(const Passes& passes, const std::vector<Array>& in, Variant variant,
                        char** pieces) {
  const Array &a = in[0], &b = in[1], &c = in[2], &d = in[3], &wide = in[4], &bias = in[5];
  std::vector<Array> out;
  for (int index = 0; index < 12; ++index) out.emplace_back(a.count + 16, index < 10 ? a.size : 4);
  // One copy starts half a line from its sum, and one a single element.
  out[2].data += 32;
  out[4].data += a.size;
  for (; pieces[0] && pieces[1]; pieces += 2) {
    const size_t at = atol(pieces[0]), length = atol(pieces[1]);
    const void* parts[] = {a[0], b[0], c[0]};
    for (size_t pair : {0, 2, 4}) {
      passes.copy_add(
          {a[at], b[at], out[pair][at], out[pair + 1][at], length, false, 0, false, variant});
    }
    passes.sum(
        {length, parts, 3, at, bias.floats(at), d[at], out[6][at], out[10].floats(at), variant});
    passes.narrow(wide.floats(at), nullptr, out[7][at], length);
    passes.narrow(wide.floats(at), bias.floats(at), out[8][at], length);
    passes.rms_norm(bias.floats(at), b[at], 1e-3, out[9][at], length);
    passes.widen(a[at], out[11].floats(at), length);
  }
  for (const Array& array : out) append(array, a.count);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc == 1) return puts(best_instruction_set().name) < 0;
  const InstructionSet* set = find_instruction_set(argv[1]);
  if (!set) return kUnsupported;
  const int element = atoi(argv[2]);
  const size_t count = atol(argv[3]), size = size_of(static_cast<Element>(element));
  std::vector<Array> in;
  for (size_t each : {size, size, size, size, size_t{4}, size_t{4}})
    in.push_back(read_array(count, each));

  std::string first;
  for (size_t index = 0; index < std::size(kVariantNames); ++index) {
    const auto variant = static_cast<Variant>(index);
    outputs.clear();
    run_element_passes(set->by_element[element], in, variant, argv + 4);
    if (size == 2) run_token_passes(set->for_tokens[element], in, variant, argv + 4);
    if (size == 2) run_int8_passes(set->int8, element, {in[0], in[3], in[4], in[5]}, argv + 4);
    if (index == 0) first = outputs;
    if (outputs == first) continue;
    fprintf(stderr, "the variant %s gives other bytes\n", kVariantNames[index]);
    return 3;
  }
  fwrite(first.data(), 1, first.size(), stdout);
}
