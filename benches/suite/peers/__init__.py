"""The peers, each at its best: start-up paid, tried again when warm, and free to reorder rows."""
