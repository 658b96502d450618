// A call's arguments: bound to an operator's parameters, and turned into the keys under which a
// group remembers calls. What does not fit is left to Python, which has the words for it.
#pragma once

#include <cstring>
#include <vector>

#include "host.h"

namespace comm_ops::python {

// A call with more parameters, or more tensors, is not remembered.
constexpr size_t kMostObjects = 128;

// Borrowed references.
struct Objects {
  PyObject* items[kMostObjects];
  size_t count = 0;

  void add(PyObject* object) { items[count++] = object; }
  PyObject* operator[](size_t index) const { return items[index]; }
};

// The parameters are the inputs, the attributes, `group`, `out` and then the keyword-only options.
// `_Parameters` in pytorch/extension.py describes each field.
struct Parameters {
  explicit Parameters(const Fields& fields)
      : places(fields.object("places")),
        defaults(fields.object("defaults")),
        choices(fields.object("choices")),
        varying(fields.object("varying")),
        identity(fields.number("identity")),
        inputs(fields.number("inputs")),
        attributes(fields.number("attributes")),
        outputs(fields.number("outputs")),
        options(choices ? PyTuple_Size(choices) : 0),
        communicates(fields.flag("communicates")) {}

  Ref places, defaults, choices, varying;
  size_t identity, inputs, attributes, outputs, options;
  bool communicates;

  size_t group() const { return inputs + attributes; }
  size_t out() const { return group() + 1; }
  size_t positional() const { return out() + 1; }
  size_t count() const { return positional() + options; }
  bool fits() const { return count() + outputs <= kMostObjects; }

  // As Python binds them, but false where it would raise or an option has a wrong value.
  bool bind(PyObject* arguments, PyObject* keywords, Objects& values) const {
    const size_t given = PyTuple_Size(arguments);
    if (!fits() || given > positional()) return false;
    while (values.count < count()) {
      values.add(values.count < given ? PyTuple_GetItem(arguments, values.count) : nullptr);
    }
    PyObject *name, *value;
    for (ssize_t next = 0; PyDict_Next(keywords, &next, &name, &value);) {
      PyObject* const place = PyDict_GetItem(places, name);
      if (place == nullptr) return false;
      if (std::exchange(values.items[PyLong_AsLongLong(place)], value) != nullptr) return false;
    }
    const size_t required = count() - PyTuple_Size(defaults);
    for (size_t index = given; index < count(); ++index) {
      if (values[index] == nullptr) {
        if (index < required) return false;
        values.items[index] = PyTuple_GetItem(defaults, index - required);
      } else if (index >= positional()) {
        PyObject* const allowed = PyTuple_GetItem(choices, index - positional());
        if (type_of(values[index]) != type_of(PyTuple_GetItem(allowed, 0))) return false;
        if (PySequence_Contains(allowed, values[index]) != 1) return false;
      }
    }
    return true;
  }

  // Takes the tuples of the inputs and the attributes.
  bool bind(PyObject* tensors, PyObject* others, PyObject* group, PyObject* out,
            Objects& values) const {
    if (!fits() || size_t(PyTuple_Size(tensors)) != inputs) return false;
    if (size_t(PyTuple_Size(others)) != attributes) return false;
    for (size_t index = 0; index < inputs; ++index) values.add(PyTuple_GetItem(tensors, index));
    for (size_t index = 0; index < attributes; ++index) values.add(PyTuple_GetItem(others, index));
    values.add(group);
    values.add(out);
    return true;
  }
};

// The inputs of a call and then its `out`, without the absent ones.
struct Tensors {
  Objects all, distinct;
  size_t inputs = 0;

  // Gives its number among the distinct ones.
  size_t add(PyObject* tensor) {
    all.add(tensor);
    size_t index = 0;
    while (index < distinct.count && distinct[index] != tensor) ++index;
    if (index == distinct.count) distinct.add(tensor);
    return index;
  }
};

// What can be seen of a call before torch has vouched for its tensors. Calls with equal keys have
// the same attributes, and the same tensors absent or given twice.
class Look {
 public:
  Tensors tensors;
  Ref out;                   // a tuple, or empty for a call that has none
  std::vector<Ref> varying;  // attributes that change like sizes: ints, or tuples of them

  // False for a call that cannot be remembered. `direct`: it has not come through the dispatcher.
  bool read(const Parameters& parameters, const Objects& values, bool direct) {
    direct_ = direct;
    words_.reserve(2 * (parameters.count() + parameters.outputs) + 2);
    words_.push_back(parameters.identity);
    PyObject* const given_out = values[parameters.out()];
    words_.push_back(2 * direct + (given_out == kNone));
    for (size_t index = 0; index < parameters.inputs; ++index) {
      if (!add_tensor(values[index])) return false;
    }
    tensors.inputs = tensors.all.count;
    if (given_out != kNone) {
      if (!(out = as_tuple(given_out))) out = tuple_of(&given_out, 1);
      if (!out || size_t(PyTuple_Size(out)) != parameters.outputs) return false;
      for (size_t index = 0; index < parameters.outputs; ++index) {
        if (!add_tensor(PyTuple_GetItem(out, index))) return false;
      }
    }
    PyObject* const* attributes = values.items + parameters.inputs;
    for (size_t index = 0; index < parameters.attributes; ++index) {
      const bool varies = PyTuple_GetItem(parameters.varying, index) == kTrue;
      if (!(varies ? keep_varying(attributes[index]) : add_value(attributes[index]))) return false;
    }
    any_sizes_ = words_.size();
    for (size_t index = 0; index < tensors.all.count; ++index) {
      if (host->get_numel(host->handle(tensors.all[index]), &words_.emplace_back())) return false;
    }
    for (const Ref& value : varying) {
      if (!add_value(value)) return false;
    }
    return true;
  }

  Ref key(bool any_sizes) const {
    const size_t bytes = sizeof(int64_t) * (any_sizes ? any_sizes_ : words_.size());
    return Ref(PyBytes_FromStringAndSize(reinterpret_cast<const char*>(words_.data()), bytes));
  }

 private:
  enum Tag : int64_t { kAbsent = -1, kBool = -2, kInt = -3, kFloat = -4, kText = -5, kList = -6 };

  bool add_tensor(PyObject* tensor) {
    if (tensor == kNone) return add(kAbsent);
    PyObject* const type = type_of(tensor);
    const bool is_plain = type == host->tensor_class || type == host->parameter_class;
    if (!is_plain && (direct_ || !PyType_IsSubtype(type, host->tensor_class))) return false;
    int64_t axes;
    int32_t dtype;
    void* const handle = host->handle(tensor);
    if (host->get_dim(handle, &axes) || host->get_dtype(handle, &dtype)) return false;
    return add(axes << 32 | dtype << 16 | tensors.add(tensor));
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

  bool direct_ = false;
  std::vector<int64_t> words_;
  size_t any_sizes_ = 0;  // how many of the words are the same for any sizes
};

}  // namespace comm_ops::python
