"""Where a two-finger gripper can hold a rigid part."""
