// Binds a call's arguments to an operator's parameters. What does not fit is left to Python, which
// has the words for it.
#pragma once

#include "stable_abi.h"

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

}  // namespace comm_ops::python
