"""Train the learned witness, and write its table: python scripts/task.py train

It reads the invented reports, the real cases and the rules' examples through gpuwhy's own reader, and fits a linear
model: a support-vector machine plus naive Bayes. One factor and an offset for each cause, fitted on real reports while
they are held out, turn its scores into chances.
"""

from __future__ import annotations

import json
import math
import struct
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, Iterator, NamedTuple, Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_matrix, vstack
from scipy.special import softmax
from sklearn.model_selection import KFold
from sklearn.naive_bayes import MultinomialNB
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from gpuwhy.knowledge.catalog import built_in, cause_of
from gpuwhy.knowledge.toml_files import HOME
from gpuwhy.model.kinds.learned import HEALTHY
from gpuwhy.reason.derive import worked_out
from gpuwhy.reason.learned.opinions import report_features
from gpuwhy.reason.learned.table import FILE, UNKNOWN_RARITY, key_of
from gpuwhy.sources.logs.reader import read_text

BENCHMARKS = Path(__file__).resolve().parents[1] / "benchmarks"
sys.path.insert(0, str(BENCHMARKS))
from labelled import own_folders, read_cases  # noqa: E402

SEED, FOLDS = 0, 5
MOST_BYTES = 1_950_000
# A feature must occur in this many reports.
LEAST_REPORTS = 5
PENALTY = 0.3
# Naive Bayes ranks the runners-up better, and its weights simply add to the machine's.
BAYES_PART, BAYES_SMOOTHING = 0.06, 0.003
# Of a real report that was found by its symptom, as users' reports are.
TYPICAL_WEIGHT = 4.0
NOISE_STRENGTH = 0.8
# Keeps the offset of a rare cause near zero.
OFFSET_PENALTY = 2.0
# Earlier rounds would flatter the model: they are trimmed, and some invented reports retell their mechanisms.
FIRST_CALIBRATING_ROUND = 29


class Example(NamedTuple):
    """`accepted` is empty unless it is a real report found by its symptom. Those count most."""

    text: str
    cause: str
    accepted: frozenset[str] = frozenset()
    calibrates: bool = False


def labels_of(row: dict[str, Any]) -> list[str]:
    """A vague report is shown with each rival, and as often with its commonest cause, so that it teaches doubt."""
    return [cause for rival in row.get("or", ()) for cause in (row["cause"], rival)] or [row["cause"]]


def examples() -> Iterator[Example]:
    for path in sorted((BENCHMARKS / "invented").glob("*.jsonl")):
        rows = map(json.loads, filter(None, path.read_text(encoding="utf-8").split("\n")))
        yield from (Example(row["text"], cause) for row in rows for cause in labels_of(row))
    for case in (case for folder in own_folders() for case in read_cases(folder)):
        accepted = case.accepted if case.found_by_symptom else frozenset()
        calibrates = bool(accepted) and int(case.path.parent.name.rpartition("-")[2]) >= FIRST_CALIBRATING_ROUND
        yield Example(case.path.read_text(encoding="utf-8"), case.cause, accepted, calibrates)
    for name in built_in().rules:
        fires = built_in().fixture(name)["fires"] or {}
        if "log" in fires and "facts" not in fires and cause_of(name) != "note":
            yield Example(fires["log"], cause_of(name))


def strengths(text: str) -> dict[int, float]:
    facts, lines = worked_out(read_text(text, "report", built_in()), built_in())
    return {key_of(name): feature.strength for name, feature in report_features(lines, facts).items()}


