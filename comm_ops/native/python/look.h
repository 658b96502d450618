// What a call looks like, and the keys under which a group remembers it.
#pragma once

#include <cstring>
#include <vector>

#include "arguments.h"
#include "host.h"

namespace comm_ops::python {

struct Layout {
  const int64_t* lengths;
  int64_t axes, elements;
  bool is_contiguous;
};

// Calls with equal keys differ only in their tensors' memory, values and `requires_grad`. With
// `any_sizes`, they may differ in the lengths of contiguous tensors and in varying attributes too.
class Look {
 public:
  Objects tensors;  // the inputs and then `out`, without the absent ones
  Layout layouts[kMostObjects];
  size_t inputs = 0;
  bool has_autograd_state = false;
  Ref out;                   // a tuple, or empty for a call that has none
  std::vector<Ref> varying;  // attributes that change like sizes: ints, or tuples of them

  // `direct`: the call has not come through torch's dispatcher. `checked`: Python has checked it.
  Look(bool direct, bool checked) : direct_(direct), checked_(checked) {
    words_.reserve(kUsualWords);
    const uint64_t* const keys = host->thread_keys();
    add(keys[0], keys[1], direct);
  }

  // False for a call that cannot be remembered.
  bool read(const Parameters& parameters, const Objects& values) {
    PyObject* const given_out = values[parameters.out()];
    add(parameters.identity, given_out == kNone);
    for (size_t index = 0; index < parameters.inputs; ++index) {
      if (!add_tensor(values[index])) return false;
    }
    inputs = tensors.count;
    if (given_out != kNone) {
      if (!(out = as_tuple(given_out))) out = tuple_of(&given_out, 1);
      if (!out || size_t(PyTuple_Size(out)) != parameters.outputs || !add_tensors(out))
        return false;
    }
    PyObject* const* attributes = values.items + parameters.inputs;
    for (size_t index = 0; index < parameters.attributes; ++index) {
      const bool varies = PyTuple_GetItem(parameters.varying, index) == kTrue;
      if (!(varies ? keep_varying(attributes[index]) : add_value(attributes[index]))) return false;
    }
    return add_sizes();
  }

  // For a plan, from the tuples of its tensors.
  bool read(PyObject* given, PyObject* written) {
    if (size_t(PyTuple_Size(given) + PyTuple_Size(written)) > kMostObjects) return false;
    if (!add_tensors(given)) return false;
    inputs = tensors.count;
    return add_tensors(written) && add_sizes();
  }

  bool has_key(PyObject* key) const {
    const size_t bytes = sizeof(int64_t) * words_.size();
    return size_t(PyBytes_Size(key)) == bytes &&
           !std::memcmp(PyBytes_AsString(key), words_.data(), bytes);
  }

  Ref key(bool any_sizes) const {
    const size_t bytes = sizeof(int64_t) * (any_sizes ? any_sizes_ : words_.size());
    return Ref(PyBytes_FromStringAndSize(reinterpret_cast<const char*>(words_.data()), bytes));
  }

 private:
  enum Tag : int64_t {
    kAbsent = -1,
    kBool = -2,
    kInt = -3,
    kFloat = -4,
    kText = -5,
    kList = -6,
    kSizes = -7
  };

  static constexpr size_t kUsualWords = 120;
  // Of all checked tensors. One with another key, such as a nested one, may have no lengths.
  static inline uint64_t known_keys_ = 0;

  bool add_tensors(PyObject* tuple) {
    for (ssize_t index = 0, count = PyTuple_Size(tuple); index < count; ++index) {
      if (!add_tensor(PyTuple_GetItem(tuple, index))) return false;
    }
    return true;
  }

