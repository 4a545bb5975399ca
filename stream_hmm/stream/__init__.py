"""What every monitor shares: keyed state, the clock, expiry, snapshots and outputs. No I/O."""
