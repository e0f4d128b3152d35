"""process-improve's BatchPCA on a running batch, one sample at a time.

It cannot align a running batch, so all are cut to one length. The last one is the running one.

Usage: on_process_improve.py BATCHES.npz COMPONENTS
"""

import sys
import time

import numpy as np
import pandas as pd
from process_improve.batch import BatchPCA

data = np.load(sys.argv[1])
*good, running = (pd.DataFrame(batch, columns=data["tags"]) for batch in data["batches"])
model = BatchPCA(n_components=int(sys.argv[2])).fit(dict(enumerate(good)))

start = time.process_time()
for seen in range(1, len(running) + 1):
    model.predict_online(running, upto_k=seen)
print((time.process_time() - start) / len(running))
