"""The work of `ganstack data` that needs a recipe or a device."""
