from headroom_core.compress.codes import WORDS, CompressorName, Whole

RELEASED = {
    "TOO_SMALL": "too small",
    "TOO_LARGE": "too large",
    "EXCLUDED": "excluded",
    "REPEATED_CALL": "repeated call",
    "REREAD": "reread after failed edit",
    "CHOSEN_RANGE": "chosen range",
    "NOTHING_TO_SHORTEN": "nothing to shorten",
    "TOO_LITTLE_GAIN": "token gate",
    "FAULT": "compressor failed",
    "RESTING": "breaker open",
}
RELEASED_NAMES = "colour,diff,gates,html,json,listing,log,long lines,numbered,outline,references,screen,search,snapshot"


def test_stored_codes_mean_what_they_did():
    assert {name: Whole[name] for name in RELEASED} == RELEASED
    for code in [*RELEASED_NAMES.split(","), "wrapper"]:
        assert CompressorName[code.upper().replace(" ", "_")] == code


def test_every_code_has_words():
    assert set(WORDS) == {*Whole, *CompressorName}
