"""The faster the coefficients decay, the better a tree does. Every model has the same Var f."""

import rdbounds as rd

profiles = {
    "sparse, s = 20": rd.profiles.sparse(50, 20, norm=1),
    "power, rate 0.5": rd.profiles.power(50, 0.5, norm=1),
    "power, rate 1": rd.profiles.power(50, 1.0, norm=1),
    "geometric, ratio 0.5": rd.profiles.geometric(50, 0.5, norm=1),
}
print(f"{'Share of Var f at n = 10,000':30}{'Lemma 4.1':>10}{'floor':>8}{'tree':>8}")
for name, beta in profiles.items():
    model = rd.LinearModel(beta)
    published = rd.rate_distortion_bound(model, n=10_000, sigma2=0.1, method="kkt").value
    bracket = rd.bracket(model, n=10_000, sigma2=0.1)
    shares = [risk / model.variance for risk in (published, bracket.lower, bracket.upper)]
    print(f"{name:30}{shares[0]:10.1%}{shares[1]:8.1%}{shares[2]:8.1%}")
