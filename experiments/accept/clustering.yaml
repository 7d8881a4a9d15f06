name: accept-clustering
data: [coil20, pie]
task: cluster
repeats: 5
methods:
  - {method: gnmf, set: {lam: 100}, solver: mu, max_iter: 100, tol: 0}
targets:
  - {of: {data: coil20, metric: nmi}, at_least: 87.0}
  - {of: {data: pie, metric: nmi}, at_least: 86.0}
