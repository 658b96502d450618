#include "sanitizer/races.h"

namespace comm_ops::sim {

Place place_of(const Access& access) {
  static const char* const kVerbs[] = {" reads", " writes", " updates atomically"};
  const bool is_cube = access.moment.agent % kAgentsPerRank < kFirstVectorAgent;
  const bool server = access.by_server();
  return {access.rank(),
          server ? "Hccl server" : format("%s %d", is_cube ? "aic" : "aiv", access.block),
          server ? "" : name_of(access.pipe),
          access.call.api + std::string(kVerbs[static_cast<int>(access.kind)]),
          access.call.site.file,
          access.call.site.line};
}

std::string subject_of(const Region* region) {
  return region ? region->subject() : kCoreMemorySubject;
}

Finding describe_race(const Access& earlier, const Access& later, const std::string& memory,
                      const Region* region, int rank) {
  if (earlier.is_after_free) {
    return {
        "use-after-free",
        Severity::kError,
        format("%s reads a tensor that was given back, and its next owner may overwrite %s first",
               earlier.call.api, memory.c_str()),
        {place_of(earlier), place_of(later)},
        {subject_of(region)}};
  }
  const bool later_leads = later.rank() == rank && (!later.by_server() || earlier.rank() != rank);
  const Access& first = later_leads ? later : earlier;
  const Access& second = later_leads ? earlier : later;
  const auto finding = [&](const char* rule, const std::string& message) {
    const char* doubt =
        earlier.stands_for_many ? " (it was read too often to keep which bytes each read had)" : "";
    return Finding{rule,
                   Severity::kError,
                   message + doubt,
                   {place_of(first), place_of(second)},
                   {subject_of(region)}};
  };

  if (second.by_server() && first.rank() == second.rank()) {
    if (!first.writes()) {
      return finding("read-before-wait",
                     format("%s are read while %s may still be receiving them: Wait for that turn "
                            "first, on this core or before a barrier",
                            memory.c_str(), second.call.api));
    }
    return finding(
        "write-in-flight",
        format("%s are written while %s may be %s them: finish the write on every core "
               "before the Commit, or start it after the Wait",
               memory.c_str(), second.call.api, second.writes() ? "receiving" : "sending"));
  }
  const char* hazard = !earlier.writes() ? "write after read"
                       : later.writes()  ? "write after write"
                                         : "read after write";
  if (first.rank() != second.rank()) {
    return finding("race-between-ranks",
                   format("%s on %s: nothing orders ranks %d and %d%s", hazard, memory.c_str(),
                          first.rank(), second.rank(),
                          first.launch == second.launch ? "" : ", which may be a launch apart"));
  }
  if (first.moment.agent != second.moment.agent) {
    return finding("race-between-cores", format("%s on %s: no barrier or flag orders the two cores",
                                                hazard, memory.c_str()));
  }
  const char* from = name_of(earlier.pipe);
  const std::string remedy = earlier.pipe == later.pipe
                                 ? format("PipeBarrier<PIPE_%s>", from)
                                 : format("queue or %s_%s flag", from, name_of(later.pipe));
  return finding("race-between-pipes",
                 format("%s on %s: no %s orders the two", hazard, memory.c_str(), remedy.c_str()));
}

}  // namespace comm_ops::sim
