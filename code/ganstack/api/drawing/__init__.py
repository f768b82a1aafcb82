"""What becomes of drawn pictures: folders with a manifest, videos, and lists in a notebook."""
