// Owners of the operating system's resources, and its clock.
#pragma once

#include <cstdint>
#include <utility>

namespace comm_ops {

constexpr uint64_t kMebibyte = uint64_t{1} << 20;
// Also a multiple of every ordinary page size.
constexpr uint64_t kHugePageBytes = 2 * kMebibyte;

constexpr uint64_t round_up(uint64_t value, uint64_t unit) {
  return (value + unit - 1) / unit * unit;
}

double monotonic_seconds();
uint64_t random_word();
uint64_t physical_memory_bytes();

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int number() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

// Memory with no name in any file system. It is sparse, and goes with its last user.
Descriptor make_memory_file(const char* label, uint64_t bytes);
void resize_file(const Descriptor& file, uint64_t bytes);

class Mapping {
 public:
  enum class Access { kRead, kReadWrite };

  Mapping() = default;
  Mapping(const Descriptor& file, uint64_t offset, uint64_t bytes, Access access);
  Mapping(Mapping&& other) noexcept { *this = std::move(other); }
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(start_, other.start_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Mapping();

  char* start() const { return start_; }
  uint64_t bytes() const { return bytes_; }

 private:
  char* start_ = nullptr;
  uint64_t bytes_ = 0;
};

}  // namespace comm_ops
