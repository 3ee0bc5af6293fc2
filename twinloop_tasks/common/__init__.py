"""What several shipped tasks use."""

# The profile's schema loads `equipment`, which is built on the schema. So the schema comes first.
import hardware_profiles.schema  # noqa: F401
