"""Tune one SVC pipeline on handwritten digits, with scikit-learn's SVC and with ours."""

import time

import numpy as np
import sklearn.svm
from scipy import ndimage
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV, GroupKFold, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skcours
import skcours.svm

GRID = {"svc__C": [1, 10], "svc__gamma": [0.01, 0.03]}
FOLDS = GroupKFold(3)
SHIFTS = [(0, 0), (0, 1), (0, -1), (1, 0), (-1, 0)]


def with_shifted_copies(X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each image and its shifts by one pixel, their labels, and the image that each came from."""
    copies = [ndimage.shift(X.reshape(-1, 8, 8), (0, *shift), order=0) for shift in SHIFTS]
    origins = np.tile(np.arange(len(y)), len(SHIFTS))
    return np.reshape(copies, (-1, 64)), y[origins], origins


def main() -> None:
    X, y = load_digits(return_X_y=True)
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
    X_train, y_train, origins = with_shifted_copies(X_train, y_train)
    build = skcours.build_info()
    print(f"skcours {skcours.__version__}: {build['variant']} code, {build['threads']} thread(s)")
    print(f"GridSearchCV over StandardScaler and SVC, on {len(X_train):,} digits (with shifts)\n")
    print(f"{'':14}{'best C':>8}{'best gamma':>12}{'test accuracy':>15}{'seconds':>9}")

    seconds = []
    for name, svm in [("scikit-learn", sklearn.svm), ("skcours", skcours.svm)]:
        search = GridSearchCV(make_pipeline(StandardScaler(), svm.SVC()), GRID, cv=FOLDS)
        start = time.perf_counter()
        search.fit(X_train, y_train, groups=origins)  # an image's copies share a fold
        seconds.append(time.perf_counter() - start)
        best, accuracy = search.best_estimator_[-1], search.score(X_test, y_test)
        print(f"{name:14}{best.C:8g}{best.gamma:12g}{accuracy:15.4f}{seconds[-1]:9.2f}")
    print(f"\nscikit-learn took {seconds[0] / seconds[1]:.1f} times as long.")


if __name__ == "__main__":
    main()
