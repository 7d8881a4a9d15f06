name: accept-robust
data: yaleb
repeats: 5
occlude: 0.3
methods:
  - {method: nmf, rank: 100, encoder: [pinv, robust]}
targets:
  - {of: {encoder: robust}, above: {encoder: pinv}, by: 10}
