"""Figures from "VeriCam: A Verification Baseline for the Classification of Unknown Data".

They were measured on LPLCv2, so they are context for other datasets and not a target.
"""

# Table I: images and cameras.
PARTITIONS = {
    "cross-device": {"train": (20914, 368), "val": (6477, 122), "test": (6277, 122)},
    "intra-device": {"train": (20200, 612), "val": (6734, 612), "test": (6734, 612)},
}

# Tables III, IV and V.
SCORES = {
    "cross-device": {
        "verification": {"accuracy": 93.79, "precision": 97.83, "recall": 89.52, "f1": 93.45},
        "naive": {"v_measure": 73.45, "correct_attributions": 43.10},
        "naive+prior": {"v_measure": 72.51, "correct_attributions": 33.90},
        "leiden": {"homogeneity": 99.18, "completeness": 67.23, "v_measure": 80.14},
        "leiden+prior": {"homogeneity": 95.34, "completeness": 63.66, "v_measure": 76.35},
    },
    "intra-device": {
        "verification": {"accuracy": 98.13, "precision": 98.87, "recall": 97.36, "f1": 98.11},
        "naive": {"v_measure": 89.68, "correct_attributions": 64.52},
        "naive+prior": {"v_measure": 92.30, "correct_attributions": 82.09},
        "leiden": {"homogeneity": 99.22, "completeness": 81.11, "v_measure": 89.25},
        "leiden+prior": {"homogeneity": 99.26, "completeness": 81.17, "v_measure": 89.31},
    },
}
