"""A document as text, as HTML and as plots. Nothing here knows what kind of result it shows."""
