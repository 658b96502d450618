"""The operators that CANN has built in, each with a kernel for CPU ranks."""
