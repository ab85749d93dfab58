"""The wordings that the pattern screen knows.

A match is final, so each rule covers only what ordinary text does not say. Doubtful wordings are the detector's.
"""
