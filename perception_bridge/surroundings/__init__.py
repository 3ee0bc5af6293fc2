"""Whatever stands on the table and was not declared."""
