"""From a wrong gradient to the name of the mistake."""
