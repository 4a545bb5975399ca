"""One live page for operators and moderators, fed by the daemon's outputs or by a replay."""
