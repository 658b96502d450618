#include "checks.h"

#include <cstring>
#include <string>

#include "comm_ops/refusal.h"
#include "sentence.h"

namespace comm_ops::cpu {
namespace {

// Stage one is on the fast path, so no message is made until it is needed.
template <class... Pieces>
[[noreturn, gnu::cold]] void refuse(const Pieces&... pieces) {
  throw Error(ACLNN_ERR_PARAM_INVALID, sentence(pieces...));
}

// Sizes are what may differ between ranks.
template <class... Pieces>
[[noreturn, gnu::cold]] void refuse_size(const Pieces&... pieces) {
  throw RankError(sentence(pieces...));
}

template <class Values, class Value>
bool contains(const Values& values, const Value& value) {
  return std::find(values.begin(), values.end(), value) != values.end();
}

int64_t times(int64_t left, int64_t right) {
  int64_t product;
  if (__builtin_mul_overflow(left, right, &product)) refuse("a size does not fit in 64 bits");
  return product;
}

// Learns the symbols' values from the tensors' shapes, one tensor after another.
class ShapeMatcher {
 public:
  ShapeMatcher(const Rules& rules, int64_t* sizes) : rules_(rules), sizes_(sizes) {}

  void match(const TensorRule& rule, const Dims& shape) {
    enter_element(rule.element);
    if (shape.size() < rule.min_axes || shape.size() > rule.max_axes) {
      const std::string upper =
          rule.max_axes > rule.min_axes ? " to " + text_of(rule.max_axes) : "";
      refuse_size(rule.name, " has shape ", shape, ", but must have ", rule.min_axes, upper,
                  " dimensions: (", rule.shape, ")");
    }
    const size_t leading = shape.size() + 1 - rule.sizes.size();
    bool fits = true;
    for (size_t index = 0, axis = 0; index < rule.sizes.size(); ++index) {
      int64_t length = 1;
      for (; axis < leading + index; ++axis) length = times(length, shape[axis]);
      const SizeRule& size = rule.sizes[index];
      if (index == 0 && (rule.flags & kLonger)) {
        fits = !can_check(size) || evaluate(size) <= length;
      } else {
        learn(size, length);
        fits = fits && (!can_check(size) || evaluate(size) == length);
      }
    }
    if (!fits) {
      refuse_size(rule.name, " has shape ", shape, ", but must be ",
                  rule.flags & kLonger ? "at least (" : "(", rule.shape, ") with ", known());
    }
    if (rule.flags & kFolded) match_leading_axes(rule, shape, leading);
  }

  void match(const ListLength& list) {
    learn(*list.size, list.length);
    if (can_check(*list.size) && evaluate(*list.size) != list.length) {
      refuse_size(list.name, " has ", list.length, " tensors, but must have ", list.size->text,
                  " with ", known());
    }
  }

  // Goes over the tensors again for as long as that reveals sizes which an axis was waiting for.
  void finish(const std::optional<Tensor>* tensors, const std::vector<ListLength>& lists) {
    enter_element(-1);
    while (waiting_) {
      const auto before = unknown_symbols();
      waiting_ = false;
      for (const ListLength& list : lists) match(list);
      for (size_t index = 0; index < rules_.tensors.size(); ++index) {
        if (tensors[index]) match(rules_.tensors[index], tensors[index]->shape);
      }
      enter_element(-1);
      if (unknown_symbols() == before && !learn_from_longer_axes(tensors)) return;
    }
  }

  bool is_known(const SizeRule& size) const {
    return unknown_factors(size.times) + unknown_factors(size.over) == 0;
  }

  int64_t evaluate(const SizeRule& size) const {
    const int64_t above = product(size.times), below = product(size.over);
    if (below == 1) return above;
    if (below == 0 || above % below)
      refuse_size(size.text, " must be a whole number, with ", known());
    return above / below;
  }

 private:
  struct Folded {
    const TensorRule* rule;
    const Dims* shape;
    size_t axes;
  };

  // Leaves out the symbols that have no value yet.
  int64_t product(const std::vector<Factor>& factors) const {
    int64_t result = 1;
    for (const Factor& factor : factors) {
      const int64_t value = factor.symbol < 0 ? factor.number : sizes_[factor.symbol];
      if (value != kUnknown) result = times(result, value);
    }
    return result;
  }

