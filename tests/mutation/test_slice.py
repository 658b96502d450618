"""A seeded slice of the campaign that tests/mutate_kernels.py runs."""

from mutation import campaign, records, sources

# Each further operator costs more to build than several mutants.
OPERATOR = "all_gather_add"
COUNTS = {"sim": 12, "cpu": 4}


def test_each_mutant_of_the_slice_is_killed_or_explained(tmp_path):
    drawn = [each for each in sources.drawn(0, sources.SHARE) if f"/{OPERATOR}/" in each.file]
    mutants = [
        mutant
        for device, count in COUNTS.items()
        for mutant in [each for each in drawn if sources.device_of(each) == device][:count]
    ]
    reasons = records.read_reasons()
    assert campaign.judge(mutants, tmp_path, "first cases")
    verdicts = records.Verdicts(tmp_path).read()
    if unexplained := campaign.unexplained(mutants, verdicts, reasons):
        assert campaign.judge(unexplained, tmp_path, "all cases")
        verdicts = records.Verdicts(tmp_path).read()
    assert campaign.faults(mutants, verdicts, reasons) == []
    # A rig that killed everything, or nothing, would fail one of these.
    killed_on = {each.run.split()[2] for each in verdicts.values() if each.outcome == "killed"}
    assert killed_on == {"sim,", "cpu,"}
    assert any(each.outcome == "survived" for each in verdicts.values())
