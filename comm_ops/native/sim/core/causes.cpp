#include "core/causes.h"

#include <algorithm>

#include "core/job.h"
#include "core/packet.h"

namespace comm_ops::sim {
namespace {

// A finding of any rank.
struct Suspect {
  int rank;
  Finding finding;
  const Suspect* cause = nullptr;

  bool is(std::initializer_list<std::string_view> rules) const {
    return std::count(rules.begin(), rules.end(), finding.rule) != 0;
  }
  bool concerns(const std::string& subject) const {
    return std::count(finding.subjects.begin(), finding.subjects.end(), subject) != 0;
  }
  bool stops() const { return finding.severity == Severity::kFatal; }
  // When no core can go on, each rank says so in its own way.
  bool is_standstill() const { return finding.is_standstill; }
};

void put_finding(PacketWriter& packet, const Finding& finding) {
  packet.put_text(finding.rule);
  packet.put(finding.severity);
  packet.put_text(finding.message);
  packet.put(finding.window_need);
  packet.put(finding.steers);
  packet.put(finding.is_standstill);
  packet.put(finding.count);
  for (const auto* texts : {&finding.cores, &finding.subjects}) {
    packet.put(texts->size());
    for (const std::string& text : *texts) packet.put_text(text);
  }
  packet.put(finding.places.size());
  for (const Place& place : finding.places) {
    packet.put(place.rank);
    packet.put(place.line);
    for (const auto* text : {&place.core, &place.pipe, &place.action, &place.file}) {
      packet.put_text(*text);
    }
  }
  packet.put_text(finding.kernel);
  packet.put(finding.seed);
}

Finding get_finding(PacketReader& packet) {
  Finding finding = {
      std::string(packet.get_bytes()), packet.get<Severity>(), std::string(packet.get_bytes()), {}};
  finding.window_need = packet.get<uint64_t>();
  finding.steers = packet.get<bool>();
  finding.is_standstill = packet.get<bool>();
  finding.count = packet.get<uint64_t>();
  for (auto* texts : {&finding.cores, &finding.subjects}) {
    texts->resize(packet.get<size_t>());
    for (std::string& text : *texts) text = packet.get_bytes();
  }
  finding.places.resize(packet.get<size_t>());
  for (Place& place : finding.places) {
    place.rank = packet.get<int>();
    place.line = packet.get<int>();
    for (auto* text : {&place.core, &place.pipe, &place.action, &place.file}) {
      *text = packet.get_bytes();
    }
  }
  finding.kernel = packet.get_bytes();
  finding.seed = packet.get<uint64_t>();
  return finding;
}

// A warning changes nothing, so it explains nothing.
bool is_suspect(const Finding& finding) { return finding.severity != Severity::kWarning; }

std::vector<Suspect> suspects_of_all_ranks(const std::vector<Finding>& findings, Job& job) {
  PacketWriter mine;
  for (const Finding& finding : findings) {
    if (is_suspect(finding)) put_finding(mine, finding);
  }
  const std::vector<size_t> sizes = job.gather(mine.bytes.size());
  const size_t longest = *std::max_element(sizes.begin(), sizes.end());
  if (longest == 0) return {};
  mine.bytes.resize(longest);
  const std::string all = job.gather(mine.bytes.data(), longest);
  std::vector<Suspect> suspects;
  for (int rank = 0; rank < job.size(); ++rank) {
    PacketReader packet(std::string_view(all).substr(rank * longest, sizes[rank]));
    while (!packet.empty()) suspects.push_back({rank, get_finding(packet)});
  }
  return suspects;
}

bool has_line(const Finding& finding, const Place& wanted) {
  return std::any_of(finding.places.begin(), finding.places.end(),
                     [&](const Place& place) { return place.has_line_of(wanted); });
}

// Windows are the only memory that ranks share.
bool share_a_subject(const Suspect& a, const Suspect& b) {
  const std::vector<std::string>& subjects = a.finding.subjects;
  return std::any_of(subjects.begin(), subjects.end(), [&](const std::string& subject) {
    return b.concerns(subject) && (a.rank == b.rank || subject == kWindowsSubject);
  });
}

bool is_unordered_access(const Suspect& suspect) {
  return suspect.is({"race-between-pipes", "race-between-cores", "race-between-ranks",
                     "read-before-wait", "write-in-flight", "sent-early", "stale-flag"});
}

// For an access that went where it must not.
bool stray_explains(const Suspect& stray, const Suspect& effect) {
  const Place& line = stray.finding.places.front();
  const bool is_dropped = stray.is({"out-of-bounds"}) && !stray.concerns(kCoreMemorySubject);
  if (effect.is({"uninitialized"})) {
    const bool got_garbage = effect.finding.places.front().has_line_of(line);
    const bool left_unwritten =
        is_dropped && stray.concerns(kLostStoreSubject) && share_a_subject(effect, stray);
    return (got_garbage && stray.rank == effect.rank) || left_unwritten;
  }
  if (!share_a_subject(stray, effect)) return false;
  if (effect.is_standstill()) return is_dropped;
  if (!is_unordered_access(effect) && !effect.is({"stale-cache", "shared-cache-line", "overlap"})) {
    return false;
  }
  // Without the signals that went astray, nothing orders the ranks.
  const bool lacks_signal = is_dropped && stray.concerns(kWindowsSubject) &&
                            effect.is({"race-between-ranks", "stale-flag"});
  return lacks_signal || has_line(effect.finding, line);
}

// No chain of these leads back to its start.
bool explains(const Suspect& cause, const Suspect& effect) {
  if (cause.finding.places.empty() || effect.finding.places.empty()) return false;
  if (cause.is({"out-of-bounds", "ub-overflow", "input-written", "use-after-free"}) &&
      stray_explains(cause, effect)) {
    return true;
  }
  if (cause.rank != effect.rank) return false;
  const Place& line = effect.finding.places.front();
  if (effect.is({"crash", "hang"})) return cause.finding.steers;
  if (effect.is({"uninitialized"})) {
    return is_unordered_access(cause) &&
           std::any_of(cause.finding.places.begin(), cause.finding.places.end(), [&](auto& place) {
             return place.has_line_of(line) && place.action == line.action;
           });
  }
  if (effect.is({"hccl-count"}) && !effect.stops()) {
    return cause.is({"read-before-wait"}) && has_line(cause.finding, line);
  }
  if (effect.is({"unpaired-flag"}) && !effect.stops()) {
    return cause.is({"read-before-wait", "write-in-flight"}) && has_line(cause.finding, line);
  }
  if (effect.is({"leak"}) || (effect.is({"queue-misuse"}) && effect.stops())) {
    return cause.is({"queue-misuse"}) && !cause.stops() && share_a_subject(cause, effect);
  }
  return false;
}

// All accesses past the end of a window have one remedy, which the furthest of them tells.
void join_window_overruns(std::vector<Suspect>& suspects) {
  const auto furthest = std::max_element(suspects.begin(), suspects.end(), [](auto& a, auto& b) {
    return a.finding.window_need < b.finding.window_need;
  });
  for (Suspect& suspect : suspects) {
    if (suspect.finding.window_need != 0 && &suspect != &*furthest) suspect.cause = &*furthest;
  }
}

const Suspect* find_cause(const std::vector<Suspect>& suspects, const Suspect& effect) {
  const Suspect* found = nullptr;
  for (const Suspect& suspect : suspects) {
    if (!explains(suspect, effect)) continue;
    if (suspect.rank == effect.rank) return &suspect;
    if (found == nullptr) found = &suspect;
  }
  return found;
}

// Cores and ranks that wait for a stuck one are stuck for its reason.
void pass_on_stops(std::vector<Suspect>& suspects) {
  const auto is_unexplained_stop = [](const Suspect& suspect) {
    return suspect.stops() && !suspect.cause && !suspect.is_standstill() &&
           !suspect.is({"peer-failed"});
  };
  if (std::any_of(suspects.begin(), suspects.end(), is_unexplained_stop)) return;
  const auto explained = std::find_if(suspects.begin(), suspects.end(), [](auto& suspect) {
    return suspect.stops() && suspect.cause;
  });
  if (explained == suspects.end()) return;
  for (Suspect& suspect : suspects) {
    if (suspect.stops() && !suspect.cause) suspect.cause = explained->cause;
  }
}

std::shared_ptr<const Finding> with_its_causes(const Suspect* suspect) {
  if (suspect == nullptr) return nullptr;
  const auto finding = std::make_shared<Finding>(suspect->finding);
  finding->cause = with_its_causes(suspect->cause);
  return finding;
}

}  // namespace

void find_causes(std::vector<Finding>& findings, Job& job) {
  std::vector<Suspect> suspects = suspects_of_all_ranks(findings, job);
  join_window_overruns(suspects);
  for (Suspect& suspect : suspects) {
    if (suspect.cause == nullptr) suspect.cause = find_cause(suspects, suspect);
  }
  pass_on_stops(suspects);

  auto mine = std::find_if(suspects.begin(), suspects.end(),
                           [&](const Suspect& suspect) { return suspect.rank == job.rank(); });
  for (Finding& finding : findings) {
    if (is_suspect(finding)) finding.cause = with_its_causes(mine++->cause);
  }
}

}  // namespace comm_ops::sim