  int unknown_factors(const std::vector<Factor>& factors) const {
    int count = 0;
    for (const Factor& factor : factors) {
      count += factor.symbol >= 0 && sizes_[factor.symbol] == kUnknown;
    }
    return count;
  }

  ptrdiff_t unknown_symbols() const { return std::count(sizes_, sizes_ + kMaxSymbols, kUnknown); }

  bool can_check(const SizeRule& size) {
    const bool known = is_known(size);
    waiting_ = waiting_ || !known;
    return known;
  }

  // The symbol that the length of such an axis reveals, or -1.
  int sole_unknown(const SizeRule& size) const {
    if (unknown_factors(size.times) != 1 || unknown_factors(size.over) != 0) return -1;
    for (const Factor& factor : size.times) {
      if (factor.symbol >= 0 && sizes_[factor.symbol] == kUnknown) return factor.symbol;
    }
    return -1;
  }

  int64_t solve(const SizeRule& size, int64_t length) const {
    return times(length, product(size.over)) / std::max<int64_t>(product(size.times), 1);
  }

  void learn(const SizeRule& size, int64_t length) {
    const int symbol = sole_unknown(size);
    if (symbol >= 0) sizes_[symbol] = solve(size, length);
  }

  // A size that only such axes hold becomes the largest that all of them have room for.
  bool learn_from_longer_axes(const std::optional<Tensor>* tensors) {
    int symbol = -1;
    int64_t least = INT64_MAX;
    for (size_t index = 0; index < rules_.tensors.size(); ++index) {
      const TensorRule& rule = rules_.tensors[index];
      if (!tensors[index] || !(rule.flags & kLonger)) continue;
      const int own = sole_unknown(rule.sizes[0]);
      if (own < 0 || contains(rules_.per_element, own) || (symbol >= 0 && own != symbol)) continue;
      symbol = own;
      least = std::min(least, solve(rule.sizes[0], tensors[index]->shape[0]));
    }
    if (symbol >= 0) sizes_[symbol] = least;
    return symbol >= 0;
  }

  void enter_element(int element) {
    if (std::exchange(element_, element) == element) return;
    for (const int symbol : rules_.per_element) sizes_[symbol] = kUnknown;
  }

  // (2, 3, N) and (3, 2, N) have the same M, but do not belong together.
  void match_leading_axes(const TensorRule& rule, const Dims& shape, size_t axes) {
    for (const Folded& other : folded_) {
      if (other.axes == axes && strcmp(other.rule->sizes[0].text, rule.sizes[0].text) == 0 &&
          !std::equal(shape.begin(), shape.begin() + axes, other.shape->begin())) {
        refuse_size(rule.name, " has shape ", shape, ", but its leading axes must be those of ",
                    other.rule->name, ", ", *other.shape);
      }
    }
    if (axes > 1) folded_.push_back({&rule, &shape, axes});
  }

  std::string known() const {
    std::vector<std::string> values;
    for (size_t symbol = 0; symbol < rules_.symbols.size(); ++symbol) {
      if (sizes_[symbol] == kUnknown) continue;
      values.push_back(rules_.symbols[symbol] + (" = " + text_of(sizes_[symbol])));
    }
    return joined(values, ", ");
  }

