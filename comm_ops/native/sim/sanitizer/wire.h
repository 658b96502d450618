// Writes to windows as bytes, for the sanitizer of another rank. A name, or a row of a horizon, is
// sent once however many writes have it.
#pragma once

#include <map>
#include <set>
#include <string>

#include "core/packet.h"
#include "sanitizer/shadow.h"

namespace comm_ops::sim {

class WireWriter {
 public:
  explicit WireWriter(PacketWriter& packet) : packet_(packet) {}

  void put(const Horizon& horizon);
  // The range is in offsets from the start of the windows.
  void put(const Access& write, size_t begin, size_t end, bool is_of_this_launch);

 private:
  // Writes the number of `item`. True if it is new, so that its contents must follow.
  bool introduce(std::map<const void*, uint32_t>& known, const void* item);

  PacketWriter& packet_;
  std::map<const void*, uint32_t> names_;
  std::map<const void*, uint32_t> horizons_;
  std::map<const void*, uint32_t> rows_;
  // So that nothing new can take an address that the maps know.
  std::vector<Horizon> kept_;
};

class WireReader {
 public:
  struct Write {
    Access access;  // its launch is 0 if that was an earlier one, and its sequence is not set
    size_t begin;
    size_t end;
  };

  // `names` keeps the text that the accesses point to.
  WireReader(PacketReader& packet, std::set<std::string, std::less<>>& names, uint32_t launch)
      : packet_(packet), kept_names_(names), launch_(launch) {}

  Horizon get_horizon();
  Write get_write();

 private:
  const char* get_name();

  PacketReader& packet_;
  std::set<std::string, std::less<>>& kept_names_;
  const uint32_t launch_;
  std::vector<const char*> names_;
  std::vector<Horizon> horizons_;
  Horizon::Rows rows_;
};

}  // namespace comm_ops::sim
