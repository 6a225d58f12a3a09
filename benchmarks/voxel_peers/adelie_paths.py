"""Times adelie on the arrays in a folder. It needs NumPy 1, so it runs in an environment of its own."""

import sys
import time
from pathlib import Path

import adelie
import numpy as np

folder, rows, columns, folds, steps = Path(sys.argv[1]), *map(int, sys.argv[2:])
X = np.fromfile(folder / "X", np.float32).reshape((rows, columns), order="F")
y, fold_of, mixes, penalties = (np.fromfile(folder / name) for name in ("y", "folds", "mixes", "penalties"))
seconds, fits = 0.0, []
for fold in range(folds):
    training = fold_of != fold
    features, outcome = np.asfortranarray(X[training]), y[training].astype(np.float32)
    for mix, path in zip(mixes, penalties.reshape(-1, steps).astype(np.float32), strict=True):
        start = time.process_time()
        found = adelie.grpnet(
            features, adelie.glm.gaussian(outcome), alpha=mix, lmda_path=path, early_exit=False, progress_bar=False
        )
        seconds += time.process_time() - start
        if fold == 0:
            fits.append(np.column_stack([found.intercepts, found.betas.toarray()]))
np.concatenate(fits).astype(np.float64).tofile(folder / "fits")
print(seconds)
