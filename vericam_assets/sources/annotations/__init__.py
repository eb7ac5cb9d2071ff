"""What a dataset says of its images: boxes, classes, masks, copies and partitions."""
