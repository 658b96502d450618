// Runs a call that our runtime has prepared, in its group's turn and without the GIL.
// `RuntimeCall` in pytorch/launchers.py describes each field.
#pragma once

#include "host.h"

namespace comm_ops::python {

class RuntimeCall {
 public:
  explicit RuntimeCall(const Fields& fields)
      : connection_(fields.object("connection")),
        acquire_(fields.object("acquire")),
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
    end_turn();
    if (!admitted) return false;
    if (code == 0) return true;
    const Ref status(PyLong_FromLongLong(code));
    return status && call(check_, status);
  }

 private:
  // As Connection.turn does.
  bool take_turn() const {
    const Ref acquired = call(acquire_);
    if (!acquired || (acquired != kTrue && !call(wait_for_lock_))) return false;
    const Ref caller(PyObject_GetAttr(connection_, host->caller));
    if (!caller) return false;
    const Ref token(PyObject_GetAttr(host->this_thread, host->token));
    return token && (caller == token || call(admit_));
  }

  // Ctrl-C may have ended the wait for the lock, so the error of releasing it is dropped.
  void end_turn() const {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    call(release_);
    PyErr_Restore(type, value, traceback);
  }

  Ref connection_, acquire_, release_, wait_for_lock_, admit_, check_;
  void* handle_;
  int32_t (*run_)(void* handle, void* const* addresses);
  int32_t (*resize_)(void* handle, const char* numbers, uint32_t count);
  Ref sizes_;
};

}  // namespace comm_ops::python
