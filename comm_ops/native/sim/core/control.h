/* Process-wide switches of the simulator, in plain C so that ctypes can call them.
 * Each applies to launches that start afterwards, and must be the same on all ranks. */
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Chooses the order in which cores run. Default: $COMM_OPS_SCHEDULE_SEED, or 0. */
void comm_ops_sim_set_seed(uint64_t seed);

/* Default: on, unless $COMM_OPS_SANITIZE is 0. */
void comm_ops_sim_set_sanitize(int enabled);

/* How long a kernel may run without finishing a block, a wait or an Hccl turn before it is stopped
 * as hung; 0 is for ever. Default: the runtime's timeout. */
void comm_ops_sim_set_timeout(double seconds);

/* By default findings go to stderr and an error among them fails the stream. With `enabled` they
 * are kept for comm_ops_sim_take_findings instead, and only a fatal one fails the stream. */
void comm_ops_sim_collect_findings(int enabled);

/* The findings kept since the last call. The text is valid until this thread calls again.
 *
 * {"schema": 1, "findings": [{
 *    "rule": "race", "severity": "warning" | "error" | "fatal", "message": "...",
 *    "kernel": "abs", "seed": 0,
 *    "count": 96, "cores": ["aiv 0", ...],    how often and where it was seen
 *    "places": [{"rank": 0, "core": "aiv 3", "pipe": "MTE2", "action": "DataCopy reads",
 *                "file": "...", "line": 57}, ...],     the culprit first, then the other sides
 *    "text": "all of the above, for a terminal",
 *    "cause": null | {...}}]}     the finding, of any rank, from which this one follows
 *
 * A fatal finding (a crash, a deadlock, UB overflow) stopped the kernel, and is made with the
 * sanitizer off too. The rule "peer-failed" marks a rank that only stopped because another did. */
const char* comm_ops_sim_take_findings(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
