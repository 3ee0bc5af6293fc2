"""Sensor data in, rope and contact estimates out."""
