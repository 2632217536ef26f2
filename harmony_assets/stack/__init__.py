"""The servers of `harmony up`."""
