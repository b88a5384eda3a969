"""One module for each format of signal, and `files`, which chooses among them."""
