"""What does one tree lose on real data, and which small tree is best?

The diabetes data come with scikit-learn. They are from Efron, Hastie, Johnstone and Tibshirani,
"Least Angle Regression". This needs the lab extra.
"""

from sklearn.datasets import load_diabetes

import rdbounds as rd

patients = load_diabetes(as_frame=True, scaled=False).frame
result = rd.fit(patients, "target", leaves=8)
print(result)
print("\nPredictions for the first three patients:", result.tree.predict(patients[:3]).round())