  const Rules& rules_;
  int64_t* sizes_;
  std::vector<Folded> folded_;
  int element_ = -1;
  bool waiting_ = false;  // some axis could not be checked yet
};

// The elements from the view's first to its last.
int64_t extent(const Tensor& tensor) {
  int64_t last = 0;
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    if (tensor.shape[axis] == 0) return 0;
    last += times(tensor.shape[axis] - 1, tensor.strides[axis]);
  }
  return last + 1;
}

// As a GEMM takes it: rows or columns are contiguous, and do not overlap. A stack of matrices must
// have no gaps.
bool is_strided_matrix(const Tensor& tensor) {
  if (tensor.shape.size() > 2) {
    std::optional<Tensor> swapped = tensor;
    transpose(swapped);
    return swapped->is_contiguous();
  }
  if (tensor.shape.size() != 2) return false;
  const auto lines_along = [&](size_t axis) {
    return (tensor.shape[axis] == 1 || tensor.strides[axis] == 1) &&
           (tensor.shape[1 - axis] == 1 || tensor.strides[1 - axis] >= tensor.shape[axis]);
  };
  return lines_along(0) || lines_along(1);
}

void check_layout(const TensorRule& rule, const Tensor& tensor) {
  if (tensor.format != ACL_FORMAT_ND) refuse(rule.name, " must have the format ACL_FORMAT_ND");
  const bool transposable = rule.flags & kTransposable;
  if (!tensor.is_contiguous() && !(transposable && is_strided_matrix(tensor))) {
    refuse(rule.name, " has shape ", tensor.shape, " and strides ", tensor.strides, ", but must ",
           transposable ? "have contiguous rows or columns" : "be contiguous");
  }
  if (tensor.elements() == 0) return;
  if (!tensor.storage) {
    throw Error(ACLNN_ERR_PARAM_NULLPTR,
                text_of(rule.name) + " has elements, but its data is NULL");
  }
  if (reinterpret_cast<uintptr_t>(tensor.storage) & (tensor.bytes_of(1) - 1)) {
    refuse(rule.name, " is not aligned to the size of a ", tensor.dtype);
  }
  int64_t stored = 1;
  for (int64_t length : tensor.storage_shape) stored = times(stored, length);
  if (tensor.storage_shape.size() > 0 && extent(tensor) > stored - tensor.offset) {
    refuse(rule.name, " reaches beyond its storage of ", stored, " elements");
  }
}

void check_overlaps(const Rules& rules, const std::optional<Tensor>* tensors) {
  const auto bounds = [](const Tensor& tensor) {
    const uintptr_t start = reinterpret_cast<uintptr_t>(tensor.data());
    return std::pair(start, start + tensor.bytes_of(extent(tensor)));
  };
  const auto is_written = [&](size_t index) {
    return rules.tensors[index].flags & (kOutput | kOverwritten);
  };
  for (size_t output = 0; output < rules.tensors.size(); ++output) {
    if (!is_written(output) || !tensors[output]) continue;
    const auto [start, end] = bounds(*tensors[output]);
    for (size_t other = 0; other < rules.tensors.size(); ++other) {
      if (!tensors[other] || (other >= output && is_written(other))) continue;
      const auto [other_start, other_end] = bounds(*tensors[other]);
      if (std::max(start, other_start) < std::min(end, other_end)) {
        refuse(rules.tensors[output].name, " overlaps ", rules.tensors[other].name,
               ", but an output must have memory of its own");
      }
    }
  }
}

void check_limits(const Rules& rules, const ShapeMatcher& matcher) {
  for (const auto& [size, least, most, multiple_of] : rules.limits) {
    if (!matcher.is_known(size)) continue;
    const int64_t value = matcher.evaluate(size);
    if (value < least) refuse_size(size.text, " must be at least ", least, ", not ", value);
    if (value > most) refuse_size(size.text, " must be at most ", most, ", not ", value);
    if (value % multiple_of) {
      refuse_size(size.text, " must be a multiple of ", multiple_of, ", not ", value);
    }
  }
}

// The place of the call's dtype in Rules::dtypes.
size_t find_dtype(const Rules& rules, const std::optional<Tensor>* tensors) {
  const TensorRule& rule = rules.tensors[rules.dtype_tensor];
  const aclDataType dtype = tensors[rules.dtype_tensor]->dtype;
  if (!contains(rule.dtypes, dtype)) {
    refuse(rule.name, " is ", dtype, ", but must be ", joined(rule.dtypes, " or "));
  }
  return std::find(rule.dtypes.begin(), rule.dtypes.end(), dtype) - rule.dtypes.begin();
}

}  // namespace

void require_not_null(const char* name, const void* pointer) {
  if (!pointer) throw Error(ACLNN_ERR_PARAM_NULLPTR, text_of(name) + " must not be NULL");
}

