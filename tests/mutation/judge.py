"""Decides which cases a mutant meets, cheapest first. The campaign runs this in its copy."""

import dataclasses
import os
import sys
from pathlib import Path

from mutation.records import DEPTHS, Verdict, Verdicts, killers, read_first_cases, read_reasons
from mutation.rig import Rig, cases_of
from mutation.sources import DEFAULT, all_mutants, instruction_set_for, runs_for

from comm_ops.build import address_sanitizer

MOST_KILLERS_FIRST = 6
OTHER_CASES_FIRST = 5
# Each further dtype costs the simulator a compilation, and this one takes the longest paths.
FIRST_DTYPE = "bfloat16"


class Judge:
    def __init__(self, rig, verdicts):
        self._rig, self._verdicts = rig, verdicts
        self._saved, self._reasons = read_first_cases(), read_reasons()
        self._cpu_seconds = 0

    def first_cases(self, mutant):
        """The cases that killed this file's other mutants, and a few more."""
        main = runs_for(mutant.file)[0]
        varied = [c for c in cases_of(main)[0] if main.device == "cpu" or c.dtype == FIRST_DTYPE]
        known = self._killers(mutant.file, main)[:MOST_KILLERS_FIRST]
        plan = [(main, list(dict.fromkeys([*known, *varied[:OTHER_CASES_FIRST]])))]
        self._follow(mutant, plan, "first cases")

    def varied_cases(self, mutant):
        runs = runs_for(mutant.file)
        plan = [(run, self._killers(mutant.file, run)) for run in runs]
        plan += [(run, cases_of(run)[0]) for run in runs if run.setting == DEFAULT]
        self._follow(mutant, plan, "varied cases")

    def under_asan(self, mutants):
        """Those with no reason go alone, as they are likely to die."""
        for mutant in self.alive(self.unexplained(mutants)):
            for run in runs_for(mutant.file):
                if cases := self.alive([mutant]) and self._killers(mutant.file, run):
                    self._sift([mutant], run, cases)
            self._run_in_groups([mutant], DEPTHS[-1])
        self._run_in_groups(self.alive(mutants), DEPTHS[-1])

    def together(self, mutants, depth):
        """On builds that hold many survivors at once. Each dies only by itself."""
        self._run_in_groups(mutants, depth)
        for mutant in self.alive(mutants):
            self._add(dataclasses.replace(self._verdict(mutant), depth=depth))

    def _run_in_groups(self, mutants, depth):
        groups = {}
        for mutant in mutants:
            for run in runs_for(mutant.file):
                if depth == DEPTHS[-1] or run.setting == DEFAULT:
                    groups.setdefault((run, instruction_set_for(mutant.file)), []).append(mutant)
        for run, chosen in sorted(groups, key=lambda key: key[0].setting):
            # Settings other than the default get only the varied cases.
            part = "other" if depth == DEPTHS[-1] and run.setting == DEFAULT else "varied"
            stage, alive = f"{run}, {part} cases", self.alive(groups[run, chosen])
            untried = [each for each in alive if stage not in self._verdict(each).passed]
            for group in _without_overlaps(untried):
                print(f"{len(group)} survivors together: {stage}", flush=True)
                self._sift(group, run, cases_of(run)[part == "other"])
                for verdict in map(self._verdict, self.alive(group)):
                    self._add(dataclasses.replace(verdict, passed=[*verdict.passed, stage]))

    def alive(self, mutants, depths=DEPTHS):
        verdicts = self._verdicts.read()
        return [
            each
            for each in mutants
            if verdicts[each.name].outcome == "survived" and verdicts[each.name].depth in depths
        ]

    def unexplained(self, mutants):
        return [each for each in mutants if each.name not in self._reasons]

    def _verdict(self, mutant):
        return self._verdicts.read()[mutant.name]

    def _killers(self, file, run):
        sources = (killers(self._verdicts.read().values()), self._saved)
        ids = [each for source in sources for each in source.get(file, {}).get(str(run), [])]
        cases = {case.id: case for part in cases_of(run) for case in part} if ids else {}
        return [cases[each] for each in dict.fromkeys(ids) if each in cases]

    def _follow(self, mutant, plan, depth):
        warning, identical = "", True
        for run, cases in (each for each in plan if each[1]):
            ending = self._rig.run([mutant], run, cases)
            if _failed(ending):
                return self._record_end(mutant, run, ending)
            warning, identical = warning or ending.warning, identical and ending.how == "identical"
        outcome, how = "identical" if identical else "survived", "warning" if warning else ""
        return self._record(
            Verdict(mutant.name, mutant.file, outcome, how, text=warning, depth=depth)
        )

    def _sift(self, group, run, cases):
        while group and _failed(ending := self._rig.run(group, run, cases)):
            cases = cases[len(ending.passed) :] or cases
            if not self._blame(group, run, cases[0], ending):
                # Two edits that are harmless apart may fail together.
                for half in _halves(group):
                    self._sift(half, run, cases)
                return
            group = self.alive(group)

    def _blame(self, group, run, case, ending):
        """Whether the case, which `group` fails, kills any of them alone."""
        if len(group) == 1:
            self._record_end(group[0], run, ending)
            return True
        endings = ((half, self._rig.run(half, run, [case])) for half in _halves(group))
        blamed = [self._blame(half, run, case, its) for half, its in endings if _failed(its)]
        return any(blamed)

    def _record_end(self, mutant, run, ending):
        outcome = "no build" if ending.how == "no build" else "killed"
        text = " ".join(ending.text.split())[:300]
        self._record(
            Verdict(mutant.name, mutant.file, outcome, ending.how, str(run), ending.case, text)
        )

    def _add(self, verdict):
        before, self._cpu_seconds = self._cpu_seconds, sum(os.times()[:4])
        used = round(self._cpu_seconds - before, 2)
        self._verdicts.add(dataclasses.replace(verdict, cpu_seconds=used))

    def _record(self, verdict):
        self._add(verdict)
        how = f" ({verdict.how}, {verdict.run}, {verdict.case})" * (verdict.outcome == "killed")
        print(f"{verdict.outcome:9} {all_mutants()[verdict.name]}{how}", flush=True)


