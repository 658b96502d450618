// What a process under `comm-ops run -- PROGRAM` has launched and found. It goes to the file
// $COMM_OPS_JOURNAL_DIR/PID at once, a line of JSON for each event, so a crash loses nothing.
// comm_ops/job/journal.py reads it.
#pragma once

#include <string>
#include <vector>

#include "core/findings.h"

namespace comm_ops::sim::journal {

// Each returns whether it was written. If not, nobody else will judge it.
bool note_launch();
bool note_findings(const std::vector<Finding>& findings, bool ends_launch);
// For a failure or warning that is no finding about a kernel. `text` is shown as it is.
bool note_message(Severity severity, const std::string& text);

}  // namespace comm_ops::sim::journal
