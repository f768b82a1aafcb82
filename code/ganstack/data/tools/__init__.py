"""What `ganstack data` does: inspect, show, pack, unpack, compare and fetch data sets."""
