// What CANN's compiler takes and g++ does not. A program that prints each check that fails.
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <type_traits>

#define CHECK(condition) (void)((condition) || std::printf("line %d\n", __LINE__))
#ifndef EVERYWHERE
#define EVERYWHERE inline[host, aicore]
#define ON_A_CORE [aicore]
#endif

// clang-format off
namespace kinds { constexpr int32_t kCube = 1, kVector = 2; }
template <class T> struct Box { T value; };
enum class Event { kA, kB };

EVERYWHERE int twice(int x) { return 2 * x; }
ON_A_CORE inline int thrice(int x) { return 3 * x; }
template <class T> ON_A_CORE ::std::size_t size_of() { return sizeof(T); }

template <class Block>
class Kernel {
 public:
  struct Params { int n; };
  ON_A_CORE Kernel() {}
  ON_A_CORE ~Kernel() {}

  template <int32_t CORE = kinds::kVector>
  EVERYWHERE int operator()(Params const& params);
  template <>
  EVERYWHERE int operator()<kinds::kCube>(Params const& params) { return params.n + own_; }
  template <>
  EVERYWHERE int operator()<kinds::kVector>(const Params& given) {
    const int CORE = 20;
    return given.n + CORE;
  }

  template <class T, Event E = Event::kA> static int pick(T, int more = 100) { return more; }
  template <> int pick<float, Event::kB>(float, int more) { return more + 1; }
  template <> int pick<Box<Box<int>>>(Box<Box<int>>, int more) { return more + 2; }
  template <> int pick(char, int more) { return more + 3; }

  template <class T> int take(const Box<T>&) { return 0; }
  template <class T> int take(T*) { return 1; }
  template <class T> int take(T*) const { return 2; }
  template <> int take(const Box<unsigned int>& box) { return 3; }
  template <> int take<int>(int* pointer) { return 4; }
  template <> int take<int>(int*) const { return 5; }

  template <bool B> int only_one_compiles() { return 0; }
  template <> int only_one_compiles<(2 > 1)>() { return Block::missing; }

  template <bool DYNAMIC, class = void> struct Sizes;
  template <> struct Sizes<false> { static constexpr int kValue = 1; };
  template <> struct Sizes<true> final : public Params {
    Sizes() : Params{2} {}
    Sizes copy() const { return *this; }
  };

  template <class T> struct Layout { using type = typename T::Layout; };
  template <class T> struct Layout<T*> { using type = char; };
  template <> struct Layout<void> { using type = void; };
  template <> struct Layout<int*> { using type = int; };
  template <> struct Layout<long*> { using type = long; };
  using Chosen = typename Layout<Block>::type;

  template <bool A, bool B> struct Pair { enum { value = 0 }; };
  template <> struct Pair<true, false> { enum { value = 1 }; };
  template <> struct Pair<false, true> { enum { value = 2 }; };

 private:
  int own_ = 10;
};

struct Plain {
  template <int N> int number() const;
  template <> int number<1>() const { return -1; }
  struct Inner {
    template <unsigned long> struct Is { static constexpr bool kZero = false; };
    template <> struct Is<0> { static constexpr bool kZero = true; };
  };
};
template <int N> int Plain::number() const { return N; }

namespace outside {
template <int N> int number() { return N; }
template <> int number<1>() { return 7; }
}

template <class T, T... N> struct List {};
template <class L> struct Sum { static constexpr int kValue = -1; };
template <class T, std::size_t... N> struct Sum<List<T, N...>> {
  static constexpr int kValue = (N + ...);
};

template <int RANK> class Point {
 public:
  constexpr EVERYWHERE explicit Point(int value) : kept{7} {
    for (int i = 0; i < RANK; ++i) at[i] = value;
    first = last = value + preset;
  }
  constexpr Point() : Point(1) { last = 0; }
  constexpr int total() const { return at[0] + at[RANK - 1] + first + last + kept; }

 private:
  static const int kRank = RANK;
  using Number = int;
  Number at[RANK];
  int first, preset = 10, last;
  int kept;
};

namespace AscendC {
struct Tensor {};
template <class T> int Width(Tensor) { return sizeof(T); }
}
// clang-format on

struct Late {
  int get() const { return value; }
  int value;
};
struct Scale {
  constexpr Scale(const int& factor) : factor{factor} {}
  constexpr Scale(const Scale& other) : factor{other.factor} {}
  constexpr Scale(const Late& late) : factor(late.get()) {}
  constexpr int of(const Late& late) const { return factor * late.get(); }
  constexpr auto operator()(const int& number) const { return (factor * number); }
  int factor;
};

int main() {
  CHECK(twice(2) == 4 && thrice(2) == 6 && size_of<int16_t>() == 2);

  using K = Kernel<void>;
  K kernel;
  CHECK(kernel({1}) == 21);
  CHECK(kernel.operator()<kinds::kCube>({1}) == 11);

  CHECK(K::pick(1.0f) == 100);
  CHECK((K::pick<float, Event::kB>(1.0f) == 101));
  CHECK((K::pick<double, Event::kB>(1.0f) == 100));
  CHECK(K::pick(Box<Box<int>>{}, 0) == 2);
  CHECK(K::pick('a') == 103 && K::pick<char>(1) == 103 && K::pick<int>('a') == 100);

  int host = 1, aicore = 0, numbers[] = {5, 6};
  const K& constant = kernel;
  CHECK(kernel.take(Box<int>{}) == 0 && kernel.take(Box<unsigned>{}) == 3);
  CHECK(kernel.take("") == 1 && constant.take("") == 2);
  CHECK(kernel.take(numbers) == 4 && constant.take(numbers) == 5);
  CHECK(kernel.only_one_compiles<false>() == 0);

  CHECK(K::Sizes<false>::kValue == 1 && K::Sizes<true>().copy().n == 2);
  static_assert(std::is_void_v<K::Chosen>);
  static_assert(std::is_same_v<Kernel<int*>::Chosen, int>);
  static_assert(std::is_same_v<Kernel<long*>::Chosen, long>);
  static_assert(std::is_same_v<Kernel<float*>::Chosen, char>);
  CHECK((K::Pair<true, true>().value == 0 && K::Pair<true, false>().value == 1));
  CHECK((K::Pair<false, true>().value == 2));

  CHECK(Plain().number<1>() == -1 && Plain().number<2>() == 2);
  CHECK(Plain::Inner::Is<0>::kZero && !Plain::Inner::Is<1>::kZero);
  CHECK(outside::number<1>() == 7);

  static_assert(Sum<List<int, 1, 2>>::kValue == 3 && Sum<int>::kValue == -1);
  static_assert(Point<2>(3).total() == 39 && Point<2>().total() == 20);

  static_assert(Scale(3)(4) == 12);
  CHECK(Scale(Late{5}).of({6}) == 30);

  CHECK(Width<double>(AscendC::Tensor()) == 8);

  // These only look like the qualifiers.
  CHECK(numbers[host] == 6 && (numbers[aicore] and numbers[host]));
  CHECK(([host, aicore] { return host + aicore; }() == 1));
  CHECK(std::strlen("inline [aicore] void") == 20);
  std::printf("done at line %d\n", __builtin_LINE());
}
