import dataclasses

import pytest
from mutation import campaign, records, sources
from mutation.mutants import mutants_of

KERNEL = b"""
// 1 + 1 in a comment
static_assert(2 > 1, "checked by the compiler");
__aicore__ inline void Copy(GM_ADDR to, uint32_t count) {
  if (count > 8) Move(to,
                      count);
  Wait();
  Wait();
}
"""


def codes(source):
    return {mutant.name: mutant.code for mutant in mutants_of("kernel.cpp", source)}


def test_every_kind_of_edit_is_made_and_nothing_else():
    assert sorted(codes(KERNEL).values()) == sorted(
        [
            "«if (count > 8) Move(to, count); → ;»",
            "if (count «> → >=» 8) Move(to, count);",
            "if (count > «8 → 9») Move(to, count);",
            "if (count > «8 → 7») Move(to, count);",
            *(f"Move(«to → to {step}», count);" for step in ("+ 1", "- 1")),
            *(f"Move(to, «count → count {step}»);" for step in ("+ 1", "- 1")),
            *["«Wait(); → ;»"] * 2,
        ]
    )


def test_an_edit_keeps_the_lines_where_they_are():
    deletion = mutants_of("kernel.cpp", KERNEL)[0]
    assert deletion.applied_to(KERNEL).splitlines()[4:7] == [b"  ;", b"", b"  Wait();"]


def test_names_outlive_edits_of_other_statements_and_not_of_their_own():
    moved = b"\n\nvoid Other() { Wait(); }\n" + KERNEL.replace(b",\n                     ", b",")
    assert codes(KERNEL).items() <= codes(moved).items()
    kept = codes(KERNEL).keys() & codes(KERNEL.replace(b"Move", b"Send")).keys()
    assert [codes(KERNEL)[name] for name in kept] == ["«Wait(); → ;»"] * 2


def test_the_draw_is_large_and_takes_every_kind_on_both_devices():
    drawn = sources.drawn(0, sources.SHARE)
    assert len(drawn) > 510
    assert len({(sources.runs_for(each.file)[0].device, each.kind) for each in drawn}) == 8
    assert drawn != sources.drawn(1, sources.SHARE)


def test_every_kept_reason_is_about_code_that_exists():
    assert records.stale_reasons(records.read_reasons(), sources.all_mutants(), {}) == []


def test_a_campaign_fails_on_what_is_unexplained_unjudged_or_stale():
    explained, unexplained, unjudged, killed = mutants = sources.drawn(0, sources.SHARE)[:4]
    survivor = records.Verdict("", "", "survived")
    verdicts = {explained.name: survivor, unexplained.name: survivor}
    verdicts[killed.name] = dataclasses.replace(survivor, outcome="killed", case="l0_8")
    reason = records.Reason("speed", "It only prefetches.", "gone.cpp Wait();")
    reasons = dict.fromkeys([explained.name, killed.name, "00000000"], reason)
    assert campaign.faults(mutants, verdicts, reasons) == [
        f"stale reason: {killed}: it was killed, by l0_8",
        "stale reason: 00000000 gone.cpp Wait();: the code no longer has this mutant",
        f"unexplained: {unexplained}",
        f"not judged: {unjudged}",
    ]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("format = 2", "must have format 1"),
        ('format = 1\n[[survivor]]\nclass = "speed"\nmutants = ["a"]', "needs mutants, a why"),
        ('format = 1\n[[survivor]]\nclass = "x"\nwhy = "y"\nmutants = ["a"]', "and one of"),
        ('format = 1\n[[survivor]]\nclass = "speed"\nwhy = "y"\nmutants = ["a", "a"]', "two"),
    ],
)
def test_a_faulty_file_of_reasons_is_refused(tmp_path, text, complaint):
    (tmp_path / "reasons.toml").write_text(text)
    with pytest.raises(ValueError, match=complaint):
        records.read_reasons(tmp_path / "reasons.toml")


def test_a_verdict_that_was_cut_off_is_judged_again(tmp_path):
    log = records.Verdicts(tmp_path)
    log.add(records.Verdict("a", "kernel.cpp", "survived"))
    log.add(records.Verdict("a", "kernel.cpp", "killed"))
    with next(tmp_path.iterdir()).open("a") as file:
        file.write('\n{"name": "b", "fi')
    log.add(records.Verdict("c", "kernel.cpp", "survived"))
    outcomes = {name: verdict.outcome for name, verdict in log.read().items()}
    assert outcomes == {"a": "killed", "c": "survived"}
