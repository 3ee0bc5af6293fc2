std_msgs/Header header  # When the sensor that has been silent longest was last heard.
string purchase         # none, held, slipping or lost.
float64 normal_n        # The mean of the two pads; NaN if no sensor measures it.
float64 shear_n         # The pull on what is held; NaN if no sensor measures it.
float64 wrist_load_n    # Less the tool's weight and the sensor's offset; NaN if it is silent.
bool contact            # The fingers or the tool touch something.
string source           # The best sensor that the profile has: taxels, gel, wrist or fingers.
float64 age_s           # When it was sent.
Fault wrist_fault       # Why wrist_load_n cannot be trusted, if a wrist is declared.
float64 wrist_zeroed_s  # When a person last zeroed the wrist; 0 if never.
