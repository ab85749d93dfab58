"""Which routing data trains the encoder, which fits the verifier, and which is only ever reported on."""

import zlib

from scripts.suites.route import Row, Suite

TRAINING, CALIBRATION, TEST = "training", "calibration", "test"
# Chosen by their counts alone, before any training: each split has about 350 skills, near misses, and Chinese prompts.
_HELD_OUT_OWNERS = {
    CALIBRATION: """
        13eholder 200iqlabs confluentinc daddia daymade Dev10x-Guru ericgandrade freeacger HyperVon LambdaTest
        lukesw55 michelve SaquibPM tsukumogami wyattowalsh
    """,
    TEST: """
        0xdewy Adonis0123 aws-samples awslabs coreyhaines31 dotnet gohypergiant japurcell joestump nextstage-brasil
        Noorkhalel PANGKAIFENG srinitude SWEStash zircote
    """,
}
_SPLITS = {owner: split for split, owners in _HELD_OUT_OWNERS.items() for owner in owners.split()}


def get_split(repository: str) -> str:
    return _SPLITS.get(repository.partition("/")[0], TRAINING)


def select_skill_split(skills: Suite, split: str) -> Suite:
    """Return the skills and prompts of the repositories in `split`, as one pool."""
    rows = {id_: row for id_, row in skills.rows.items() if get_split(row["group"]) == split}
    return Suite(split, rows, [case for case in skills.cases if (case["needed"] or case["not_needed"])[0] in rows])


def is_training_text(text: str) -> bool:
    """Return whether an unlabelled prompt or a tool's name is in the half that the encoder trains on."""
    return zlib.crc32(text.encode()) // 7 % 2 == 0


def is_training_case(suite_name: str, case: Row) -> bool:
    """Return whether the encoder trains on this case of a tool suite."""
    if suite_name == "bfcl":
        return "steps" not in case
    return suite_name == "metatool" and all(map(is_training_text, case["needed"] or [case["task"]]))
