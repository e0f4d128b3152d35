"""BibMon's PCA, its cheapest model, given one sample at a time.

Usage: on_bibmon.py DATA.npz
"""

import sys
import time

import bibmon
import numpy as np
import pandas as pd

data = np.load(sys.argv[1])
training, live = (
    pd.DataFrame(values, pd.date_range("2000", periods=len(values), freq="3min"), data["tags"])
    for values in (data["training"], data["live"])
)
model = bibmon.PCA()
model.fit(training)

rows = [live.iloc[[row]] for row in range(len(live))]
start = time.process_time()
for row in rows:
    model.predict(row)
print((time.process_time() - start) / len(rows))
