// A call that Python has checked, and the tests that let it serve other tensors.
// `Prepared` in pytorch/prepared.py describes each field.
#pragma once

#include <optional>

#include "look.h"
#include "runtime_call.h"

namespace comm_ops::python {

class Prepared {
 public:
  explicit Prepared(const Fields& fields)
      : autocast_dtype_(fields.optional("autocast_dtype")),
        current_autocast_dtype_(fields.object("current_autocast_dtype")),
        sizes_(fields.optional("sizes")),
        find_sizes_(fields.optional("find_sizes")),
        allocators_(fields.object("allocators")),
        visible_allocators_(fields.object("visible_allocators")),
        launch_(fields.object("launch")) {
    const Ref item_sizes = fields.object("item_sizes");
    for (ssize_t index = 0; item_sizes && index < PyTuple_Size(item_sizes); ++index) {
      item_sizes_.push_back(PyLong_AsLongLong(PyTuple_GetItem(item_sizes, index)));
    }
    if (const Ref runtime = fields.optional("runtime_call")) runtime_call_.emplace(Fields(runtime));
  }

  // For a call that has this one's key. It gives the tuple of the outputs. That is empty, with no
  // exception set, if the call is another or a wrong one: nothing has run then.
  Ref serve(Look& look) {
    if (autocast_dtype_ && call(current_autocast_dtype_) != autocast_dtype_) return {};
    void* addresses[kMostObjects];
    if (!find_memory(look, addresses)) return {};
    const Ref sizes = find_sizes_ ? sizes_of(look) : shared(sizes_);
    if (!sizes || sizes == kNone) return {};
    Ref out = look.out ? shared(look.out) : new_outputs(PyTuple_GetItem(sizes, 1));
    if (!out || !(look.out ? mark_written(look) : add_new(out, look.tensors, addresses))) return {};
    return run(PyTuple_GetItem(sizes, 0), look.tensors, addresses) ? std::move(out) : Ref();
  }

  // For a plan, which has all its tensors. False as `serve` gives nothing.
  bool launch(const Look& look) {
    void* addresses[kMostObjects];
    return find_memory(look, addresses) && run(kNone, look.tensors, addresses);
  }

 private:
  // Python is asked with the lengths of all tensors, and then the varying attributes.
  Ref sizes_of(const Look& look) const {
    ssize_t count = look.varying.size(), next = 0;
    for (size_t index = 0; index < look.tensors.count; ++index) count += look.layouts[index].axes;
    const Ref arguments(PyTuple_New(count));
    if (!arguments) return {};
    for (size_t index = 0; index < look.tensors.count; ++index) {
      for (int64_t axis = 0; axis < look.layouts[index].axes; ++axis) {
        Ref length(PyLong_FromLongLong(look.layouts[index].lengths[axis]));
        if (!length) return {};
        PyTuple_SetItem(arguments, next++, length.release());
      }
    }
    for (const Ref& each : look.varying) PyTuple_SetItem(arguments, next++, shared(each).release());
    return Ref(PyObject_Call(find_sizes_, arguments, nullptr));
  }

  // False if a storage was freed or shrunk, an address is not aligned, or an output shares bytes
  // with another tensor. All are dense, if only when transposed.
  bool find_memory(const Look& look, void** addresses) const {
    uintptr_t ends[kMostObjects];
    for (size_t index = 0; index < look.tensors.count; ++index) {
      void* const handle = host->handle(look.tensors[index]);
      const int64_t item_size = item_sizes_[index], count = look.layouts[index].elements;
      int64_t offset, held;
      if (host->get_storage_offset(handle, &offset) || host->get_storage_size(handle, &held) ||
          (count > 0 && held < (offset + count) * item_size) ||
          host->get_data_ptr(handle, &addresses[index])) {
        return false;
      }
      const auto start = reinterpret_cast<uintptr_t>(addresses[index]);
      ends[index] = count > 0 ? start + count * item_size : 0;
      if ((start & (item_size - 1)) != 0) return false;
      for (size_t other = 0; index >= look.inputs && other < index; ++other) {
        const auto other_start = reinterpret_cast<uintptr_t>(addresses[other]);
        if (start < ends[other] && other_start < ends[index]) return false;
      }
    }
    return true;
  }

  static bool mark_written(const Look& look) {
    const Ref out = tuple_of(look.tensors.items + look.inputs, look.tensors.count - look.inputs);
    return out && call(host->mark_written, out);
  }

  Ref new_outputs(PyObject* layouts) const {
    const Ref is_seen = call(host->has_function_mode);
    if (!is_seen) return {};
    PyObject* const allocators = is_seen == kTrue ? visible_allocators_ : allocators_;
    const ssize_t count = PyTuple_Size(allocators);
    Ref outputs(PyTuple_New(count));
    for (ssize_t index = 0, present = 0; outputs && index < count; ++index) {
      PyObject* const allocate = PyTuple_GetItem(allocators, index);
      Ref output = allocate == kNone
                       ? shared(kNone)
                       : Ref(PyObject_Call(allocate, PyTuple_GetItem(layouts, present++), nullptr));
      if (!output) return {};
      PyTuple_SetItem(outputs, index, output.release());
    }
    return outputs;
  }

  static bool add_new(PyObject* outputs, Objects& tensors, void** addresses) {
    for (ssize_t index = 0; index < PyTuple_Size(outputs); ++index) {
      PyObject* const output = PyTuple_GetItem(outputs, index);
      if (output == kNone) continue;
      // A torch function mode may have answered with anything.
      if (!PyType_IsSubtype(type_of(output), host->tensor_class) ||
          host->get_data_ptr(host->handle(output), &addresses[tensors.count])) {
        PyErr_SetString(PyExc_TypeError, "torch.empty gave an output that has no memory");
        return false;
      }
      tensors.add(output);
    }
    return true;
  }

  bool run(PyObject* sizes, const Objects& tensors, void* const* addresses) {
    if (runtime_call_) return runtime_call_->run(sizes, addresses);
    const Ref all = tuple_of(tensors.items, tensors.count);
    return all && (sizes == kNone ? call(launch_, all) : call(launch_, all, sizes));
  }

  Ref autocast_dtype_, current_autocast_dtype_, sizes_, find_sizes_;
  Ref allocators_, visible_allocators_, launch_;
  std::vector<int64_t> item_sizes_;
  std::optional<RuntimeCall> runtime_call_;
};

}  // namespace comm_ops::python