def _failed(ending):
    return ending.how not in ("passed", "identical")


def _halves(group):
    return group[: len(group) // 2], group[len(group) // 2 :]


def _without_overlaps(mutants):
    groups = []
    for mutant in mutants:
        for group in groups:
            if not any(_overlap(mutant, other) for other in group):
                group.append(mutant)
                break
        else:
            groups.append([mutant])
    return groups


def _overlap(one, other):
    return one.file == other.file and one.start <= other.stop and other.start <= one.stop


def main(folder, depth, mode, *names):
    """`mode` is `again` to judge those that have a verdict too."""
    verdicts, mutants = Verdicts(Path(folder)), [all_mutants()[name] for name in names]
    devices = {runs_for(mutant.file)[0].device for mutant in mutants}
    judge = Judge(Rig(Path(folder, "cache").resolve(), devices), verdicts)
    if address_sanitizer.is_loaded():
        judge.under_asan(mutants)
        return
    for mutant in mutants:
        if mode == "again" or mutant.name not in verdicts.read():
            judge.first_cases(mutant)
    if depth != DEPTHS[0]:
        for mutant in judge.alive(judge.unexplained(mutants), DEPTHS[:1]):
            judge.varied_cases(mutant)
        judge.together(judge.alive(mutants, DEPTHS[:1]), DEPTHS[1])
    if depth == DEPTHS[2]:
        judge.together(judge.alive(mutants, DEPTHS[:2]), DEPTHS[2])


if __name__ == "__main__":
    main(*sys.argv[1:])
