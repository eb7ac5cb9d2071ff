"""The page on which a user checks and corrects the cameras, and its server."""
