std_msgs/Header header  # The image was taken no earlier than this stamp.
Item[] items
bool registered  # The camera's pose has been corrected against the table and the fixture.
