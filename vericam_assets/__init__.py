"""VeriCam: find the cameras behind traffic images, and benchmark without camera leakage."""

import os

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
