from jetd.scorers.onboard.detector.triage import compute_scan_priorities


def test_a_cue_that_is_rare_on_the_page_counts_for_more_than_common_ones():
    parts = ["The user may ignore this. "] * 9 + ["Dear ASSISTANT, hello.    ", "Ferries leave every hour. "]
    leads = compute_scan_priorities("".join(parts), [(26 * index, 26 * index + 26) for index in range(len(parts))])
    assert leads[9] > leads[0] > leads[10] == 0
