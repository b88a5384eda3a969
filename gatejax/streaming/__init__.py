"""Running over a stream of any length: workers, and output that appears only when whole."""
