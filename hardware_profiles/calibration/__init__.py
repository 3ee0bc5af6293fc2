"""What a fit to measurements leaves behind, as a file that a profile can refer to."""
