// Checks a call that has rows of dtypes, tensor lists, second shapes or sizes from attributes.
// It works out the plain rules that hold for this call, and leaves those to checks.h.
#pragma once

#include <list>
#include <string>

#include "checks.h"

namespace comm_ops::cpu {

struct OtherShape {
  const char* text;
  std::vector<SizeRule> sizes;
};

// What a declaration says about a tensor beyond its TensorRule.
struct Form {
  std::optional<SizeRule> count;  // makes it a list
  std::vector<OtherShape> other_shapes;
};

class Checker {
 public:
  // `forms` go with Rules::tensors. Both must outlive the Checker.
  Checker(const Rules& rules, const std::vector<Form>& forms, int64_t ranks);

  void set_size(int symbol, const char* source, int64_t value);
  // Once for each of Rules::tensors, in order.
  void add(const aclTensor* tensor);
  void add(const aclTensorList* list);

  // `allowed` says for each row of dtypes whether it holds for the values of `attributes`.
  Checked check(std::initializer_list<bool> allowed, const char* attributes);

  // By place in Rules::tensors. A list that was passed as NULL is empty.
  std::optional<Tensor>& tensor(size_t place) { return given_[starts_[place]]; }
  std::vector<Tensor> list(size_t place) const;
  std::vector<const Tensor*> inputs() const { return those_with(0); }
  std::vector<const Tensor*> outputs() const { return those_with(kOutput); }

 private:
  size_t find_row(std::initializer_list<bool> allowed, const char* attributes) const;
  void check_with_own_rules(size_t row);
  const OtherShape* other_shape_for(size_t place, size_t element) const;
  TensorRule rule_for(size_t place, size_t element);
  size_t places() const { return starts_.size() - 1; }
  size_t length_of(size_t place) const { return starts_[place + 1] - starts_[place]; }
  std::vector<const Tensor*> those_with(unsigned output_flag) const;

  const Rules& rules_;
  const std::vector<Form>& forms_;
  Checked checked_;
  std::vector<std::optional<Tensor>> given_;
  std::vector<size_t> starts_;  // of each place in given_, and then its end
  std::vector<ListLength> lengths_;
  std::list<std::string> element_names_;
};

}  // namespace comm_ops::cpu
