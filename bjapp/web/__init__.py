"""The web table: a FastAPI server, and the page in `static`. `server.serve` starts it."""
