"""What users hand us: folders of pictures, labels, protocols and tables."""
