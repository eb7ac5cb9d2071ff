"""The plate-reading study: PARSeq, its training, and its scores on seen and unseen cameras."""
