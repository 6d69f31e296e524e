"""One feature and its component: what users state, and what the engines may ask of it."""
