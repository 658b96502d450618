// What the simulator has to say about a kernel: folded, then as text or JSON.
#pragma once

#include <cstdarg>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "sim/hooks.h"

namespace comm_ops::sim {

enum class Severity { kWarning, kError, kFatal };

struct Place {
  int rank;
  std::string core;
  std::string pipe;
  std::string action;
  std::string file;
  int line;

  bool has_line_of(const Place& other) const { return line == other.line && file == other.file; }
};

// What a finding may be about, besides an argument by its name and a queue.
constexpr char kWindowsSubject[] = "<windows>";
constexpr char kCoreMemorySubject[] = "<a core's memory>";
constexpr char kLostStoreSubject[] = "<a store that was dropped>";

struct Finding {
  std::string rule;
  Severity severity;
  std::string message;
  std::vector<Place> places;  // the culprit first
  // These four tell whether one finding can explain another.
  std::vector<std::string> subjects = {};
  uint64_t window_need = 0;    // the size of window with which this access would be in bounds
  bool steers = false;         // the scalar unit got a meaningless value, and may go anywhere
  bool is_standstill = false;  // no core on any rank could go on
  std::shared_ptr<const Finding> cause = {};
  std::vector<std::string> cores = {};
  uint64_t count = 0;
  std::string kernel = {};
  uint64_t seed = 0;

  // The cause that has none, or else this one.
  const Finding& origin() const { return cause ? cause->origin() : *this; }
  std::string headline() const;
  std::string text() const;
  std::string json() const;
};

class Findings {
 public:
  // Findings of one rule and severity, with the same lines in the same order, are one. If
  // `other_places_vary`, only the first line counts.
  void add(Finding finding, bool other_places_vary = false);
  // Leaves out each warning whose line has an error of the same rule. Add nothing afterwards.
  void drop_outdone_warnings();
  std::vector<Finding>& all() { return findings_; }
  // The first of the most severe, or null.
  const Finding* worst() const;

 private:
  std::vector<Finding> findings_;
  std::map<std::string, size_t> by_lines_;
};

std::string format(const char* pattern, ...) __attribute__((format(printf, 1, 2)));
std::string format_list(const char* pattern, va_list arguments);
// A host call of shmem runs on a core with this block.
constexpr int kHostBlock = -1;
std::string name_of_core(bool is_cube, int block);
// "aiv 0-3, 7, aic 1" for names such as "aiv 0".
std::string list_cores(std::vector<std::string> cores);
std::string line_of(const Site& site);
const char* name_of(Pipe pipe);

}  // namespace comm_ops::sim
