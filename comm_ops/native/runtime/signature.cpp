#include "comm_ops/signature.h"

#include <cinttypes>
#include <functional>
#include <numeric>

#include "hash.h"
#include "text.h"

namespace comm_ops {
namespace {

// A packed field is its kind, the lengths of its name and value (a byte each), and those two.
enum Kind : char { kText, kInteger, kReal, kTensor, kTensorOfAnyShape, kIntegers };
constexpr size_t kPrefixBytes = 3;
constexpr size_t kMaxPartBytes = 128;
constexpr int64_t kFreeSize = -1;
// A list is packed as its length, a checksum of all its values, and the first few of them.
constexpr size_t kListPrefixWords = 2;
constexpr size_t kShownValues = 8;

struct PackedField {
  char kind;
  std::string_view name;
  std::string_view value;
};

PackedField unpack(const char* packed) {
  const size_t name_bytes = static_cast<unsigned char>(packed[1]);
  const size_t value_bytes = static_cast<unsigned char>(packed[2]);
  return {packed[0],
          {packed + kPrefixBytes, name_bytes},
          {packed + kPrefixBytes + name_bytes, value_bytes}};
}

template <class Number>
Number read(std::string_view bytes, size_t index = 0) {
  Number number;
  std::memcpy(&number, bytes.data() + index * sizeof number, sizeof number);
  return number;
}

// Most integers are small, and packing them short leaves room for more fields.
int64_t read_integer(std::string_view bytes) {
  return bytes.size() == sizeof(int16_t) ? read<int16_t>(bytes) : read<int64_t>(bytes);
}

std::string shape_text(std::string_view words) {
  std::string text;
  for (size_t i = 1; i < words.size() / sizeof(int64_t); ++i) {
    const int64_t size = read<int64_t>(words, i);
    text += (text.empty() ? "" : "x") + (size == kFreeSize ? "*" : std::to_string(size));
  }
  return text.empty() ? "scalar" : text;
}

std::string list_text(std::string_view words) {
  std::string text;
  for (size_t i = kListPrefixWords; i < words.size() / sizeof(int64_t); ++i) {
    text += (text.empty() ? "" : ", ") + std::to_string(read<int64_t>(words, i));
  }
  const uint64_t count = read<uint64_t>(words);
  if (count <= kShownValues) return "[" + text + "]";
  return formatted("[%s, ...] (%" PRIu64 " values, checksum %" PRIx64 ")", text.c_str(), count,
                   read<uint64_t>(words, 1));
}

// A view that only folds the leading axes of its storage into one stands for the storage's shape.
// So ranks notice if their axes differ, although the products are equal.
const Dims& agreed_shape(const Tensor& tensor) {
  const Dims &view = tensor.shape, &storage = tensor.storage_shape;
  if (view.size() == 0 || storage.size() <= view.size()) return view;
  const int64_t* const rest = storage.end() - (view.size() - 1);
  const uint64_t rows = std::accumulate(storage.begin(), rest, uint64_t{1}, std::multiplies<>());
  const bool folds =
      rows == static_cast<uint64_t>(view[0]) && std::equal(rest, storage.end(), view.begin() + 1);
  return folds ? storage : view;
}

}  // namespace

Signature::Signature(std::string_view operator_name) { text("operator", operator_name); }

Signature& Signature::tensor(std::string_view name, const Tensor* tensor) {
  return this->tensor(name, tensor, 0);
}

Signature& Signature::tensor(std::string_view name, const Tensor* tensor, uint32_t free_axes) {
  const bool any_shape = free_axes == kAnyShape;
  int64_t words[1 + Dims::kCapacity] = {};
  size_t count = 0;
  if (tensor != nullptr) {
    words[count++] = tensor->dtype;
    const Dims& shape = free_axes == 0 ? agreed_shape(*tensor) : tensor->shape;
    const size_t axes = any_shape ? 0 : shape.size();
    for (size_t axis = 0; axis < axes; ++axis) {
      const bool is_free = (free_axes >> (axes - 1 - axis)) & 1;
      words[count++] = is_free ? kFreeSize : shape[axis];
    }
  }
  append(any_shape ? kTensorOfAnyShape : kTensor, name, words, count * sizeof(int64_t));
  return *this;
}

Signature& Signature::integer(std::string_view name, int64_t value) {
  const auto small = static_cast<int16_t>(value);
  if (small == value) {
    append(kInteger, name, &small, sizeof small);
  } else {
    append(kInteger, name, &value, sizeof value);
  }
  return *this;
}

Signature& Signature::integers(std::string_view name, const int64_t* values, size_t count) {
  uint64_t words[kListPrefixWords + kShownValues] = {count, 0};
  for (size_t i = 0; i < count; ++i) words[1] = mix(words[1], values[i]);
  const size_t shown = std::min(count, kShownValues);
  std::copy_n(values, shown, words + kListPrefixWords);
  append(kIntegers, name, words, (kListPrefixWords + shown) * sizeof(uint64_t));
  return *this;
}

Signature& Signature::real(std::string_view name, double value) {
  append(kReal, name, &value, sizeof value);
  return *this;
}

Signature& Signature::text(std::string_view name, std::string_view value) {
  append(kText, name, value.data(), value.size());
  return *this;
}

void Signature::append(char kind, std::string_view name, const void* value, size_t value_bytes) {
  hash_ = mix_bytes(mix_bytes(hash_, name.data(), name.size()), value, value_bytes);
  name = name.substr(0, kMaxPartBytes);
  value_bytes = std::min(value_bytes, kMaxPartBytes);
  if (packed_bytes_ + kPrefixBytes + name.size() + value_bytes > sizeof packed_) return;
  char* next = packed_ + packed_bytes_;
  *next++ = kind;
  *next++ = static_cast<char>(name.size());
  *next++ = static_cast<char>(value_bytes);
  next = std::copy(name.begin(), name.end(), next);
  next = std::copy_n(static_cast<const char*>(value), value_bytes, next);
  packed_bytes_ = static_cast<uint32_t>(next - packed_);
}

std::string_view Signature::operator_name() const { return unpack(packed_).value; }

std::vector<std::pair<std::string, std::string>> Signature::fields() const {
  std::vector<std::pair<std::string, std::string>> fields;
  for (const char* next = packed_; next < packed_ + packed_bytes_;) {
    const auto [kind, packed_name, value] = unpack(next);
    next = value.data() + value.size();
    const std::string name(packed_name);
    if (kind == kText) {
      fields.emplace_back(name, value);
    } else if (kind == kInteger) {
      fields.emplace_back(name, formatted("%" PRId64, read_integer(value)));
    } else if (kind == kIntegers) {
      fields.emplace_back(name, list_text(value));
    } else if (kind == kReal) {
      fields.emplace_back(name, formatted("%.15g", read<double>(value)));
    } else if (value.empty()) {
      fields.emplace_back("shape of " + name, "no tensor");
      fields.emplace_back("dtype of " + name, "no tensor");
    } else {
      fields.emplace_back("shape of " + name, kind == kTensor ? shape_text(value) : "any shape");
      fields.emplace_back("dtype of " + name,
                          dtype_name(static_cast<aclDataType>(read<int64_t>(value))));
    }
  }
  return fields;
}

}  // namespace comm_ops
