"""Drafts an operator whose sources stay where they are."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from comm_ops.abi.binding import plain
from comm_ops.build.cache import CacheError
from comm_ops.build.compiler import BuildError
from comm_ops.build.sim_host import HostFiles
from comm_ops.build.sim_op_api import OpApi, choose_op_api, own_headers
from comm_ops.build.sim_opdef import OpDef
from comm_ops.build.sim_own_api import OwnApi
from comm_ops.build.sim_sources import OperatorSources
from comm_ops.declaration.socs import DEFAULT_SOC
from comm_ops.errors import UsageError
from comm_ops.scaffold.build_needs import BuildNeeds
from comm_ops.scaffold.direct_draft import direct_sources_in, drafted_direct_files
from comm_ops.scaffold.discovery import operators_in
from comm_ops.scaffold.draft import Draft, read_draft, snake_case, stage_one_headers
from comm_ops.scaffold.draft_files import files_of_draft
from comm_ops.scaffold.first_headers import find_first_headers
from comm_ops.scaffold.msopgen import read_operator_json
from comm_ops.scaffold.single_operator import find_needs_alone
from comm_ops.scaffold.source_fields import source_fields, written_path

_SOURCES_ADVICE = """\
# TODO: put op_host/ and op_kernel/ beside this file, or name their folder with sources="...".
"""


def adopted_files(
    name: str, project: Path, sources: Path, include_dirs: Sequence[Path]
) -> dict[str, str]:
    """`sources` is an operator's folder or source, its aclnn header's folder, or msOpGen's JSON."""
    for folder in include_dirs:
        if not folder.is_dir():
            raise UsageError(f"{folder} is not a folder")
    if files := direct_sources_in(sources):
        return drafted_direct_files(name, project, files, include_dirs)
    if sources.is_file():
        draft = read_draft(read_operator_json(sources, name))
        draft.read_from = [sources.name]
        return files_of_draft(name, draft, {}, _SOURCES_ADVICE)
    if not sources.is_dir():
        raise UsageError(f"{sources} is not a folder, nor an operator's JSON file")
    op_type, own_api = _chosen_type(name, sources), OwnApi.of_project(project)
    given = OperatorSources(sources, list(include_dirs), op_type=op_type, own_api=own_api)
    try:
        needs = find_needs_alone(given)
    except CacheError:
        raise
    except UsageError as error:
        return _from_header_alone(name, project, sources, include_dirs, error)
    if not needs.by_soc:
        needs.by_soc = {DEFAULT_SOC: OperatorSources(sources, given.include_dirs)}
    return drafted_files(name, project, needs)


def drafted_files(
    name: str, project: Path, needs: BuildNeeds, repository: str = ""
) -> dict[str, str]:
    usual, opdef = next(iter(needs.by_soc.values())), needs.opdef
    draft, op_api = _draft_of_entry(usual, opdef)
    try:
        first = find_first_headers(usual, opdef) if usual.op_type else []
    except CacheError:
        raise
    except UsageError:
        # The build says why a kernel cannot be read.
        first = []
    build = source_fields(needs, first, project, repository)
    advice = _comment(f"TODO: the simulator cannot build this operator yet: {needs.problem}")
    advice *= bool(needs.problem)
    if op_api.why_unused:
        build["op_api"] = False
        advice += _comment(f"On the simulator, {op_api.notes[0]}.")
    return files_of_draft(name, draft, build, advice)


def _draft_of_entry(sources: OperatorSources, opdef: OpDef) -> tuple[Draft, OpApi]:
    function = f"aclnn{opdef.op_type}"
    op_api = choose_op_api(HostFiles(sources), function)
    if op_api.entry_file:
        try:
            return read_draft(opdef, own_headers(op_api.entry_file, function)[0]), op_api
        except UsageError as error:
            op_api = OpApi(why_unused=str(error))
    return read_draft(opdef), op_api


def _chosen_type(name: str, sources: Path) -> str:
    """Empty if the folder has one operator."""
    found = operators_in(sources)
    fitting = [each for each in found if plain(each.op_type) == plain(name) or len(found) == 1]
    if found and not fitting:
        names = ", ".join(each.name for each in found)
        raise UsageError(f"--from {sources} has several operators: use one name of {names}")
    return fitting[0].op_type if fitting else ""


def _from_header_alone(
    name: str, project: Path, sources: Path, include_dirs: Sequence[Path], why: UsageError
) -> dict[str, str]:
    headers = stage_one_headers(sources)
    if not headers:
        raise UsageError(f"--from {sources}: it has no aclnn_*.h, and no OpDef can be read: {why}")
    wanted = [each for each in headers if plain(each) == plain(name) or len(headers) == 1]
    wanted += [each for each in headers if plain(each) == plain(sources.name)]
    if not wanted:
        names = ", ".join(snake_case(each) for each in headers)
        raise UsageError(f"--from {sources} has several operators: use one name of {names}")
    build: dict[str, Any] = {"sources": written_path(sources, project)}
    if include_dirs:
        build["include_dirs"] = tuple(written_path(each, project) for each in include_dirs)
    problem = why.summary if isinstance(why, BuildError) else str(why)
    advice = _comment(f"TODO: the simulator cannot build this operator yet: {problem}")
    advice *= (sources / "op_kernel").is_dir()
    return files_of_draft(name, read_draft(None, headers[wanted[0]], wanted[0]), build, advice)


def _comment(text: str) -> str:
    lines = textwrap.wrap(text, 98, break_long_words=False, break_on_hyphens=False)
    return "".join(f"# {line}\n" for line in lines)
