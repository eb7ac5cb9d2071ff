"""The verifiers by name, and how long each trains."""

DEFAULT = "default"
# Under the paper's equations 5 and 7.
PAPER = ("paper", "paper-weighted")
PIXEL = "pixel-difference"
# These train for as many seconds as the default network did.
LEARNED_BASELINES = ("holistic", "faster-rcnn")
USUAL_BASELINES = (PIXEL, *LEARNED_BASELINES)
BASELINES = (*USUAL_BASELINES, *PAPER)

BATCH = 8
STEPS = {DEFAULT: 8000, **dict.fromkeys(PAPER, 2000)}
# Generated vehicles have less to teach, and someone may be waiting for `compare`.
GENERATED_STEPS = 1000