  bool add_tensor(PyObject* tensor) {
    if (tensor == kNone) return add(kAbsent);
    PyObject* const type = type_of(tensor);
    const bool is_plain = type == host->tensor_class || type == host->parameter_class;
    if (!is_plain && (direct_ || !PyType_IsSubtype(type, host->tensor_class))) return false;
    void* const handle = host->handle(tensor);
    const uint64_t keys = host->keys_of(handle);
    if (checked_) known_keys_ |= keys;
    int64_t axes, *lengths, *strides;
    int32_t dtype, card;
    if ((keys & ~known_keys_) != 0 || host->get_dim(handle, &axes) ||
        host->get_sizes(handle, &lengths) || host->get_strides(handle, &strides) ||
        host->get_dtype(handle, &dtype) || host->get_device_index(handle, &card)) {
      return false;
    }
    Layout& layout = layouts[tensors.count] = {lengths, axes, 1, true};
    tensors.add(tensor);
    has_autograd_state |= host->has_autograd_state(handle);
    for (int64_t axis = axes; axis-- > 0; layout.elements *= lengths[axis]) {
      if (lengths[axis] != 1 && strides[axis] != layout.elements) layout.is_contiguous = false;
    }
    if (layout.elements == 0) layout.is_contiguous = true;
    add(axes << 40 | int64_t{uint16_t(card)} << 24 | dtype << 1 | layout.is_contiguous, keys);
    for (int64_t axis = 0; !layout.is_contiguous && axis < axes; ++axis) {
      add(lengths[axis], lengths[axis] == 1 ? 0 : strides[axis]);
    }
    return true;
  }

  bool add_sizes() {
    any_sizes_ = words_.size();
    add(kSizes);
    for (size_t index = 0; index < tensors.count; ++index) {
      for (int64_t axis = 0; axis < layouts[index].axes; ++axis) add(layouts[index].lengths[axis]);
    }
    for (const Ref& value : varying) {
      if (!add_value(value)) return false;
    }
    return true;
  }

  bool keep_varying(PyObject* value) {
    if (type_of(value) == &PyLong_Type) {
      varying.push_back(shared(value));
      return add(kInt);
    }
    Ref items = as_tuple(value);
    if (!items) return false;
    for (ssize_t index = PyTuple_Size(items); index-- > 0;) {
      if (type_of(PyTuple_GetItem(items, index)) != &PyLong_Type) return false;
    }
    varying.push_back(std::move(items));
    return add(kList);
  }

  bool add_value(PyObject* value) {
    if (add_scalar(value)) return true;
    const Ref items = as_tuple(value);
    if (!items) return false;
    const ssize_t count = PyTuple_Size(items);
    add(kList, count);
    for (ssize_t index = 0; index < count; ++index) {
      if (!add_scalar(PyTuple_GetItem(items, index))) return false;
    }
    return true;
  }

  bool add_scalar(PyObject* value) {
    PyObject* const type = type_of(value);
    if (type == &PyBool_Type) return add(kBool, value == kTrue);
    if (PyType_IsSubtype(type, &PyLong_Type)) {
      const int64_t number = PyLong_AsLongLong(value);
      return number == -1 && PyErr_Occurred() ? give_up() : add(kInt, number);
    }
    if (PyType_IsSubtype(type, &PyFloat_Type)) {
      const double real = PyFloat_AsDouble(value);
      return add(kFloat) && add_bytes(&real, sizeof real);
    }
    if (!PyType_IsSubtype(type, &PyUnicode_Type)) return false;
    ssize_t size;
    const char* const text = PyUnicode_AsUTF8AndSize(value, &size);
    return text == nullptr ? give_up() : add(kText, size) && add_bytes(text, size);
  }

  template <typename... Words>
  bool add(Words... words) {
    (words_.push_back(words), ...);
    return true;
  }

  bool add_bytes(const void* bytes, size_t size) {
    const size_t start = words_.size();
    words_.resize(start + (size + sizeof(int64_t) - 1) / sizeof(int64_t));
    std::memcpy(words_.data() + start, bytes, size);
    return true;
  }

  static bool give_up() {
    PyErr_Clear();
    return false;
  }

  bool direct_, checked_;
  std::vector<int64_t> words_;
  size_t any_sizes_ = 0;  // how many of the words are the same for any sizes
};

}  // namespace comm_ops::python
