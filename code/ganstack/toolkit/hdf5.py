"""Arrays of a user's HDF5 file, read without opening any other file or loading a plug-in."""

from ganstack.data.sources.layouts.hdf5_rows import array_called, mapped, opened, read_array

__all__ = ["array_called", "mapped", "opened", "read_array"]
