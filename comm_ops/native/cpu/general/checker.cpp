#include "general/checker.h"

namespace comm_ops::cpu {
namespace {

[[noreturn]] void refuse(const std::string& message) {
  throw Error(ACLNN_ERR_PARAM_INVALID, message);
}

std::string element_name(const TensorRule& rule, size_t element) {
  return rule.name + ("[" + std::to_string(element) + "]");
}

bool has_dtype_of_row(const TensorRule& rule, const Tensor& tensor, size_t row) {
  const bool unwanted = (rule.flags & kOutput) && (rule.flags & kOptional) && !tensor.elements();
  return unwanted || tensor.dtype == rule.dtypes[row] ||
         ((rule.flags & kOrFloat32) && tensor.dtype == ACL_FLOAT);
}

// How well a rule suits a shape, the worst first.
enum class Fit { kOtherAxes, kOtherNumbers, kHasSymbols, kSameNumbers };

Fit fit_of(const std::vector<SizeRule>& sizes, const Dims& shape) {
  if (sizes.size() != shape.size()) return Fit::kOtherAxes;
  bool same = true;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const SizeRule& size = sizes[axis];
    if (size.times.size() > 1 || !size.over.empty() || size.times[0].symbol >= 0) {
      return Fit::kHasSymbols;
    }
    same = same && size.times[0].number == shape[axis];
  }
  return same ? Fit::kSameNumbers : Fit::kOtherNumbers;
}

}  // namespace

Checker::Checker(const Rules& rules, const std::vector<Form>& forms, int64_t ranks)
    : rules_(rules), forms_(forms), checked_{ACL_DT_UNDEFINED, {ranks}} {
  std::fill(checked_.sizes + 1, checked_.sizes + kMaxSymbols, kUnknown);
  given_.reserve(forms.size());
  starts_.reserve(forms.size() + 1);
  starts_.push_back(0);
}

void Checker::set_size(int symbol, const char* source, int64_t value) {
  if (value < 0) refuse(source + (" must be at least 0, not " + std::to_string(value)));
  checked_.sizes[symbol] = value;
}

void Checker::add(const aclTensor* tensor) {
  given_.push_back(copy_of(tensor));
  starts_.push_back(given_.size());
}

void Checker::add(const aclTensorList* list) {
  const size_t place = places();
  starts_.push_back(given_.size());
  if (!list) return;
  const TensorRule& rule = rules_.tensors[place];
  for (const aclTensor* tensor : unwrap(list)->values) {
    require_not_null(element_name(rule, length_of(place)).c_str(), tensor);
    given_.push_back(copy_of(tensor));
    ++starts_.back();
  }
  lengths_.push_back({rule.name, &*forms_[place].count, static_cast<int64_t>(length_of(place))});
}

Checked Checker::check(std::initializer_list<bool> allowed, const char* attributes) {
  const size_t row = find_row(allowed, attributes);
  checked_.dtype = rules_.dtypes[row];
  // Copying the rules would cost more than checking them, and most calls can do without.
  bool as_declared = true;
  for (size_t place = 0; as_declared && place < places(); ++place) {
    as_declared = !forms_[place].count && !other_shape_for(place, 0);
  }
  if (as_declared) {
    check_row(rules_, given_.data(), row, lengths_, checked_);
  } else {
    check_with_own_rules(row);
  }
  return checked_;
}

void Checker::check_with_own_rules(size_t row) {
  struct Origin {
    size_t place, element;
  };
  std::vector<Origin> origins;
  for (size_t place = 0; place < places(); ++place) {
    for (size_t element = 0; element < length_of(place); ++element) {
      origins.push_back({place, element});
    }
  }
  // The lists' elements at one index share the sizes that depend on the index.
  std::stable_sort(origins.begin(), origins.end(), [&](const Origin& left, const Origin& right) {
    return std::pair(left.element, forms_[left.place].count.has_value()) <
           std::pair(right.element, forms_[right.place].count.has_value());
  });

  Rules plain{rules_.symbols, rules_.dtypes,     rules_.dtype_tensor, rules_.rank_counts, {},
              rules_.limits,  rules_.per_element};
  std::vector<std::optional<Tensor>> tensors;
  for (const auto& [place, element] : origins) {
    plain.tensors.push_back(rule_for(place, element));
    tensors.push_back(given_[starts_[place] + element]);
  }
  check_row(plain, tensors.data(), row, lengths_, checked_);
  for (size_t index = 0; index < origins.size(); ++index) {
    given_[starts_[origins[index].place] + origins[index].element] = tensors[index];
  }
}

