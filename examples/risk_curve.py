"""Draw the README's picture into risk_curve.png. This needs the plot extra."""

import numpy as np

import rdbounds as rd

model = rd.LinearModel(np.ones(10))
analysis = rd.analyze(model, n=np.geomspace(10, 1e8, 15).round(), sigma2=0.01)
ax = rd.plot_risk(analysis)
ax.set_title(r"The sum of 10 uniform features, $\sigma^2 = 0.01$")
ax.figure.savefig("risk_curve.png", dpi=120)
print("Wrote risk_curve.png")
