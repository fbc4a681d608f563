"""Results as numbers, and as documents of neutral tables and figures. None knows a renderer."""
