"""Real-time hidden Markov monitors for conversation threads and search sessions."""
