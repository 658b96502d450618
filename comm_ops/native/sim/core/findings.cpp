#include "core/findings.h"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <set>

#include "core/code_lines.h"

namespace comm_ops::sim {
namespace {

const char* name_of(Severity severity) {
  static const char* const kNames[] = {"warning", "error", "fatal"};
  return kNames[static_cast<int>(severity)];
}

std::string quoted(const std::string& text) {
  std::string json = "\"";
  for (const unsigned char letter : text) {
    const bool special = letter < ' ' || letter == '"' || letter == '\\';
    json += special ? format("\\u%04x", letter) : std::string(1, letter);
  }
  return json + '"';
}

template <class Item, class Show>
std::string json_list(const std::vector<Item>& items, Show show) {
  std::string json;
  for (const Item& item : items) json += (json.empty() ? "" : ", ") + show(item);
  return "[" + json + "]";
}

std::string describe(const Place& place) {
  std::string text = place.line > 0 ? format("%s:%d: ", place.file.c_str(), place.line) : "";
  if (place.line == 0 && !place.file.empty()) text = place.file + ": ";
  text += format("rank %d, %s", place.rank, place.core.c_str());
  if (!place.pipe.empty()) text += ", pipe " + place.pipe;
  return text + ": " + place.action;
}

}  // namespace

std::string Finding::headline() const {
  return places.empty() ? message : message + " (" + describe(places.front()) + ")";
}

std::string Finding::text() const {
  std::string text = format("%s [%s] in kernel %s: %s", name_of(severity), rule.c_str(),
                            kernel.c_str(), message.c_str());
  for (const Place& place : places) text += "\n  " + describe(place);
  if (count > 1) text += format("\n  seen %lu times, on %s", count, list_cores(cores).c_str());
  return text;
}

std::string Finding::json() const {
  const auto place_json = [](const Place& place) {
    return format(R"({"rank": %d, "core": %s, "pipe": %s, "action": %s, "file": %s, "line": %d})",
                  place.rank, quoted(place.core).c_str(), quoted(place.pipe).c_str(),
                  quoted(place.action).c_str(), quoted(place.file).c_str(), place.line);
  };
  return format(R"({"rule": "%s", "severity": "%s", "message": %s, "kernel": %s, "seed": %lu, )"
                R"("count": %lu, "cores": %s, "places": %s, "text": %s, "cause": %s})",
                rule.c_str(), name_of(severity), quoted(message).c_str(), quoted(kernel).c_str(),
                seed, count, json_list(cores, quoted).c_str(),
                json_list(places, place_json).c_str(), quoted(text()).c_str(),
                cause ? cause->json().c_str() : "null");
}

void Findings::add(Finding finding, bool other_places_vary) {
  for (Place& place : finding.places) find_line(place);
  std::string key = finding.rule + name_of(finding.severity);
  for (const Place& place : finding.places) {
    key += ' ' + place.file + ':' + std::to_string(place.line);
    if (other_places_vary) break;
  }

  const std::string core = finding.places.empty() ? "" : finding.places.front().core;
  const auto [entry, is_new] = by_lines_.emplace(key, findings_.size());
  if (is_new) findings_.push_back(std::move(finding));
  Finding& kept = findings_[entry->second];
  if (!is_new && finding.window_need > kept.window_need) {
    finding.count = kept.count;
    finding.cores = std::move(kept.cores);
    kept = std::move(finding);
  }
  ++kept.count;
  if (!core.empty() && std::count(kept.cores.begin(), kept.cores.end(), core) == 0) {
    kept.cores.push_back(core);
  }
}

void Findings::drop_outdone_warnings() {
  const std::vector<Finding> all = findings_;
  const auto is_outdone = [&](const Finding& warning) {
    return warning.severity == Severity::kWarning &&
           std::any_of(all.begin(), all.end(), [&](const Finding& error) {
             return error.severity != Severity::kWarning && error.rule == warning.rule &&
                    error.places.front().has_line_of(warning.places.front());
           });
  };
  findings_.erase(std::remove_if(findings_.begin(), findings_.end(), is_outdone), findings_.end());
}

const Finding* Findings::worst() const {
  const auto found = std::max_element(findings_.begin(), findings_.end(),
                                      [](auto& a, auto& b) { return a.severity < b.severity; });
  return found == findings_.end() ? nullptr : &*found;
}

std::string format_list(const char* pattern, va_list arguments) {
  va_list again;
  va_copy(again, arguments);
  std::string text(std::vsnprintf(nullptr, 0, pattern, again), '\0');
  va_end(again);
  std::vsnprintf(text.data(), text.size() + 1, pattern, arguments);
  return text;
}

std::string format(const char* pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  std::string text = format_list(pattern, arguments);
  va_end(arguments);
  return text;
}

std::string name_of_core(bool is_cube, int block) {
  return block == kHostBlock ? "host" : format("%s %d", is_cube ? "aic" : "aiv", block);
}

std::string list_cores(std::vector<std::string> cores) {
  std::map<std::string, std::set<int>> by_kind;
  for (const std::string& core : cores) {
    char kind[4];
    int number;
    if (std::sscanf(core.c_str(), "%3s %d", kind, &number) == 2) {
      by_kind[kind].insert(number);
    } else {
      by_kind[core];
    }
  }
  std::string text;
  for (const auto& [kind, numbers] : by_kind) {
    text += (text.empty() ? "" : ", ") + kind;
    for (const int number : numbers) {
      if (numbers.count(number - 1) == 0) {
        text += format(number == *numbers.begin() ? " %d" : ", %d", number);
      } else if (numbers.count(number + 1) == 0) {
        text += format("-%d", number);
      }
    }
  }
  return text;
}

std::string line_of(const Site& site) {
  const char* slash = std::strrchr(site.file, '/');
  return format("%s:%d", slash ? slash + 1 : site.file, site.line);
}

const char* name_of(Pipe pipe) {
  static const char* const kNames[] = {"S", "V", "M", "MTE1", "MTE2", "MTE3", ""};
  return pipe == Pipe::kFix ? "FIX" : kNames[static_cast<int>(pipe)];
}

}  // namespace comm_ops::sim
