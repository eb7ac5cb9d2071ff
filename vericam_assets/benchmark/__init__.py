"""The VeriCam paper's experiments, and any model's camera bias."""
