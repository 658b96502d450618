"""A rank's task: each stray access of one kernel, and of some Python functions, in one job."""

import ctypes
import dataclasses
import json
import os
from pathlib import Path

from comm_ops.cases.case import Case
from comm_ops.declaration import find_operator
from comm_ops.harness.session import Session
from comm_ops.harness.subject import Subject, find_kernel, load_subject
from comm_ops.records import to_json

OPERATOR = "straying_add"
PROJECT = Path(__file__).parent / "project"


def case_for(stray, dtype):
    case = Case(op=OPERATOR, level="l1", shape=(5, 19), dtype=dtype, data="exact")
    if stray == "puts_back":
        return dataclasses.replace(case, layout="offset")
    later = ("none", "in_one_call", "takes_max", "puts_back_before", "skips_nan_past_an_input")
    return dataclasses.replace(case, sequence="in_a_row") if stray in later else case


def python_functions():
    import torch

    def past(make, distance):
        def function(a, b, *, group):
            c = make(a).copy_(a + b)
            ctypes.memset(c.data_ptr() + c.nbytes + distance, 0, 1)
            return c

        return function

    def past_a_temporary(a, b, *, group):
        past(torch.empty_like, 0)(a, b, group=group)
        return torch.add(a, b, out=torch.empty_like(a))

    def resizes(a, b, *, group):
        grown, cut = torch.empty(1, dtype=a.dtype), torch.zeros(3, dtype=a.dtype)
        torch.add(a, b, out=grown)
        cut.resize_(a.shape).zero_()
        leaf = torch.ones(3, requires_grad=True)
        leaf.clone().sum().backward()
        turned = torch.zeros_like(a.t())
        assert turned.stride() == a.t().stride() and not turned.storage_offset()
        return grown + cut + turned.t() * leaf.grad[0].to(a.dtype)

    def leaves_out_an_element(a, b, *, group):
        c = torch.empty_like(a)
        c.view(-1)[1:] = (a + b).view(-1)[1:]
        return c

    return {
        "empty": past(torch.empty_like, 0),
        "zeros": past(lambda a: a.new_zeros(a.shape), 0),
        "clone": past(torch.clone, 0),
        "far": past(torch.empty_like, 100_000),
        "temporary": past_a_temporary,
        "resizes": resizes,
        "unwritten": leaves_out_an_element,
    }


def run_strays(options, group, progress):
    operator, outcomes = find_operator(OPERATOR, PROJECT), {}

    def run(name, stray, subject, options):
        for dtype in operator.dtypes:
            session = Session(operator, subject, options, group, progress)
            outcomes[f"{name} {stray} {dtype}"] = to_json(session.run(case_for(stray, dtype)))

    for impl in options.extra["impls"]:
        settled = dataclasses.replace(options, impl=impl)
        with progress.unhurried("building"):
            provider = find_kernel(operator, settled, options.device)
        subject = load_subject(operator, provider, settled, group, progress)
        for stray in options.extra["strays"]:
            os.environ["STRAY"] = stray
            run(impl, stray, subject, settled)
        os.environ["STRAY"] = "fills_the_padding"
        run("strict", "fills_the_padding", subject, dataclasses.replace(settled, strict=True))
    if "torch" in options.extra["impls"]:
        from comm_ops.harness.torch_caller import TorchCaller

        settled = dataclasses.replace(options, impl="file.py:function")
        for name, function in python_functions().items():
            run("python", name, Subject(TorchCaller(function, "cpu")), settled)
    Path(options.extra["outcomes"]).write_text(json.dumps(outcomes))
