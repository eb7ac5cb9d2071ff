"""What everything rests on: errors, files, the home, locks, caches, threads and Ray."""
