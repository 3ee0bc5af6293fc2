"""What every node shares: names, message conversions and the tick loop."""
