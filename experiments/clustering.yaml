description: k-means on the coefficients of a fit that sees no label, over 5 seeds. The gnmf with lam=100 has Cai's settings.
data: [digits, coil20, pie]
task: cluster
repeats: 5
methods:
  - nmf
  - gnmf
  - {method: gnmf, set: {lam: 100}, solver: mu, max_iter: 100, tol: 0}
  - raw
  - pca
published: published/clustering.yaml
