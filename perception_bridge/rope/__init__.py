"""From colour and depth frames to a tracked rope."""
