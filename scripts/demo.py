"""Tune one SVC pipeline on handwritten digits, with scikit-learn's SVC and with ours."""

import time

import sklearn.svm
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skcours
import skcours.svm

GRID = {"svc__C": [0.3, 1, 3, 10, 30], "svc__gamma": [0.003, 0.01, 0.03]}
N_FOLDS = 5


def main() -> None:
    X, y = load_digits(return_X_y=True)
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
    build = skcours.build_info()
    print(f"skcours {skcours.__version__}: {build['variant']} code, {build['threads']} thread(s)")
    print(f"GridSearchCV over StandardScaler and SVC: {len(X_train)} digits, {N_FOLDS} folds\n")
    print(f"{'':14}{'best C':>8}{'best gamma':>12}{'test accuracy':>15}{'seconds':>9}")

    seconds = []
    for name, svm in [("scikit-learn", sklearn.svm), ("skcours", skcours.svm)]:
        search = GridSearchCV(make_pipeline(StandardScaler(), svm.SVC()), GRID, cv=N_FOLDS)
        start = time.perf_counter()
        search.fit(X_train, y_train)
        seconds.append(time.perf_counter() - start)
        best, accuracy = search.best_estimator_[-1], search.score(X_test, y_test)
        print(f"{name:14}{best.C:8g}{best.gamma:12g}{accuracy:15.4f}{seconds[-1]:9.2f}")
    print(f"\nscikit-learn took {seconds[0] / seconds[1]:.1f} times as long.")


if __name__ == "__main__":
    main()
