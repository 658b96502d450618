// What the simulator has to say about a kernel: folded, then as text or JSON.
#pragma once

#include <cstdarg>
#include <cstdint>
#include <map>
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
};

struct Finding {
  std::string rule;
  Severity severity;
  std::string message;
  std::vector<Place> places;  // the culprit first
  std::vector<std::string> cores = {};
  uint64_t count = 0;
  std::string kernel = {};
  uint64_t seed = 0;

  std::string headline() const;
  std::string text() const;
  std::string json() const;
};

class Findings {
 public:
  // Findings of one rule and severity, with the same lines in the same order, are one. If
  // `other_places_vary`, only the first line counts.
  void add(Finding finding, bool other_places_vary = false);
  std::vector<Finding>& all() { return findings_; }
  // The first of the most severe, or null.
  const Finding* worst() const;

 private:
  std::vector<Finding> findings_;
  std::map<std::string, size_t> by_lines_;
};

std::string format(const char* pattern, ...) __attribute__((format(printf, 1, 2)));
std::string format_list(const char* pattern, va_list arguments);
// "aiv 0-3, 7, aic 1" for names such as "aiv 0".
std::string list_cores(std::vector<std::string> cores);
std::string line_of(const Site& site);
const char* name_of(Pipe pipe);

}  // namespace comm_ops::sim
