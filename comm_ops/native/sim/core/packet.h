// Bytes on their way to the other ranks, which run the same build and so need no versioning.
#pragma once

#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

namespace comm_ops::sim {

class PacketWriter {
 public:
  template <class T>
  void put(const T& value) {
    static_assert(std::is_trivially_copyable_v<T>);
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  void put_bytes(const void* data, size_t size) {
    put(size);
    bytes.append(static_cast<const char*>(data), size);
  }
  void put_text(std::string_view text) { put_bytes(text.data(), text.size()); }

  std::string bytes;
};

class PacketReader {
 public:
  explicit PacketReader(std::string_view bytes) : rest_(bytes) {}

  bool empty() const { return rest_.empty(); }
  template <class T>
  T get() {
    T value;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }
  std::string_view get_bytes() { return take(get<size_t>()); }

 private:
  std::string_view take(size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  std::string_view rest_;
};

}  // namespace comm_ops::sim