std::optional<Tensor> copy_of(const aclTensor* handle) {
  return handle ? std::optional(*unwrap(handle)) : std::nullopt;
}

void transpose(std::optional<Tensor>& tensor) {
  if (!tensor || tensor->shape.size() < 2) return;
  const size_t last = tensor->shape.size() - 1;
  std::swap(tensor->shape.values[last - 1], tensor->shape.values[last]);
  std::swap(tensor->strides.values[last - 1], tensor->strides.values[last]);
}

Checked check_tensors(const Rules& rules, std::optional<Tensor>* tensors, int64_t ranks) {
  const size_t row = find_dtype(rules, tensors);
  Checked checked{rules.dtypes[row], {ranks}};
  std::fill(checked.sizes + 1, checked.sizes + kMaxSymbols, kUnknown);
  check_row(rules, tensors, row, {}, checked);
  return checked;
}

void check_row(const Rules& rules, std::optional<Tensor>* tensors, size_t row,
               const std::vector<ListLength>& lists, Checked& checked) {
  const int64_t ranks = checked.sizes[0];
  if (!rules.rank_counts.empty() && !contains(rules.rank_counts, ranks)) {
    refuse("the rank count must be ", joined(rules.rank_counts, " or "), ", not ", ranks);
  }
  ShapeMatcher matcher(rules, checked.sizes);
  for (const ListLength& list : lists) matcher.match(list);
  for (size_t index = 0; index < rules.tensors.size(); ++index) {
    const TensorRule& rule = rules.tensors[index];
    std::optional<Tensor>& tensor = tensors[index];
    if (tensor && (rule.flags & kOutput) && (rule.flags & kOptional) && tensor->elements() == 0) {
      tensor.reset();
    }
    if (!tensor) continue;
    if (rule.flags & kUnsupported) refuse(rule.name, " is not supported on cpu: pass NULL");
    const aclDataType wanted = rule.dtypes[row];
    const bool or_float32 = (rule.flags & kOrFloat32) && wanted != ACL_FLOAT;
    if (tensor->dtype != wanted && !(or_float32 && tensor->dtype == ACL_FLOAT)) {
      refuse(rule.name, " is ", tensor->dtype, ", but must be ", wanted,
             or_float32 ? " or float32" : "", " in a call of ", checked.dtype);
    }
    matcher.match(rule, tensor->shape);
    check_layout(rule, *tensor);
  }
  matcher.finish(tensors, lists);
  check_limits(rules, matcher);
  check_overlaps(rules, tensors);
}

void require_integer(const char* name, int64_t value, std::initializer_list<int64_t> allowed) {
  if (!contains(allowed, value))
    refuse(name, " must be ", joined(allowed, " or "), ", not ", value);
}

void require_real(const char* name, double value, std::initializer_list<double> allowed) {
  if (!contains(allowed, value))
    refuse(name, " must be ", joined(allowed, " or "), ", not ", value);
}

void require_text(const char* name, const char* value, std::initializer_list<const char*> allowed) {
  for (const char* text : allowed) {
    if (strcmp(text, value) == 0) return;
  }
  refuse(name, " must be \"", joined(allowed, "\" or \""), "\", not \"", value, "\"");
}

void require_array(const char* name, const aclIntArray* value,
                   std::initializer_list<std::optional<std::vector<int64_t>>> allowed) {
  const auto given = value ? std::optional(unwrap(value)->values) : std::nullopt;
  if (contains(allowed, given)) return;
  const auto shown = [](const auto& array) {
    return array ? "[" + joined(*array, ", ") + "]" : "NULL";
  };
  if (!value) require_not_null(name, value);
  std::vector<std::string> choices;
  for (const auto& array : allowed) choices.push_back(shown(array));
  refuse(name, " must be ", joined(choices, " or "), ", not ", shown(given));
}

void require_rank_count(const char* name, int64_t value, int64_t ranks) {
  if (value != ranks) refuse(name, " is ", value, ", but the group has ", ranks, " ranks");
}

void require_between(const char* name, double value, double low, double high) {
  if (!(low < value && value < high)) {
    refuse(name, " must be above ", low, " and below ", high, ", not ", value);
  }
}

}  // namespace comm_ops::cpu