class Model:
    def __init__(self, reports: Sequence[dict[int, float]], labelled: Sequence[Example]) -> None:
        counts = Counter(key for report in reports for key in report)
        self.keys = sorted(key for key, count in counts.items() if count >= LEAST_REPORTS)
        rarities = np.array([(1 + math.log(len(reports) / counts[key])) ** 1.25 for key in self.keys])
        self.rarities = np.rint(255 * rarities / rarities.max()).astype(int)
        # Each report is also shown amid a healthy log, so that what surrounds a failure comes to mean nothing.
        plain, causes = self._sizes(reports), np.array([one.cause for one in labelled])
        noise = plain[np.random.RandomState(SEED).choice(np.flatnonzero(causes == HEALTHY), len(reports))]
        weights = [TYPICAL_WEIGHT if one.accepted else 1.0 for one in labelled]
        machine = LinearSVC(C=PENALTY, dual=True, tol=0.05, random_state=SEED)
        both = normalize(vstack([plain, plain.maximum(NOISE_STRENGTH * noise)]))[:, :-1]
        machine.fit(both, [*causes] * 2, weights * 2)
        bayes = MultinomialNB(alpha=BAYES_SMOOTHING).fit(normalize(plain)[:, :-1], causes, weights)
        # Only differences between causes count, and so most weights become small enough to drop.
        likelihoods = bayes.feature_log_prob_ - np.median(bayes.feature_log_prob_, axis=0)
        self.causes = list(map(str, machine.classes_))
        self.weights = (machine.coef_ + BAYES_PART * likelihoods).T
        self.biases = machine.intercept_ + BAYES_PART * bayes.class_log_prior_

    def scores(self, reports: Sequence[dict[int, float]]) -> Any:
        return normalize(self._sizes(reports))[:, :-1] @ self.weights + self.biases

    def _sizes(self, reports: Sequence[dict[int, float]]) -> Any:
        column = {key: at for at, key in enumerate(self.keys)}
        cells = [
            (row, column[key], strength * self.rarities[column[key]])
            for row, report in enumerate(reports)
            for key, strength in report.items()
            if key in column
        ]
        # The last column only adds the unknown features to a report's length.
        for row, report in enumerate(reports):
            strange = math.sqrt(sum(strength**2 for key, strength in report.items() if key not in column))
            cells.append((row, len(self.keys), UNKNOWN_RARITY * strange))
        rows, columns, sizes = zip(*cells)
        return csr_matrix((sizes, (rows, columns)), shape=(len(reports), len(self.keys) + 1))

    def packed(self, sharpness: float, offsets: Any) -> bytes:
        """The smallest weights are dropped until the table fits."""
        weights = self.weights
        step = np.quantile(abs(weights), 0.99999) / 127
        room = min(weights.size, (MOST_BYTES - 9 * len(self.keys) - 4000) // 2)
        levels = np.clip(np.rint(weights / step), -127, 127).astype(int)
        levels[abs(weights) <= np.sort(abs(weights), axis=None)[-room]] = 0
        entries = [
            bytes([rarity, *(byte for cause in np.flatnonzero(row) for byte in (cause, row[cause] + 128))])
            for rarity, row in zip(self.rarities, levels)
        ]
        header = {
            "causes": self.causes,
            "biases": [round(bias, 3) for bias in sharpness * self.biases + offsets],
            "step": round(sharpness * step, 6),
            "features": len(self.keys),
        }
        numbers = struct.pack(f"<{2 * len(self.keys)}I", *self.keys, *np.cumsum([len(one) for one in entries]))
        return json.dumps(header).encode() + b"\n" + numbers + b"".join(entries)


def calibrated(reports: Sequence[dict[int, float]], labelled: Sequence[Example]) -> tuple[float, Any]:
    """The factor and offsets that best predict real reports, each scored by a model that has not seen it.

    The offsets make up for causes that are commoner or rarer among invented reports than among real ones.
    """
    real = [at for at, one in enumerate(labelled) if one.calibrates]
    scores, right = [], []
    for _, fold in KFold(FOLDS, shuffle=True, random_state=SEED).split(real):
        held = [real[at] for at in fold]
        kept = sorted(set(range(len(labelled))) - set(held))
        model = Model([reports[at] for at in kept], [labelled[at] for at in kept])
        scores += list(model.scores([reports[at] for at in held]))
        right += [[cause in labelled[at].accepted for cause in model.causes] for at in held]

    def surprise(fitted: Any, scores: Any, right: Any) -> float:
        factor, offsets = fitted[0], fitted[1:]
        chances = softmax(factor * scores + offsets, axis=1)
        return float(OFFSET_PENALTY * offsets @ offsets - np.log((chances * right).sum(axis=1) + 1e-4).sum())

    start = [4.0, *np.zeros(len(right[0]))]
    factor, *offsets = minimize(surprise, start, (np.array(scores), np.array(right))).x.round(2)
    first = sum(row[int(np.argmax(score))] for score, row in zip(scores, right))
    print(f"alone, on {len(real)} held-out real reports: {first / len(real):.0%} right first; factor {factor}")
    return factor, offsets


def main() -> None:
    labelled = list(examples())
    with ProcessPoolExecutor() as pool:
        reports = list(pool.map(strengths, [one.text for one in labelled], chunksize=200))
    model = Model(reports, labelled)
    size = Path(HOME, FILE).write_bytes(model.packed(*calibrated(reports, labelled)))
    print(f"{len(labelled)} reports, {len(model.keys)} features, {size} bytes")


if __name__ == "__main__":
    main()
