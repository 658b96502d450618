// The host's side of `kernel<<<blocks, nullptr, stream>>>(arguments)`. The build turns that into
// `(Configuration(blocks, nullptr, stream), kernel(arguments))`, and on the host it replaces the
// kernel's body by a call of Stub::launch. So C++ itself picks the overload and converts the
// arguments.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <typeinfo>
#include <utility>

#pragma GCC visibility push(default)
namespace comm_ops::direct {

using Code = void (*)();

// The build generates these two for each source that defines kernels.
struct DeviceKernel {
  const char* tag;  // the name of a type that is local to the kernel's stub
  const char* task_type;
  Code on_vector;  // null where the task type has no such core
  Code on_cube;
};

struct DeviceUnit {
  const DeviceKernel* kernels;
  size_t kernel_count;
  const char* soc;
  uint32_t vector_cores;
  bool auto_sync;
  bool keeps_ub_distances;
  void (*start_block)();  // may be null
};

// Runs before the static initialisers of a program or library.
void start_simulation(const char* soc, uint32_t vector_cores);

// On the host, this is the body of a function that is only for the cores.
[[noreturn]] void refuse_call_from_host(const char* function);

// It applies to this thread's next launch.
class Configuration {
 public:
  // Older sources have a null pointer in the second place, and newer ones a size.
  struct DynamicUb {
    DynamicUb(const void*) : bytes(0) {}
    template <class Number, std::enable_if_t<std::is_integral_v<Number>, int> = 0>
    DynamicUb(Number bytes) : bytes(bytes) {}
    uint64_t bytes;
  };

  explicit Configuration(int64_t blocks, DynamicUb dynamic_ub = nullptr, void* stream = nullptr,
                         const char* file = __builtin_FILE(), int line = __builtin_LINE());
  Configuration(const Configuration&) = delete;
  ~Configuration();

  const int64_t blocks;
  const DynamicUb dynamic_ub;
  void* const stream;
  const char* const file;
  const int line;

 private:
  const Configuration* const outer_;
};

struct Argument {
  const void* value;
  size_t bytes;
  bool is_pointer;
};

struct KernelCall {
  const DeviceUnit& unit;
  const char* tag;
  const char* name;
  // With commas between them. One that stands for a pack ends in "...", and the system's
  // workspace starts with "@".
  const char* parameter_names;
  void (*call)(Code kernel, void* const* values);
};

void launch(const KernelCall& kernel, const Argument* arguments, size_t count);

#pragma GCC visibility pop

template <class... Parameters>
struct Stub {
  static void launch(const DeviceUnit& unit, const std::type_info& tag, const char* name,
                     const char* parameter_names,
                     const std::remove_reference_t<Parameters>&... values) {
    static_assert((std::is_trivially_destructible_v<std::remove_reference_t<Parameters>> && ...),
                  "a kernel's arguments are copied to the device byte by byte, so they cannot own "
                  "memory as std::vector does: pass an address from aclrtMalloc");
    const Argument arguments[sizeof...(values) + 1] = {{(const void*)__builtin_addressof(values),
                                                        sizeof values,
                                                        std::is_pointer_v<Parameters>}...};
    direct::launch({unit, tag.name(), name, parameter_names, call}, arguments, sizeof...(values));
  }

 private:
  template <size_t... kIndices>
  static void call_with(Code kernel, [[maybe_unused]] void* const* values,
                        std::index_sequence<kIndices...>) {
    reinterpret_cast<void (*)(Parameters...)>(kernel)(static_cast<Parameters&&>(
        *static_cast<std::remove_reference_t<Parameters>*>(values[kIndices]))...);
  }
  static void call(Code kernel, void* const* values) {
    call_with(kernel, values, std::index_sequence_for<Parameters...>());
  }
};

}  // namespace comm_ops::direct
