// The part of CPython's stable ABI, as of 3.10, that the extension uses. Python.h would need a
// system package. No object's layout is assumed.
#pragma once

#include <sys/types.h>

#include <utility>

extern "C" {

struct PyObject;
struct PyThreadState;

using PyFastFunction = PyObject* (*)(PyObject* self, PyObject* const* arguments, ssize_t count);
struct PyMethodDef {
  const char* name;
  PyFastFunction function;
  int flags;
  const char* doc;
};
constexpr int kFastCall = 0x80;

extern PyObject _Py_NoneStruct, _Py_TrueStruct;
extern PyObject PyBool_Type, PyFloat_Type, PyList_Type, PyLong_Type, PyTuple_Type, PyUnicode_Type;
extern PyObject* PyExc_TypeError;

void Py_IncRef(PyObject*);
void Py_DecRef(PyObject*);
char* PyBytes_AsString(PyObject*);
PyObject* PyBytes_FromStringAndSize(const char*, ssize_t);
ssize_t PyBytes_Size(PyObject*);
void* PyCapsule_GetPointer(PyObject*, const char* name);
PyObject* PyCapsule_New(void*, const char* name, void (*destructor)(PyObject*));
PyObject* PyDict_GetItem(PyObject*, PyObject* key);
int PyDict_Next(PyObject*, ssize_t* position, PyObject** key, PyObject** value);
void PyErr_Clear();
void PyErr_Fetch(PyObject** type, PyObject** value, PyObject** traceback);
PyObject* PyErr_Occurred();
void PyErr_Restore(PyObject* type, PyObject* value, PyObject* traceback);
void PyErr_SetString(PyObject* type, const char* text);
void PyEval_RestoreThread(PyThreadState*);
PyThreadState* PyEval_SaveThread();
double PyFloat_AsDouble(PyObject*);
PyObject* PyList_AsTuple(PyObject*);
long long PyLong_AsLongLong(PyObject*);
void* PyLong_AsVoidPtr(PyObject*);
PyObject* PyLong_FromLongLong(long long);
PyObject* PyLong_FromVoidPtr(void*);
int PyModule_AddFunctions(PyObject*, PyMethodDef*);
PyObject* PyModule_New(const char* name);
PyObject* PyObject_Call(PyObject*, PyObject* arguments, PyObject* keywords);
PyObject* PyObject_CallFunctionObjArgs(PyObject*, ...);
PyObject* PyObject_CallNoArgs(PyObject*);
PyObject* PyObject_GetAttr(PyObject*, PyObject* name);
PyObject* PyObject_GetAttrString(PyObject*, const char* name);
PyObject* PyObject_Type(PyObject*);
int PySequence_Contains(PyObject*, PyObject* item);
PyObject* PyTuple_GetItem(PyObject*, ssize_t);
PyObject* PyTuple_New(ssize_t);
int PyTuple_SetItem(PyObject*, ssize_t, PyObject* stolen);
ssize_t PyTuple_Size(PyObject*);
int PyType_IsSubtype(PyObject*, PyObject* base);
const char* PyUnicode_AsUTF8AndSize(PyObject*, ssize_t* size);
PyObject* PyUnicode_InternFromString(const char*);
}

namespace comm_ops::python {

inline PyObject* const kNone = &_Py_NoneStruct;
inline PyObject* const kTrue = &_Py_TrueStruct;

// Owns a reference. An empty one is what a failed call of Python gave.
class Ref {
 public:
  Ref() = default;
  explicit Ref(PyObject* owned) : object_(owned) {}
  Ref(Ref&& other) : object_(other.release()) {}
  Ref& operator=(Ref other) {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_ != nullptr) Py_DecRef(object_);
  }

  operator PyObject*() const { return object_; }
  PyObject* release() { return std::exchange(object_, nullptr); }

 private:
  PyObject* object_ = nullptr;
};

inline Ref shared(PyObject* borrowed) {
  Py_IncRef(borrowed);
  return Ref(borrowed);
}

// The object keeps its type alive.
inline PyObject* type_of(PyObject* object) { return Ref(PyObject_Type(object)); }

template <typename... Objects>
Ref call(PyObject* function, const Objects&... arguments) {
  return Ref(PyObject_CallFunctionObjArgs(function, static_cast<PyObject*>(arguments)..., nullptr));
}

inline Ref call(PyObject* function) { return Ref(PyObject_CallNoArgs(function)); }

inline Ref tuple_of(PyObject* const* items, size_t count) {
  Ref tuple(PyTuple_New(count));
  for (size_t index = 0; tuple && index < count; ++index) {
    PyTuple_SetItem(tuple, index, shared(items[index]).release());
  }
  return tuple;
}

// Empty, with no error, for what is neither a tuple nor a list.
inline Ref as_tuple(PyObject* sequence) {
  PyObject* const type = type_of(sequence);
  if (type == &PyList_Type) return Ref(PyList_AsTuple(sequence));
  return PyType_IsSubtype(type, &PyTuple_Type) ? shared(sequence) : Ref();
}

// Reads the fields of a description from Python. After a failure it gives empty values.
class Fields {
 public:
  explicit Fields(PyObject* source) : source_(source) {}

  Ref object(const char* name) const {
    return Ref(PyErr_Occurred() ? nullptr : PyObject_GetAttrString(source_, name));
  }
  // Empty for None.
  Ref optional(const char* name) const {
    Ref value = object(name);
    return value == kNone ? Ref() : std::move(value);
  }
  bool flag(const char* name) const { return object(name) == kTrue; }
  size_t number(const char* name) const {
    const Ref value = object(name);
    return value ? reinterpret_cast<size_t>(PyLong_AsVoidPtr(value)) : 0;
  }
  template <typename Pointer>
  void address(const char* name, Pointer& pointer) const {
    pointer = reinterpret_cast<Pointer>(number(name));
  }

 private:
  PyObject* source_;
};

}  // namespace comm_ops::python
