// Stage one of a CPU operator: its arguments against the rules generated from its op.py.
// A check that fails throws ACLNN_ERR_PARAM_NULLPTR or ACLNN_ERR_PARAM_INVALID.
#pragma once

#include <initializer_list>
#include <optional>
#include <utility>
#include <vector>

#include "comm_ops/tensor.h"

namespace comm_ops::cpu {

// A symbol, by its place in Rules::symbols, or else a number.
struct Factor {
  int symbol;
  int64_t number = 0;
};

// A size such as R*M or M/R.
struct SizeRule {
  const char* text;
  std::vector<Factor> times, over;
};

enum TensorFlag : unsigned {
  kOutput = 1,
  kOptional = 2,
  kTransposable = 4,
  kOrFloat32 = 8,
  kFolded = 16,  // its first size stands for all leading axes
  kUnsupported = 32,
  kLonger = 64,        // its first axis may exceed the rule's
  kOverwritten = 128,  // an input that an output takes the place of
};

struct TensorRule {
  const char* name;
  const char* shape;
  std::vector<SizeRule> sizes;
  size_t min_axes, max_axes;
  unsigned flags;
  std::vector<aclDataType> dtypes;  // for each of Rules::dtypes
  int element = -1;                 // its place in a tensor list
};

struct SizeLimit {
  SizeRule size;
  int64_t least, most, multiple_of;
};

struct Rules {
  std::vector<const char*> symbols;  // R comes first
  std::vector<aclDataType> dtypes;   // that of the call, for each row of dtypes
  size_t dtype_tensor;               // the input whose dtype is that of the call
  std::vector<int64_t> rank_counts;
  std::vector<TensorRule> tensors;
  std::vector<SizeLimit> limits;
  std::vector<int> per_element = {};  // symbols with a value for each place in the lists
};

// How many tensors a list was given with, and the size that says how many it must have.
struct ListLength {
  const char* name;
  const SizeRule* size;
  int64_t length;
};

constexpr size_t kMaxSymbols = 32;
// The value of a size that no argument of this call reveals.
constexpr int64_t kUnknown = -1;

struct Checked {
  aclDataType dtype;
  int64_t sizes[kMaxSymbols];  // by symbol
};

void require_not_null(const char* name, const void* pointer);

// A copy that outlives the caller's handle; nothing for a null one.
std::optional<Tensor> copy_of(const aclTensor* handle);

// Undoes the swap of a matrix that was passed with its two dimensions exchanged.
void transpose(std::optional<Tensor>& tensor);

// `tensors` go with Rules::tensors. An optional output passed as an empty tensor is dropped, as
// CANN's operators take that to mean "not wanted".
Checked check_tensors(const Rules& rules, std::optional<Tensor>* tensors, int64_t ranks);
// The same for a row of dtypes that is already chosen. It adds to the sizes in `checked`.
// The elements of lists come in the order of their places.
void check_row(const Rules& rules, std::optional<Tensor>* tensors, size_t row,
               const std::vector<ListLength>& lists, Checked& checked);

void require_integer(const char* name, int64_t value, std::initializer_list<int64_t> allowed);
void require_real(const char* name, double value, std::initializer_list<double> allowed);
void require_text(const char* name, const char* value, std::initializer_list<const char*> allowed);
void require_array(const char* name, const aclIntArray* value,
                   std::initializer_list<std::optional<std::vector<int64_t>>> allowed);
void require_rank_count(const char* name, int64_t value, int64_t ranks);
void require_between(const char* name, double value, double low, double high);

}  // namespace comm_ops::cpu
