// A call that Python has checked, and the tests that let it serve other tensors.
// `Prepared` in pytorch/prepared.py describes each field.
#pragma once

#include <optional>

#include "arguments.h"
#include "runtime_call.h"

namespace comm_ops::python {

class Prepared {
 public:
  explicit Prepared(const Fields& fields)
      : fits_(fields.object("fits")),
        autocast_dtype_(fields.optional("autocast_dtype")),
        current_autocast_dtype_(fields.object("current_autocast_dtype")),
        sizes_(fields.optional("sizes")),
        find_sizes_(fields.optional("find_sizes")),
        allocators_(fields.object("allocators")),
        visible_allocators_(fields.object("visible_allocators")),
        launch_(fields.object("launch")),
        needs_no_grad_(fields.flag("needs_no_grad")) {
    const Ref item_sizes = fields.object("item_sizes"), resizable = fields.object("resizable");
    for (ssize_t index = 0; resizable && index < PyTuple_Size(resizable); ++index) {
      tensors_.push_back({PyLong_AsLongLong(PyTuple_GetItem(item_sizes, index)),
                          PyTuple_GetItem(resizable, index) == kTrue});
    }
    if (const Ref runtime = fields.optional("runtime_call")) runtime_call_.emplace(Fields(runtime));
  }

  // Gives the tuple of the outputs. Empty with no exception set if the call is another or a wrong
  // one: nothing has run then.
  Ref serve(Look& look) {
    Tensors& tensors = look.tensors;
    if (!fits(tensors)) return {};
    const Ref sizes = find_sizes_ ? sizes_of(look) : shared(sizes_);
    void* addresses[kMostObjects];
    if (!sizes || sizes == kNone || !find_memory(tensors, addresses)) return {};
    Ref out = look.out ? shared(look.out) : new_outputs(PyTuple_GetItem(sizes, 1));
    if (!out || !(look.out ? mark_written(tensors) : add_new(out, tensors.all, addresses))) {
      return {};
    }
    return run(PyTuple_GetItem(sizes, 0), tensors.all, addresses) ? std::move(out) : Ref();
  }

  // For a plan, which has all its tensors. False as `serve` gives nothing.
  bool launch(const Tensors& tensors) {
    void* addresses[kMostObjects];
    return fits(tensors) && find_memory(tensors, addresses) && run(kNone, tensors.all, addresses);
  }

 private:
  struct Expected {
    int64_t item_size;
    bool resizable;
  };

  bool fits(const Tensors& tensors) const {
    if (tensors.all.count != tensors_.size()) return false;
    const Ref distinct = tuple_of(tensors.distinct.items, tensors.distinct.count);
    if (!distinct) return false;
    if (Ref(PyObject_Call(fits_, distinct, nullptr)) != kTrue) {
      PyErr_Clear();  // torch raises for a tensor that has no strides.
      return false;
    }
    if (needs_no_grad_) {
      const Ref enabled = call(host->is_grad_enabled);
      if (!enabled || enabled == kTrue) return false;
    }
    return !autocast_dtype_ || call(current_autocast_dtype_) == autocast_dtype_;
  }

  static bool is_contiguous(const int64_t* lengths, const int64_t* strides, int64_t axes) {
    bool dense = true;
    for (int64_t step = 1; axes-- > 0; step *= lengths[axes]) {
      if (lengths[axes] == 0) return true;
      dense = dense && (lengths[axes] == 1 || strides[axes] == step);
    }
    return dense;
  }

  // Python is asked with the lengths of all tensors, and then the varying attributes.
  Ref sizes_of(const Look& look) const {
    std::vector<int64_t> numbers;
    numbers.reserve(4 * tensors_.size());
    for (size_t index = 0; index < tensors_.size(); ++index) {
      void* const handle = host->handle(look.tensors.all[index]);
      int64_t axes, *lengths, *strides;
      if (host->get_dim(handle, &axes) || host->get_sizes(handle, &lengths)) return {};
      if (host->get_strides(handle, &strides)) return {};
      if (tensors_[index].resizable && !is_contiguous(lengths, strides, axes)) return {};
      numbers.insert(numbers.end(), lengths, lengths + axes);
    }
    const Ref arguments(PyTuple_New(numbers.size() + look.varying.size()));
    if (!arguments) return {};
    ssize_t next = 0;
    for (const int64_t number : numbers) {
      Ref length(PyLong_FromLongLong(number));
      if (!length) return {};
      PyTuple_SetItem(arguments, next++, length.release());
    }
    for (const Ref& each : look.varying) PyTuple_SetItem(arguments, next++, shared(each).release());
    return Ref(PyObject_Call(find_sizes_, arguments, nullptr));
  }

  // False if a storage was freed or shrunk, an address is not aligned, or an output shares bytes
  // with another tensor. All are dense, if only when transposed.
  bool find_memory(const Tensors& tensors, void** addresses) const {
    uintptr_t ends[kMostObjects];
    for (size_t index = 0; index < tensors_.size(); ++index) {
      void* const handle = host->handle(tensors.all[index]);
      const int64_t item_size = tensors_[index].item_size;
      int64_t count, offset, held;
      if (host->get_numel(handle, &count) || host->get_storage_offset(handle, &offset))
        return false;
      if (host->get_storage_size(handle, &held)) return false;
      if (count > 0 && held < (offset + count) * item_size) return false;
      if (host->get_data_ptr(handle, &addresses[index])) return false;
      const auto start = reinterpret_cast<uintptr_t>(addresses[index]);
      ends[index] = count > 0 ? start + count * item_size : 0;
      if ((start & (item_size - 1)) != 0) return false;
      for (size_t other = 0; index >= tensors.inputs && other < index; ++other) {
        const auto other_start = reinterpret_cast<uintptr_t>(addresses[other]);
        if (start < ends[other] && other_start < ends[index]) return false;
      }
    }
    return true;
  }

  static bool mark_written(const Tensors& tensors) {
    const Ref out =
        tuple_of(tensors.all.items + tensors.inputs, tensors.all.count - tensors.inputs);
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
    return all && call(launch_, all);
  }

  Ref fits_, autocast_dtype_, current_autocast_dtype_, sizes_, find_sizes_;
  Ref allocators_, visible_allocators_, launch_;
  bool needs_no_grad_;
  std::vector<Expected> tensors_;
  std::optional<RuntimeCall> runtime_call_;
};

}  // namespace comm_ops::python
