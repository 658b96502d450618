"""Which core gdb looks at, and running that core alone.

Cores are threads that pass one baton, so gdb's scheduler-locking would hang at the first wait.
Instead every thread runs, and breakpoints ignore the others for as long as one core is followed.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import gdb

from . import cores
from .commands import Parser, add_command
from .cores import Core

STEP_COMMANDS = ("next", "step", "finish", "until", "advance", "nexti", "stepi")

stop_reasons: dict[tuple[int, int, str], str] = {}
"""Why each core last stopped, by `Core.key`."""
_own_conditions: dict[gdb.Breakpoint, str | None] = {}
_announced: list[tuple[int, int, str]] = []
_at_breakpoint = False
_in_transit = False


def install() -> None:
    add_command("ascend aiv", _focus_vector_core)
    add_command("ascend aic", _focus_cube_core)
    add_command("ascend device", _focus_device)
    add_command("ascend continue", _continue_core)
    add_command("maintenance ascend-before", _before)
    for name in (*STEP_COMMANDS, "continue"):
        gdb.execute(f"define hook-{name}\nmaintenance ascend-before {name}\nend")
    gdb.events.before_prompt.connect(_stop_following)
    gdb.events.stop.connect(_on_stop)
    gdb.events.exited.connect(_on_exit)


def _before(words: list[str]) -> None:
    """Keep the step that follows on the focused core. The hooks of next, step and so on call it."""
    # A step that gdb refuses ends in no stop, so its conditions would outlive it.
    _stop_following()
    (command,), core = words, cores.focused_core()
    if core is None or command not in STEP_COMMANDS:
        return
    if core.state == cores.NOT_STARTED:
        raise gdb.GdbError(f"{core} has not started. Set a breakpoint, then `ascend continue`.")
    if core.state == cores.FINISHED:
        raise gdb.GdbError(f"{core} has finished. Focus another core, or continue.")
    frame = cores.operator_frame()
    if frame is not None and core.state != cores.RUNNING:
        # The core is parked inside the simulator, and gdb would step through that.
        stops = [frame.pc(), *(_returns_of(frame.newer()) if command in ("next", "step") else ())]
        with _travelling(core, *(f"*{address:#x}" for address in stops)):
            gdb.execute("continue", to_string=True)
    _follow(core)


def _returns_of(frame: gdb.Frame | None) -> list[int]:
    """Past its return, the caller may already be on its next line, and a step would miss that."""
    function = frame.function() if frame else None
    if frame is None or function is None:
        return []
    block = frame.block()
    while block.function is None and block.superblock is not None:
        block = block.superblock
    code = frame.architecture().disassemble(block.start, block.end - 1)
    return [int(each["addr"]) for each in code if str(each["asm"]).startswith("ret")]


def _stop_following() -> None:
    if _in_transit:
        return
    for breakpoint, condition in _own_conditions.items():
        if breakpoint.is_valid():
            breakpoint.condition = condition
    _own_conditions.clear()


def _follow(core: Core) -> None:
    # A condition and not `thread`, since gdb deletes such a breakpoint when its thread ends.
    only = f"$_thread == {core.thread.num}"
    for breakpoint in gdb.breakpoints():
        if breakpoint.visible and breakpoint not in _own_conditions:
            own = _own_conditions[breakpoint] = breakpoint.condition
            breakpoint.condition = f"{only} && ({own})" if own else only


@contextlib.contextmanager
def _travelling(core: Core, *stops: str) -> Iterator[None]:
    """Meanwhile the scheduler favours `core`, and it stops quietly at `stops` or at its end."""
    global _in_transit
    _follow(core)
    guards = [gdb.Breakpoint(at, internal=True) for at in (*stops, "comm_ops_sim_core_finished")]
    for guard in guards:
        guard.silent = True
        guard.condition = f"$_thread == {core.thread.num}"
    _favour(core.address)
    _in_transit = True
    try:
        yield
    finally:
        _in_transit = False
        for guard in guards:
            guard.delete()
        _stop_following()
        if gdb.selected_thread() is not None:
            _favour(0)


def _favour(address: int) -> None:
    gdb.execute(f"set var *(unsigned long *) &comm_ops_sim_focus = {address}")


def _focus_vector_core(words: list[str]) -> None:
    """Focus a vector core: ascend aiv N.
    If it has yet to reach a breakpoint, it runs to one, as it would have on a card."""
    _focus_core("aiv", words)


def _focus_cube_core(words: list[str]) -> None:
    """Focus a cube core: ascend aic N.
    If it has yet to reach a breakpoint, it runs to one, as it would have on a card."""
    _focus_core("aic", words)


def _focus_core(kind: str, words: list[str]) -> None:
    parser = Parser(f"ascend {kind}")
    parser.add_argument("number", type=int, metavar="N")
    number = parser.parse_args(words).number
    current = cores.focused_core()
    launch = current.launch if current else cores.running_launches()[0]
    of_kind = {core.number: core for core in launch.cores if core.kind == kind}
    if number not in of_kind:
        has = f"{kind} {min(of_kind)} to {max(of_kind)}" if of_kind else f"no {kind} cores"
        raise gdb.GdbError(f"Cannot focus {kind} {number}: {launch.kernel} uses {has}.")
    _switch_to(of_kind[number])


def _focus_device(words: list[str]) -> None:
    """Focus another device of this process: ascend device N."""
    parser = Parser("ascend device")
    parser.add_argument("number", type=int, metavar="N")
    number = parser.parse_args(words).number
    by_device = {launch.device: launch for launch in cores.running_launches()}
    if number not in by_device:
        raise gdb.GdbError(
            f"Device {number} runs no kernel in this process (`ascend info devices` lists those "
            "that do). For a rank in another process, start again with --rank."
        )
    _switch_to(max(by_device[number].cores, key=lambda core: core.state == cores.RUNNING))


def _switch_to(core: Core) -> None:
    core.thread.switch()
    _announce(core)
    behind = core.state in (cores.NOT_STARTED, cores.READY) and core.key not in stop_reasons
    if behind and _at_breakpoint and any(each.enabled for each in gdb.breakpoints()):
        _run_alone(core)
    else:
        _show_place(core)


def _continue_core(words: list[str]) -> None:
    """Continue until the focused core reaches a breakpoint or its end.
    Other cores run as it needs them to, and pass their breakpoints."""
    Parser("ascend continue").parse_args(words)
    core = cores.require_focus()
    if core.state == cores.FINISHED:
        raise gdb.GdbError(f"{core} has finished.")
    _run_alone(core)


def _run_alone(core: Core) -> None:
    with _travelling(core):
        gdb.execute("continue")
    if gdb.selected_thread() is not None and cores.operator_frame() is None:
        print(f"{core} finished without reaching a breakpoint.")


def _show_place(core: Core) -> None:
    if core.state != cores.RUNNING:
        print(f"{core}: {core.activity}")
    frame = cores.operator_frame()
    if frame is not None:
        frame.select()
        gdb.execute("frame")


def _announce(core: Core) -> None:
    if _announced != [core.key]:
        _announced[:] = [core.key]
        print(
            f"[Switching to focus on Kernel {core.launch.kernel}, Device {core.launch.device}, "
            f"CoreId {core.number}, Type {core.kind}]"
        )


def _on_stop(event: gdb.StopEvent) -> None:
    global _at_breakpoint
    _stop_following()
    hits = [each.number for each in getattr(event, "breakpoints", ()) if _is_users(each)]
    signal = getattr(event, "stop_signal", None)
    _at_breakpoint = bool(hits) or (_at_breakpoint and not signal)
    core = stopped = cores.focused_core()
    if core is None and signal == "SIGINT":
        # Ctrl-C lands on the main thread, but it is the kernel that the user wants to see.
        everyone = [core for launch in cores.launches() for core in launch.cores]
        core = max(everyone, key=lambda core: core.state == cores.RUNNING, default=None)
    if core is None:
        return
    core.thread.switch()
    stop_reasons[core.key] = f"breakpoint {hits[0]}" if hits else signal or "step"
    _announce(core)
    if signal and (stopped is None or not cores.is_operator_code(gdb.newest_frame())):
        _show_place(core)


def _is_users(breakpoint: gdb.Breakpoint) -> bool:
    return breakpoint.is_valid() and breakpoint.visible


def _on_exit(event: gdb.ExitedEvent) -> None:
    _stop_following()
    stop_reasons.clear()
    _announced.clear()
