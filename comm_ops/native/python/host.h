// What the extension needs of torch and of comm_ops.pytorch. It links neither: Python hands it
// objects and the addresses of functions. `_Host` in pytorch/extension.py describes each.
#pragma once

#include <dlfcn.h>

#include <cstdint>

#include "stable_abi.h"

namespace comm_ops::python {

struct Host {
  explicit Host(const Fields& fields)
      : tensor_class(fields.object("tensor_class")),
        parameter_class(fields.object("parameter_class")),
        is_grad_enabled(fields.object("is_grad_enabled")),
        has_function_mode(fields.object("has_function_mode")),
        mark_written(fields.object("mark_written")),
        forward_ad(fields.object("forward_ad")),
        world(fields.object("world")),
        connections(fields.object("connections")),
        aliases(fields.object("aliases")),
        alone(fields.object("alone")),
        this_thread(fields.object("this_thread")),
        thread_keys_name(fields.object("thread_keys_name")),
        handle_offset(fields.number("handle_offset")),
        keys_offset(fields.number("keys_offset")),
        autograd_offset(fields.number("autograd_offset")) {
    fields.address("library", library);
    fields.address("get_dim", get_dim);
    fields.address("get_device_index", get_device_index);
    fields.address("get_dtype", get_dtype);
    fields.address("get_sizes", get_sizes);
    fields.address("get_strides", get_strides);
    fields.address("get_storage_offset", get_storage_offset);
    fields.address("get_storage_size", get_storage_size);
    fields.address("get_data_ptr", get_data_ptr);
  }

  Ref tensor_class, parameter_class;
  Ref is_grad_enabled, has_function_mode, mark_written, forward_ad;
  Ref world, connections, aliases, alone, this_thread, thread_keys_name;
  size_t handle_offset, keys_offset, autograd_offset;
  void* library;

  // torch's stable C functions, aoti_torch_get_dim and so on. They return 0 on success.
  template <typename Result>
  using Getter = int32_t (*)(void* handle, Result*);
  Getter<int64_t> get_dim, get_storage_offset, get_storage_size;
  Getter<int32_t> get_dtype, get_device_index;
  Getter<int64_t*> get_sizes, get_strides;
  Getter<void*> get_data_ptr;

  Ref current_level{PyUnicode_InternFromString("_current_level")};
  Ref default_pg{PyUnicode_InternFromString("_default_pg")};
  Ref calls{PyUnicode_InternFromString("calls")};
  Ref caller{PyUnicode_InternFromString("caller")};
  Ref requires_grad{PyUnicode_InternFromString("requires_grad")};
  Ref token{PyUnicode_InternFromString("token")};

  void* handle(PyObject* tensor) const { return reinterpret_cast<char*>(tensor) + handle_offset; }

  // The tensor's dispatch keys. They tell its device type and layout, and all that would make torch
  // treat it otherwise, such as lazy flags and wrappers.
  uint64_t keys_of(void* handle) const { return word_of(handle, keys_offset); }

  // A tensor that has none neither requires a gradient nor has a tangent.
  bool has_autograd_state(void* handle) const { return word_of(handle, autograd_offset) != 0; }

  static uint64_t word_of(void* handle, size_t offset) {
    return *reinterpret_cast<const uint64_t*>(*static_cast<const char**>(handle) + offset);
  }

  // The two sets of keys that this thread includes and excludes. They tell its dispatch modes,
  // tracers and transforms, and whether autocast is on.
  const uint64_t* thread_keys() const {
    thread_local const void* const keys = dlsym(library, PyBytes_AsString(thread_keys_name));
    return static_cast<const uint64_t*>(keys);
  }

  // True too with an exception set, as is the next.
  bool any_requires_grad(PyObject* const* tensors, size_t count) const {
    for (size_t index = 0; index < count; ++index) {
      if (!has_autograd_state(handle(tensors[index]))) continue;
      const Ref required(PyObject_GetAttr(tensors[index], requires_grad));
      if (!required || required == kTrue) return true;
    }
    return false;
  }

  bool may_have_tangents() const {
    const Ref level(PyObject_GetAttr(forward_ad, current_level));
    return !level || PyLong_AsLongLong(level) >= 0;
  }

  // The dict of the calls that a group remembers. Empty if there is none.
  Ref calls_on(PyObject* group) const {
    const Ref meant = group == kNone ? Ref(PyObject_GetAttr(world, default_pg)) : shared(group);
    if (!meant) return {};
    const bool is_name = PyType_IsSubtype(type_of(meant), &PyUnicode_Type);
    const Ref key = is_name ? shared(meant) : Ref(PyLong_FromVoidPtr(meant));
    if (!key) return {};
    PyObject* connection = PyDict_GetItem(connections, key);
    if (connection == nullptr) connection = PyDict_GetItem(aliases, key);
    return Ref(connection ? PyObject_GetAttr(connection, calls) : nullptr);
  }
};

// Never freed, since the interpreter may be gone when static objects are.
inline const Host* host = nullptr;

}  // namespace comm_ops::python
