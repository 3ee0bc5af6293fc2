std_msgs/Header header  # When the older of the touch and wrist sensors was last heard.
string purchase         # none, held, slipping or lost.
float64 normal_n        # The mean of the two pads.
float64 shear_n         # The pull on the pads together, across them or towards their tips.
float64 wrist_load_n    # Less the tool's weight and the sensor's offset; NaN if it is silent.
