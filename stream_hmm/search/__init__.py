"""Search sessions: log events in, phases and the time to the next relevant document out."""
