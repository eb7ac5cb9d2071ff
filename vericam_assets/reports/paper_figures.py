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

# Table VI: plate accuracy and character accuracy.
PLATES = {
    "intra-device": {
        "scratch": {
            "perfect": (98.73, 99.72),
            "good": (94.43, 98.72),
            "poor": (84.82, 97.21),
            "illegible": (65.91, 91.02),
            "overall": (95.29, 99.00),
        },
        "pretrained": {
            "perfect": (99.01, 99.78),
            "good": (95.17, 98.96),
            "poor": (87.12, 97.63),
            "illegible": (68.18, 91.34),
            "overall": (95.98, 99.15),
        },
    },
    "cross-device": {
        "scratch": {
            "perfect": (98.72, 99.78),
            "good": (94.29, 98.94),
            "poor": (84.52, 97.06),
            "illegible": (56.06, 85.61),
            "overall": (93.41, 98.66),
        },
        "pretrained": {
            "perfect": (99.08, 99.84),
            "good": (96.16, 99.25),
            "poor": (85.60, 97.38),
            "illegible": (50.76, 82.90),
            "overall": (94.26, 98.80),
        },
    },
}
