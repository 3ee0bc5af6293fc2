"""What a learned policy sees and may do. The executor and practice share all of it."""
