"""The plain loop for posts: scikit-learn hashes text in batches, and NumPy takes a forward step."""

import json
import sys
from itertools import islice
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer

STANCES = ("support", "deny", "query", "comment")
STATES, BUCKETS, BATCH = 8, 2**16, 10_000


def replay(source: Path, target: Path) -> None:
    random = np.random.default_rng(0)
    start = random.dirichlet(np.ones(STATES))
    transition = random.dirichlet(np.ones(STATES), STATES)
    emission = random.dirichlet(np.ones(len(STANCES)), STATES).T.copy()
    rumour = random.random(STATES)
    weights = random.normal(size=(BUCKETS, len(STANCES)))
    vectorizer = HashingVectorizer(n_features=BUCKETS, ngram_range=(1, 2))
    threads = {}
    with source.open(encoding="utf-8") as lines, target.open("w") as out:
        while posts := [json.loads(line) for line in islice(lines, BATCH)]:
            words = vectorizer.transform([post["text"] for post in posts])
            for post, stance in zip(posts, (words @ weights).argmax(axis=1).tolist(), strict=True):
                belief, n = threads.get(post["thread_id"], (start, 0))
                belief = (belief @ transition) * emission[stance]
                belief /= belief.sum()
                threads[post["thread_id"]] = belief, n + 1
                score = {
                    "thread_id": post["thread_id"],
                    "post_id": post["id"],
                    "time": post["created_at"],
                    "n": n + 1,
                    "stance": STANCES[stance],
                    "p_rumour": float(belief @ rumour),
                }
                out.write(json.dumps(score) + "\n")


if __name__ == "__main__":
    replay(Path(sys.argv[1]), Path(sys.argv[2]))
