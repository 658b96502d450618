// Counts and lengths that CANN keeps in 8 or 16 bits. They are cut as on the chip, but remember
// what the kernel gave, so that the call that uses one can tell.
#pragma once

#include <type_traits>

#include "sim/hooks.h"

namespace comm_ops::sim {

// A call with a Field looks for its function here too. So this has nothing that could stand in for
// a kernel's own function, but for Ascend C's printf: C's must never get a Field.
namespace field_lookup {
template <class T>
struct Field;
}  // namespace field_lookup
using field_lookup::Field;

template <class From, class To>
using IfConverts = std::enable_if_t<std::is_convertible_v<From, To>, int>;

// A parameter that takes whatever a T would.
template <class T>
struct Narrow {
  constexpr Narrow() = default;
  template <class Number, IfConverts<Number, T> = 0>
  COMM_OPS_SIM_ANNOUNCED constexpr Narrow(Number number) {
    if constexpr (std::is_class_v<Number>) {
      given = kept = number;
    } else {
      given = static_cast<int64_t>(number);
      kept = static_cast<T>(given);
    }
  }
  template <class Other>
  COMM_OPS_SIM_ANNOUNCED constexpr Narrow(Field<Other> field) : Narrow(field.value) {}

  COMM_OPS_SIM_ANNOUNCED constexpr operator T() const { return kept; }

  int64_t given = 0;
  T kept = 0;
};

template <class Number, class T>
constexpr bool kIsSmaller =
    std::is_integral_v<Number> && sizeof(Number) <= sizeof(T) && !std::is_same_v<Number, T>;

// A member of a parameter structure. No int converts to it, so `c ? field : 0` is a number.
template <class T>
struct field_lookup::Field {
  constexpr Field() = default;
  COMM_OPS_SIM_ANNOUNCED explicit constexpr Field(const Narrow<T>& number)
      : given(number.given), value(number.kept), stored(number.kept) {}
  // `c ? field : byte` would cut the field to a byte. This makes it ambiguous, and so an error.
  template <class Small, std::enable_if_t<kIsSmaller<Small, T>, int> = 0>
  Field(Small) = delete;

  template <class Number, IfConverts<Number, T> = 0>
  COMM_OPS_SIM_ANNOUNCED constexpr Field& operator=(Number number) {
    const Narrow<T> narrowed = number;
    given = narrowed.given;
    stored = value = narrowed.kept;
    return *this;
  }

#define COMM_OPS_SIM_UPDATE(operation)                                             \
  template <class Number>                                                          \
  COMM_OPS_SIM_ANNOUNCED constexpr Field& operator operation## = (Number number) { \
    given = static_cast<int64_t>(meant() operation number);                        \
    stored = value = static_cast<T>(value operation number);                       \
    return *this;                                                                  \
  }
  // clang-format off
  COMM_OPS_SIM_UPDATE(+) COMM_OPS_SIM_UPDATE(-) COMM_OPS_SIM_UPDATE(*) COMM_OPS_SIM_UPDATE(/)
  COMM_OPS_SIM_UPDATE(%) COMM_OPS_SIM_UPDATE(&) COMM_OPS_SIM_UPDATE(|) COMM_OPS_SIM_UPDATE(^)
  COMM_OPS_SIM_UPDATE(<<) COMM_OPS_SIM_UPDATE(>>)
#undef COMM_OPS_SIM_UPDATE
  constexpr Field& operator++() { return *this += 1; }
  // clang-format on
  constexpr Field& operator--() { return *this -= 1; }
  constexpr T operator++(int) { return (++*this).value - 1; }
  constexpr T operator--(int) { return (--*this).value + 1; }

  COMM_OPS_SIM_ANNOUNCED constexpr operator T&() { return value; }
  COMM_OPS_SIM_ANNOUNCED constexpr operator const T&() const { return value; }
  constexpr T* operator&() { return &value; }
  constexpr const T* operator&() const { return &value; }

  // A store through a reference or a pointer changes only `value`.
  COMM_OPS_SIM_ANNOUNCED constexpr int64_t meant() const { return value == stored ? given : value; }

  int64_t given = 0;
  T value = 0;
  T stored = 0;
};

// No class can stand in for an integer everywhere, as in `std::min(field, n)`. The build compiles
// such a source again with this macro. So the library must take no structure that has these.
#ifdef COMM_OPS_SIM_PLAIN_FIELDS
using Field8 = uint8_t;
using Field16 = uint16_t;
#else
using Field8 = Field<uint8_t>;
using Field16 = Field<uint16_t>;
#endif
using Narrow8 = Narrow<uint8_t>;
using Narrow16 = Narrow<uint16_t>;

// Any of these, or an integer, as the library takes it.
struct Count {
  template <class T, std::enable_if_t<std::is_integral_v<T>, int> = 0>
  COMM_OPS_SIM_ANNOUNCED constexpr Count(T number)
      : given(number), kept(number), bits(8 * sizeof(T)) {}
  template <class T>
  COMM_OPS_SIM_ANNOUNCED constexpr Count(const Narrow<T>& number)
      : given(number.given), kept(number.kept), bits(8 * sizeof(T)) {}
  template <class T>
  COMM_OPS_SIM_ANNOUNCED constexpr Count(const Field<T>& field)
      : given(field.meant()), kept(field.value), bits(8 * sizeof(T)) {}

  constexpr operator size_t() const { return kept; }
  constexpr bool is_cut() const { return given != kept; }

  int64_t given;
  int64_t kept;
  int bits;
};

#pragma GCC visibility push(default)
// Returns what the chip gets. If that is not what was given, it is an error, or a warning if the
// number cannot matter to this call.
size_t checked(const Call& call, const char* name, const Count& count, bool matters = true);
#pragma GCC visibility pop

}  // namespace comm_ops::sim
