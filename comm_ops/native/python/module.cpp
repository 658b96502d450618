// The CPython extension that repeats remembered calls. pytorch/extension.py loads it, and is its
// only caller. Each function gives None for a call that Python has to look at.
#include "prepared.h"

namespace comm_ops::python {
namespace {

template <typename Held>
Held& inside(PyObject* capsule) {
  return *static_cast<Held*>(PyCapsule_GetPointer(capsule, nullptr));
}

// (description)
template <typename Held>
Ref hold(PyObject* const* arguments) {
  Held* const held = new Held(Fields(arguments[0]));
  const auto destroy = [](PyObject* capsule) { delete &inside<Held>(capsule); };
  Ref capsule(PyErr_Occurred() ? nullptr : PyCapsule_New(held, nullptr, destroy));
  if (!capsule) delete held;
  return capsule;
}

// True too with an exception set.
bool concerns_autograd(const Look& look) {
  if (!look.has_autograd_state) return false;
  if (host->may_have_tangents()) return true;
  const Ref enabled = call(host->is_grad_enabled);
  if (enabled != kTrue) return !enabled;
  return host->any_requires_grad(look.tensors.items, look.tensors.count);
}

Ref serve(const Parameters& parameters, const Objects& values, bool direct) {
  const Ref calls = parameters.communicates ? host->calls_on(values[parameters.group()])
                                            : Ref(PyObject_GetAttr(host->alone, host->calls));
  Look look(direct, /*checked=*/false);
  if (!calls || !look.read(parameters, values)) return {};
  if (direct && concerns_autograd(look)) return {};
  for (const bool any_sizes : {false, true}) {
    const Ref key = look.key(any_sizes);
    if (!key) return {};
    // Another thread may make the group forget them while one runs.
    const Ref alike = shared(PyDict_GetItem(calls, key));
    for (ssize_t index = alike ? PyTuple_Size(alike) : 0; index-- > 0;) {
      Ref outputs = inside<Prepared>(PyTuple_GetItem(alike, index)).serve(look);
      if (outputs || PyErr_Occurred()) return outputs;
    }
  }
  return {};
}

// (parameters, arguments, keywords) gives what the user gets.
Ref call_function(PyObject* const* arguments) {
  const Parameters& parameters = inside<Parameters>(arguments[0]);
  Objects values;
  if (!parameters.bind(arguments[1], arguments[2], values)) return {};
  Ref outputs = serve(parameters, values, /*direct=*/true);
  if (outputs && parameters.outputs == 1) return shared(PyTuple_GetItem(outputs, 0));
  return outputs;
}

// (parameters, inputs, attributes, group, out, direct) gives the tuple of the outputs.
Ref repeat(PyObject* const* arguments) {
  const Parameters& parameters = inside<Parameters>(arguments[0]);
  Objects values;
  if (!parameters.bind(arguments[1], arguments[2], arguments[3], arguments[4], values)) return {};
  return serve(parameters, values, arguments[5] == kTrue);
}

// (parameters, inputs, attributes, out, direct, any_sizes) gives the key to remember a call under.
Ref key_of(PyObject* const* arguments) {
  const Parameters& parameters = inside<Parameters>(arguments[0]);
  Objects values;
  Look look(arguments[4] == kTrue, /*checked=*/true);
  if (!parameters.bind(arguments[1], arguments[2], kNone, arguments[3], values)) return {};
  if (!look.read(parameters, values)) return {};
  return look.key(arguments[5] == kTrue);
}

// (inputs, outputs) gives the key of a plan's tensors.
Ref key_of_plan(PyObject* const* arguments) {
  Look look(/*direct=*/false, /*checked=*/true);
  return look.read(arguments[0], arguments[1]) ? look.key(/*any_sizes=*/false) : Ref();
}

// (prepared, key, inputs, outputs, whether no output may require a gradient) gives True.
Ref launch(PyObject* const* arguments) {
  Look look(/*direct=*/false, /*checked=*/false);
  if (!look.read(arguments[2], arguments[3]) || !look.has_key(arguments[1])) return {};
  if (look.has_autograd_state && host->may_have_tangents()) return {};
  const size_t outputs = arguments[4] == kTrue ? look.tensors.count - look.inputs : 0;
  if (host->any_requires_grad(look.tensors.items + look.inputs, outputs)) return {};
  const Ref prepared = shared(arguments[0]);
  return inside<Prepared>(prepared).launch(look) ? shared(kTrue) : Ref();
}

template <Ref (*function)(PyObject* const*), ssize_t kCount>
PyObject* exported(PyObject*, PyObject* const* arguments, ssize_t count) {
  if (count != kCount) {
    PyErr_SetString(PyExc_TypeError, "wrong number of arguments");
    return nullptr;
  }
  if (Ref result = function(arguments)) return result.release();
  return PyErr_Occurred() ? nullptr : shared(kNone).release();
}

PyMethodDef functions[] = {
    {"parameters", exported<hold<Parameters>, 1>, kFastCall, nullptr},
    {"prepared", exported<hold<Prepared>, 1>, kFastCall, nullptr},
    {"call", exported<call_function, 3>, kFastCall, nullptr},
    {"repeat", exported<repeat, 6>, kFastCall, nullptr},
    {"key", exported<key_of, 6>, kFastCall, nullptr},
    {"key_of_plan", exported<key_of_plan, 2>, kFastCall, nullptr},
    {"launch", exported<launch, 5>, kFastCall, nullptr},
    {},
};

}  // namespace

extern "C" __attribute__((visibility("default"))) PyObject* commOpsMakeModule(PyObject* source) {
  const Host* const described = new Host(Fields(source));
  if (PyErr_Occurred()) {
    delete described;
    return nullptr;
  }
  host = described;
  Ref module(PyModule_New("comm_ops.pytorch.extension"));
  return module && PyModule_AddFunctions(module, functions) == 0 ? module.release() : nullptr;
}

}  // namespace comm_ops::python