// The first row that fits, or else the one that fits furthest, for check_row to object to.
size_t Checker::find_row(std::initializer_list<bool> allowed, const char* attributes) const {
  std::optional<size_t> best;
  size_t furthest = 0;
  std::vector<aclDataType> expected;
  for (size_t row = 0; row < allowed.size(); ++row) {
    if (!allowed.begin()[row]) continue;
    size_t place = 0;
    const auto fits = [&](const std::optional<Tensor>& tensor) {
      return !tensor || has_dtype_of_row(rules_.tensors[place], *tensor, row);
    };
    while (place < places() &&
           std::all_of(given_.data() + starts_[place], given_.data() + starts_[place + 1], fits)) {
      ++place;
    }
    if (place == places()) return row;
    if (!best || place > furthest) {
      best = row;
      furthest = place;
      expected.clear();
    }
    const aclDataType wanted = rules_.tensors[place].dtypes[row];
    if (place == furthest && !std::count(expected.begin(), expected.end(), wanted)) {
      expected.push_back(wanted);
    }
  }
  if (!best) refuse(std::string("there is no row of dtypes for this value of ") + attributes);
  const aclDataType found = given_[starts_[furthest]]->dtype;
  if (expected.size() > 1 && !std::count(expected.begin(), expected.end(), found)) {
    std::string choices;
    for (const aclDataType dtype : expected) {
      choices += (choices.empty() ? "" : " or ") + std::string(dtype_name(dtype));
    }
    refuse(rules_.tensors[furthest].name + (" is " + std::string(dtype_name(found))) +
           ", but must be " + choices);
  }
  return *best;
}

// Null if none suits the tensor better than its first rule.
const OtherShape* Checker::other_shape_for(size_t place, size_t element) const {
  const std::optional<Tensor>& tensor = given_[starts_[place] + element];
  const OtherShape* best = nullptr;
  for (const OtherShape& other : forms_[place].other_shapes) {
    const std::vector<SizeRule>& sizes = best ? best->sizes : rules_.tensors[place].sizes;
    if (tensor && fit_of(other.sizes, tensor->shape) > fit_of(sizes, tensor->shape)) best = &other;
  }
  return best;
}

TensorRule Checker::rule_for(size_t place, size_t element) {
  TensorRule rule = rules_.tensors[place];
  if (const OtherShape* const other = other_shape_for(place, element)) {
    rule.shape = other->text;
    rule.sizes = other->sizes;
    rule.min_axes = rule.max_axes = other->sizes.size();
  }
  if (forms_[place].count) {
    rule.name = element_names_.emplace_back(element_name(rule, element)).c_str();
    rule.element = static_cast<int>(element);
    // An empty element keeps its place in the list.
    rule.flags &= ~kOptional;
  }
  return rule;
}

std::vector<Tensor> Checker::list(size_t place) const {
  std::vector<Tensor> tensors;
  for (size_t at = starts_[place]; at < starts_[place + 1]; ++at) tensors.push_back(*given_[at]);
  return tensors;
}

std::vector<const Tensor*> Checker::those_with(unsigned output_flag) const {
  std::vector<const Tensor*> tensors;
  for (size_t place = 0; place < places(); ++place) {
    if ((rules_.tensors[place].flags & kOutput) != output_flag) continue;
    for (size_t at = starts_[place]; at < starts_[place + 1]; ++at) {
      tensors.push_back(given_[at] ? &*given_[at] : nullptr);
    }
  }
  return tensors;
}

}  // namespace comm_ops::cpu
