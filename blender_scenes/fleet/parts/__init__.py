"""Parts that several ship types share. Most functions add their part to a `Ship`."""
