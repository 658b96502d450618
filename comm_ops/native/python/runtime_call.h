// Runs a call that our runtime has prepared, in its group's turn and without the GIL.
// `RuntimeCall` in pytorch/launchers.py describes each field.
#pragma once

#include <atomic>

#include "host.h"

namespace comm_ops::python {

class RuntimeCall {
 public:
  explicit RuntimeCall(const Fields& fields)
      : connection_(fields.object("connection")),
        acquire_(fields.object("acquire")),
        without_waiting_(fields.object("without_waiting")),
        release_(fields.object("release")),
        wait_for_lock_(fields.object("wait_for_lock")),
        admit_(fields.object("admit")),
        check_(fields.object("check")) {
    fields.address("handle", handle_);
    fields.address("run", run_);
    fields.address("resize", resize_);
  }

  // `sizes` is None, or the bytes for commOpsResizeCall. False with an exception set if it fails.
  bool run(PyObject* sizes, void* const* addresses) {
    int32_t code = 0;
    const bool admitted = take_turn();
    if (admitted && sizes != kNone && sizes != sizes_) {
      code = resize_(handle_, PyBytes_AsString(sizes), PyBytes_Size(sizes) / sizeof(int64_t));
      sizes_ = code == 0 ? shared(sizes) : Ref();
    }
    if (admitted && code == 0) {
      PyThreadState* const thread = PyEval_SaveThread();
      code = run_(handle_, addresses);
      PyEval_RestoreThread(thread);
    }
    if (!admitted) return give_up_turn();
    if (!call(release_)) return false;
    if (code == 0) return true;
    const Ref status(PyLong_FromLongLong(code));
    return status && call(check_, status);
  }

 private:
  // As Connection.turn does.
  bool take_turn() {
    const Ref acquired(PyObject_Call(acquire_, without_waiting_, nullptr));
    if (!acquired || (acquired != kTrue && !call(wait_for_lock_))) return false;
    if (token_thread_ != this_thread()) {
      Ref token(PyObject_GetAttr(host->this_thread, host->token));
      if (!token) return false;
      token_ = std::move(token);
      token_thread_ = this_thread();
    }
    const Ref caller(PyObject_GetAttr(connection_, host->caller));
    return caller && (caller == token_ || call(admit_));
  }

  // Ctrl-C may have ended the wait for the lock, so the error of releasing it is dropped.
  bool give_up_turn() const {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    call(release_);
    PyErr_Restore(type, value, traceback);
    return false;
  }

  // No later thread gets the same number.
  static uint64_t this_thread() {
    static std::atomic<uint64_t> threads{0};
    thread_local const uint64_t number = ++threads;
    return number;
  }

  Ref connection_, acquire_, without_waiting_, release_, wait_for_lock_, admit_, check_;
  void* handle_;
  int32_t (*run_)(void* handle, void* const* addresses);
  int32_t (*resize_)(void* handle, const char* numbers, uint32_t count);
  Ref sizes_;
  // The last caller's, since Python's thread-local values are slow to read.
  Ref token_;
  uint64_t token_thread_ = 0;
};

}  // namespace comm_ops::python
