"""Fit an additive model to real data, and see why its floor must not be trusted there.

The diabetes data come with scikit-learn, from Efron, Hastie, Johnstone and Tibshirani, "Least Angle Regression".
Their blood serum measurements are strongly correlated, so the verdict is withheld. Needs the lab extra.
"""

from sklearn.datasets import load_diabetes

import rdbounds as rd

patients = load_diabetes(as_frame=True, scaled=False).frame
result = rd.fit(patients, "target")
print(result)

print("\nShare of the components' variance:")
shares = result.model.variances / result.model.variance
for share, name in sorted(zip(shares, result.model.names, strict=True), reverse=True)[:4]:
    print(f"  {name:<4} {share:.0%}")
