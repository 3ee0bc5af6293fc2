Fault fault
string step        # The step that the fault interrupted.
float64 elapsed_s  # Since the goal began.
