"""What the build reads from a kernel about its addresses in UB."""

import pytest

from comm_ops.build.sim_pointers import may_cast_offsets_to_pointers, relates_addresses


@pytest.mark.parametrize(
    ("code", "answer"),
    [
        ("*(__gm__ int*)x = 1;", False),
        ("auto* p = (__ubuf__ uint32_t*)a.GetPhyAddr();", False),
        (
            "__ubuf__ T* p = reinterpret_cast<__ubuf__ T *>(b_[i].Get<T>()[n + 1].GetPhyAddr(8));",
            False,
        ),
        ("void f(__ubuf__ float* p, __ubuf__ float *q) { g((__ubuf__ half*)get_imm(0)); }", False),
        ("*(__ubuf__ float*)196604;", True),
        ("auto* p = reinterpret_cast<__ubuf__ T*>(offset);", True),
        ("(__ubuf__ T*)(uint32_t)a.GetPhyAddr();", True),
        ("(__ubuf__ T*)uint32_t(a.GetPhyAddr());", True),
        ("(__ubuf__ T*)(a.GetPhyAddr() & 0xffff);", True),
        ("__ubuf__ uint8_t* start = 0;", True),
        ("using Pointer = __ubuf__ float*;", True),
    ],
)
def test_whether_a_small_pointer_may_be_an_offset(code, answer):
    assert may_cast_offsets_to_pointers(code) == answer


@pytest.mark.parametrize(
    ("code", "answer"),
    [
        ("n = b.GetPhyAddr() - a.GetPhyAddr();", True),
        ("n = (int64_t)(b[i].GetPhyAddr()) - static_cast<int64_t>(this->a.GetPhyAddr());", True),
        ("if (b.GetPhyAddr() == a.GetPhyAddr()) {}", True),
        ("uint64_t first = a.GetPhyAddr(); n = b.GetPhyAddr() - first;", True),
        ("auto *p = (__ubuf__ T*)a.GetPhyAddr(), *q = (__ubuf__ T*)b.GetPhyAddr(); q - p;", True),
        ("auto *p = (T*)a.GetPhyAddr(), *q = (T*)b.GetPhyAddr(); *q - *p; q[0] < p[0];", False),
        ("p = a.GetPhyAddr() - 32; q = b.GetPhyAddr(); if (q != nullptr) {}", False),
        ("n = b - a;", False),
    ],
)
def test_whether_addresses_are_related(code, answer):
    assert relates_addresses(code) == answer
